import { setImmediate as tick } from 'node:timers/promises';
import { transient } from './doubles.ts';

/** A database with one write lock. It holds records, a checkpoint and a ledger; `hook` may stall or fail each step. */
export function splitDatabase() {
  let turn = Promise.resolve();
  const database = {
    name: 'database',
    transactional: true as const,
    keepsSplits: true,
    records: [],
    checkpoint: undefined,
    ledger: new Map(),
    hook: async (_step) => {},
    async open() {
      let transaction: { records; saved; unlock } | undefined;
      let closed = false;
      const step = async (name) => {
        await database.hook(name);
        if (closed) throw transient('closed');
      };
      const rollback = async () => {
        transaction?.unlock();
        transaction = undefined;
      };
      const lock = async () => {
        if (!transaction) {
          let unlock: () => void;
          const earlier = turn;
          turn = new Promise((resolve) => {
            unlock = resolve;
          });
          await earlier;
          transaction = { records: [], saved: new Map(), unlock };
          if (closed) await rollback();
        }
        await step('lock');
      };
      const commit = async (checkpoint = database.checkpoint) => {
        await step('commit');
        database.records.push(...transaction.records);
        database.checkpoint = structuredClone(checkpoint) ?? undefined;
        for (const [name, saved] of transaction.saved) database.ledger[saved ? 'set' : 'delete'](name, saved);
        await rollback();
        await step('reply');
      };
      return {
        begin: () => lock().then(() => structuredClone(database.checkpoint)),
        write: (records) => step('write').then(() => void transaction.records.push(...records)),
        commit,
        rollback,
        close() {
          closed = true;
          return rollback();
        },
        splits: {
          list: async () => new Map(database.ledger),
          lock: (names) => lock().then(() => new Map([...database.ledger].filter(([name]) => names.includes(name)))),
          async save(checkpoints) {
            for (const [name, saved] of checkpoints) transaction.saved.set(name, saved);
          },
          commit: () => commit(),
          rollback,
        },
      };
    },
  };
  return database;
}

/** One process's reader of `lengths`, by split. It reads what `assign` last told it, whatever others were told. */
export function splitSource(lengths, shares = 'itself') {
  let assigned = [];
  return {
    name: 'splits',
    assign(splits) {
      assigned = splits;
    },
    inspect: async () => ({ shares }),
    async open({ splits }) {
      let [claimed, positions, closed, turn] = [undefined, {}, false, 0];
      return {
        async read() {
          for (; !closed; await tick()) {
            if (claimed !== assigned) {
              claimed = assigned;
              positions = { ...(await splits.claim(claimed)) };
              continue;
            }
            const split = claimed[turn++ % claimed.length];
            const at = positions[split] ?? 0;
            if (!(at < lengths[split])) continue;
            positions[split] = at + 1;
            return { records: [{ split, at }], bytes: 10, positions: { [split]: at + 1 } };
          }
          throw transient('closed');
        },
        reclaim() {
          claimed = undefined;
        },
        head: async () => () => true,
        async close() {
          closed = true;
        },
      };
    },
  };
}
