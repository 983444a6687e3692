import { isWhole } from '@tailrace/core';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Backfill } from '../../src/index.ts';

const KEYS = 14;
const column = (name) => ({ name, type: { kind: 'int32' }, nullable: false });
const schema = { columns: ['id', 'n', 'body'].map(column), key: ['id'], fullImages: false };
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const place = (length) => String(length).padStart(6, '0');

/** A table with a log. Its latest transactions may be logged and not yet visible; an update of `n` or `id` lacks `body`. */
class Database {
  log = [];
  /** The table after each transaction. */
  states = [new Map(Array.from({ length: KEYS / 2 }, (_, i) => [2 * i, { id: 2 * i, n: 0, body: i }]))];
  visible = 0;

  constructor(pick) {
    this.pick = pick;
  }

  write() {
    const rows = new Map(this.states.at(-1));
    const stamp = this.log.length + 100;
    const [id, other, kind] = [this.pick(KEYS), this.pick(KEYS), this.pick(6)];
    const row = rows.get(id);
    let change = { op: 'update', after: { id, n: stamp } };
    if (!row) change = { op: 'insert', after: { id, n: 0, body: stamp } };
    else if (kind === 0) change = { op: 'delete', before: { id }, after: null };
    else if (kind === 1) change = { op: 'update', after: { ...row, body: stamp } };
    else if (kind > 2 && !rows.has(other)) change = { op: 'update', oldKey: { id }, after: { id: other, n: stamp } };
    rows.delete(id);
    if (change.after) rows.set(change.after.id, { ...row, ...change.after });
    const transaction = String(this.log.length);
    this.log.push({ ...change, id: transaction, transaction, table: 't', schema, key: { id: change.after?.id ?? id } });
    this.states.push(rows);
  }

  async read(_, request) {
    for (let writes = this.pick(4); writes > 0 && this.log.length < 60; writes--) this.write();
    this.visible += this.pick(this.log.length - this.visible + 1);
    const { visible } = this;
    const wanted = ({ id }) =>
      request.keys?.slice(0, 2).some(([key]) => Number(key) === id) ?? id > Number(request.after?.[0] ?? -1);
    const rows = [...this.states[visible].values()]
      .filter(wanted)
      .sort((a, b) => a.id - b.id)
      .slice(0, 2);
    const part = (own, isLast) => ({
      bytes: 0,
      cursor: isLast && rows.length < 2 ? null : [String(own.at(-1).id)],
      rows: (prefix) =>
        own.map((after) => ({
          op: 'snapshot',
          id: prefix + JSON.stringify(after),
          key: { id: after.id },
          after,
          schema,
        })),
    });
    const split = !request.keys && rows.length === 2 && this.pick(2);
    return {
      at: place(this.log.length),
      parts: split ? rows.map((row, i) => part([row], i === 1)) : [part(rows, true)],
      keysRead: 2,
      sees: (transaction) => Number(transaction) < visible,
    };
  }

  async writers() {
    return this.log.slice(this.visible).map(({ transaction }) => transaction);
  }

  /** Waiting is what makes transactions visible here. */
  async unfinished(transactions) {
    this.visible = Math.max(this.visible, ...transactions.map((transaction) => Number(transaction) + 1));
    return [];
  }

  async atOrBefore(_, keys, [cursor]) {
    return keys.map(([key]) => Number(key) <= Number(cursor));
  }

  literalsOf({ id }) {
    return [String(id)];
  }
}

async function backfillDuringWrites(choices) {
  const pick = (bound) => choices.next().value % bound;
  const database = new Database(pick);
  const target = new Map();
  const ids = new Set();
  const apply = ({ id, op, key, oldKey = key, after }) => {
    const row = op === 'update' ? { ...target.get(oldKey.id), ...after } : after;
    if (row && !isWhole(row, schema)) throw new Error(`Change ${id} would create a partial row`);
    if (ids.size === ids.add(id).size) throw new Error(`The id ${id} came twice`);
    target.delete(oldKey.id);
    if (row) target.set(key.id, row);
  };

  let backfill = new Backfill(database, [], logger);
  backfill.add('t', 'first', false);
  let emitted = 0;
  while (backfill.jobs.length > 0) {
    if (pick(12) === 0) backfill = new Backfill(database, JSON.parse(JSON.stringify(backfill.jobs)), logger);
    if (pick(12) === 0) backfill.discard();
    const { at } = await backfill.step();
    if (place(emitted) < at) (await backfill.follow([database.log[emitted++]])).forEach(apply);
    else {
      for (const row of backfill.take('').records) {
        expect(row.after).toEqual(database.states[emitted].get(row.key.id));
        apply(row);
      }
    }
  }
  expect(target).toEqual(database.states[emitted]);
}

it('leaves a target equal to the table, whatever is written, unseen or restarted meanwhile', async () => {
  const choices = fc.infiniteStream(fc.noBias(fc.nat(1_000_000)));
  await fc.assert(fc.asyncProperty(choices, backfillDuringWrites), { seed: 18, numRuns: 800 });
});
