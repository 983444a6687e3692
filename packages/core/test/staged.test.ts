import { setImmediate } from 'node:timers/promises';
import { deduplicate, filterRecords, mapRecords, memoryStore, scanByKey, TailraceError } from '@tailrace/core';
import { describe, expect, it, vi } from 'vitest';
import { define, gate, logSource, plainSink, range, start, transactionalSink, transient } from './support/doubles.ts';

const total = () => scanByKey({ id: 'total', key: () => 'all', seed: 0, step: (sum, n: number) => sum + n });
const states = (sink) => sink.records.map(({ state }) => state);

/** One source into each sink; a sink may come with its write options. */
const fanOut =
  (source, sinks, ...operators) =>
  ({ read, write }) => {
    const stream = read('in', source).pipe(...operators.map((make) => make()));
    return Object.fromEntries(Object.entries(sinks).map(([id, sink]) => [id, stream.pipe(write(...[sink].flat()))]));
  };

async function catchUp(build, options) {
  const running = await start(build, options);
  await running.caughtUp();
  await running.stop();
  return running.status();
}

/** A store whose commits pass through a hook, and which can be copied as a backup would. */
function watchedStore() {
  const inner = memoryStore();
  const store = {
    name: 'watched store',
    commits: [],
    before: async (_writes) => {},
    async open(context) {
      const session = await inner.open(context);
      const commit = async (writes) => {
        await store.before(writes);
        await session.commit(writes);
        store.commits.push(writes);
      };
      return { ...session, commit };
    },
    async backup() {
      const copy = memoryStore();
      const session = await copy.open({ pipeline: 'test' });
      for (const writes of store.commits) await session.commit(writes);
      await session.close();
      return copy;
    },
    get keys() {
      const all = new Map(store.commits.flatMap((writes) => [...writes]));
      return [...all].filter(([, value]) => value).map(([key]) => key);
    },
  };
  return store;
}

describe('choosing a strategy', () => {
  it.each([
    ['direct', { a: transactionalSink() }, []],
    ['direct', { a: plainSink(), b: plainSink() }, []],
    ['staged', { a: transactionalSink(), b: plainSink() }, []],
    ['staged', { a: plainSink() }, [total]],
  ])('is %s for case %#', async (strategy, sinks, operators) => {
    expect(await catchUp(fanOut(logSource(), sinks, ...operators), {})).toMatchObject({ strategy });
  });

  it('logs each guarantee, and refuses one that cannot be given', async () => {
    const lines = [];
    const logger = { debug() {}, warn() {}, error() {}, info: (line) => lines.push(line) };
    await catchUp(fanOut(logSource(), { a: transactionalSink(), b: plainSink() }), { logger });
    expect(lines).toEqual([
      'output "a" (transactional): exactly-once, staged commit',
      'output "b" (plain): at-least-once, staged commit',
    ]);
    const strict = fanOut(logSource(), { b: [plainSink(), { guarantee: 'exactly-once' }] });
    await expect(start(strict)).rejects.toThrow(/output "b": exactly-once is required/);
  });

  it('keeps its place from direct with no store to staged, and stays staged', async () => {
    const [source, a, b, store] = [logSource(), transactionalSink(), plainSink(), memoryStore()];
    source.push(1);
    await catchUp(fanOut(source, { a }), { store: undefined });
    source.push(2);
    await catchUp(fanOut(source, { a, b: [b, { start: 'now' }] }), { store });
    source.push(3);
    expect(await catchUp(fanOut(source, { a }), { store })).toMatchObject({ strategy: 'staged' });
    expect([a.records, b.records]).toEqual([[1, 2, 3], [2]]);
  });
});

describe('the staged commit', () => {
  it('shows a sink nothing before the store has it', async () => {
    const [source, sink, store, disk] = [logSource(), plainSink(), watchedStore(), gate()];
    const running = await start(fanOut(source, { sink }, total), { store });
    await running.caughtUp();
    const committing = gate();
    store.before = () => committing.open() ?? disk.opened;
    source.push(5);
    await committing.opened;
    source.push(6);
    await vi.waitFor(() => expect(running.status().sources.in.records).toBe(2));
    expect(sink.records).toEqual([]);
    disk.open();
    await running.caughtUp();
    expect(states(sink)).toEqual([5, 11]);
  });

  it('holds only its own epochs, though the next is already in the operators', async () => {
    const [source, sink, store, disk, committing] = [logSource(), plainSink(), watchedStore(), gate(), gate()];
    const running = await start(fanOut(source, { sink }, total), { store });
    await running.caughtUp();
    store.before = () => committing.open() ?? disk.opened;
    source.push(1);
    await committing.opened;
    const { epoch } = running.status();
    source.push(10);
    await vi.waitFor(() => expect(running.status().epoch).toBeGreaterThan(epoch));
    store.before = async () => Promise.reject(new TailraceError('store', 'the disk is full'));
    disk.open();
    await expect(running.done).rejects.toMatchObject({ kind: 'store' });
    expect(source.acknowledged).toBeLessThan(2);

    store.before = async () => {};
    await catchUp(fanOut(source, { sink }, total), { store });
    expect([...new Set(states(sink))]).toEqual([1, 11]);
  });

  it('goes on during a slow commit until its state reaches a bound of its own', async () => {
    const [source, store, disk] = [logSource(), watchedStore(), gate()];
    const steps = [() => deduplicate({ id: 'seen', key: String, ttl: 60_000 }), () => filterRecords(() => false)];
    const running = await start(fanOut(source, { sink: plainSink() }, ...steps), { store, memory: 20_000 });
    await running.caughtUp();
    store.before = () => disk.opened;
    for (const record of range(1000)) source.push(record);
    await vi.waitFor(() => expect(running.status().memory).toBeGreaterThanOrEqual(85_000), 10_000);
    for (const _turn of range(50)) await setImmediate();
    expect(running.status().memory).toBeLessThan(95_000);
    disk.open();
    await running.caughtUp();
    expect(running.status().memory).toBeLessThan(10_000);
  });

  it('repeats identically what was not known to be delivered', async () => {
    const [source, store, writing, attempts] = [logSource(), memoryStore(), gate(), []];
    const sink = plainSink((records) => new Promise(() => attempts.push(...records) && writing.open()));
    const build = fanOut(source, { sink }, () => mapRecords(() => Math.random()), total);
    const first = await start(build, { store });
    source.push(1);
    await writing.opened;
    await first.stop({ timeout: 0 });
    sink.before = async () => {};
    await catchUp(build, { store });
    expect(sink.records).toEqual(attempts);
  });

  it('writes only the keys that changed, and frees what is delivered', async () => {
    const [source, store] = [logSource(), watchedStore()];
    const count = () => scanByKey({ id: 'count', key: (n) => n, seed: 0, step: (n) => n + 1 });
    const running = await start(fanOut(source, { sink: plainSink() }, count), { store });
    source.push(...range(1000));
    await running.caughtUp();
    const before = store.commits.length;
    source.push(7);
    await running.caughtUp();
    await running.stop();
    expect(Math.max(...store.commits.slice(before).map((writes) => [...writes].length))).toBeLessThan(8);
    expect(store.keys.filter((key) => key.startsWith('outbox'))).toEqual([]);
  });

  it('lets an absent sink delay the others only at the disk limit, also across a restart', async () => {
    const [source, away, present, store] = [logSource(), transactionalSink(), plainSink(), watchedStore()];
    const build = fanOut(source, { away, present });
    await catchUp(build, { store });
    away.hook = async () => Promise.reject(transient());
    const running = await start(build, { store, disk: 50_000, memory: 20_000 });
    for (const record of range(200)) source.pushChunk({ records: [`${record}`.padEnd(1000)], bytes: 1000 });

    await vi.waitFor(() => expect(running.status().outputs.away.backlog).toBeGreaterThanOrEqual(50_000));
    await vi.waitFor(() => expect(present.records.length).toBeGreaterThan(30));
    expect(present.records.length).toBeLessThan(70);
    expect(source.acknowledged).toBe(0);

    away.hook = async () => {};
    await running.caughtUp();
    expect(away.records.map(Number)).toEqual(range(200));
    expect(present.records).toEqual(away.records);
  });

  it('delivers a transaction larger than the disk limit in one commit, despite a restart and a fault', async () => {
    const [source, a, b, store] = [logSource(), transactionalSink(), plainSink(), memoryStore()];
    const options = { store, memory: 20_000, disk: 1024 };
    const push = (parts) =>
      parts.map((part) => source.pushChunk({ records: range(20, part * 20), partial: part < 19 }));
    const first = await start(fanOut(source, { a, b }), options);
    push(range(10));
    await vi.waitFor(() => expect(b.records).toHaveLength(200));
    await first.stop({ timeout: Infinity });
    expect(a.records).toEqual([]);

    let failed = false;
    a.hook = async (step, records) => {
      if (failed || step !== 'write' || !records.includes(300)) return;
      failed = true;
      throw transient();
    };
    push(range(10, 10));
    await catchUp(fanOut(source, { a, b }), options);
    expect(a.commits.filter(({ length }) => length)).toEqual([range(400)]);
    expect(b.records).toEqual(range(400));
  });

  it('keeps a second process waiting until the first stops', async () => {
    const [source, sink, store] = [logSource(), transactionalSink(), memoryStore()];
    const first = await start(fanOut(source, { sink }, total), { store });
    const second = await start(fanOut(source, { sink }, total), { store });
    source.push(1);
    await first.caughtUp();
    expect(second.status().state).toBe('standby');
    await first.stop();
    source.push(2);
    await second.caughtUp();
    expect([second.status().state, states(sink)]).toEqual(['running', [1, 3]]);
  });
});

describe('never resuming from somewhere else', () => {
  it('refuses a store that is behind a sink', async () => {
    const [source, sink, store] = [logSource(), transactionalSink(), watchedStore()];
    source.push(1);
    await catchUp(fanOut(source, { sink }, total), { store });
    const backup = await store.backup();
    source.push(2);
    await catchUp(fanOut(source, { sink }, total), { store });
    await expect(start(fanOut(source, { sink }, total), { store: backup })).rejects.toThrow(/store is an old copy/);
  });

  it.each([[[]], [[total]]])('refuses a sink that has lost its checkpoint (case %#)', async (operators) => {
    const [source, sink, store] = [logSource(), transactionalSink(), memoryStore()];
    source.push(1);
    await catchUp(fanOut(source, { sink }, ...operators), { store });
    sink.checkpoint = undefined;
    await expect(start(fanOut(source, { sink }, ...operators), { store })).rejects.toThrow(/holds no checkpoint/);
  });

  it('refuses an empty store when there was state', async () => {
    const [source, sink] = [logSource(), transactionalSink()];
    source.push(1);
    await catchUp(fanOut(source, { sink }, total), {});
    await expect(start(fanOut(source, { sink }, total))).rejects.toThrow(/store is empty.*"total".*reset\(\)/);
  });

  it('refuses an empty store when the source remembers an earlier run', async () => {
    const source = logSource({ description: { earlierRun: 'its slot exists' } });
    await expect(start(fanOut(source, { sink: plainSink() }))).rejects.toThrow(/not a first run: its slot exists/);
    expect(source.opens).toEqual([]);
  });

  it('adopts the checkpoint of a sink when there was no state', async () => {
    const [source, a, b] = [logSource(), transactionalSink(), plainSink()];
    for (const record of [1, 2]) {
      source.push(record);
      await catchUp(fanOut(source, { a, b }), { store: memoryStore() });
    }
    expect([a.records, b.records]).toEqual([
      [1, 2],
      [1, 2],
    ]);
  });

  it('does not adopt a checkpoint that another sink had not reached', async () => {
    const [source, a, b] = [logSource(), transactionalSink(), plainSink(() => new Promise(() => {}))];
    const first = await start(fanOut(source, { a, b }));
    source.push(1);
    await vi.waitFor(() => expect(a.records).toEqual([1]));
    await first.stop({ timeout: 0 });
    await expect(start(fanOut(source, { a, b }))).rejects.toThrow(/had not all reached the same point/);
  });

  it('refuses a checkpoint of a newer format, in a sink or a store', async () => {
    const [source, sink, store] = [logSource(), transactionalSink(), memoryStore()];
    await catchUp(fanOut(source, { sink }), { store });
    sink.checkpoint.format++;
    await expect(start(fanOut(source, { sink }), { store })).rejects.toThrow(/output "sink".*format 2.*later one/);

    const session = await store.open({ pipeline: 'test' });
    await session.commit(new Map([['progress', Buffer.from('{"format":2}')]]));
    await session.close();
    await expect(start(fanOut(source, { sink }), { store })).rejects.toThrow(/memory store.*format 2/);
  });

  it('refuses to write what a source captures', async () => {
    const source = logSource({ description: { captures: ({ name }) => name === 'public.users' } });
    const sink = {
      name: 'loop',
      open: async (context) => context.refuseIfCaptured({ system: 'db', name: 'public.users' }),
    };
    await expect(start(fanOut(source, { sink }))).rejects.toThrow(/source "in" reads public.users/);
  });
});

describe('editing a pipeline', () => {
  async function afterFirstRun(...operators) {
    const source = logSource({ rows: () => [1, 2] });
    const [old, added, store] = [transactionalSink(), transactionalSink(), watchedStore()];
    source.push(1, 2);
    await catchUp(fanOut(source, { old }, ...operators), { store });
    return { source, old, added, store };
  }

  it('makes a new sink choose where to start', async () => {
    const { source, old, added, store } = await afterFirstRun();
    await expect(start(fanOut(source, { old, added }), { store })).rejects.toThrow(
      /"added": it is new.*'backfill'.*'now'/,
    );
  });

  it('backfills a new sink once, and leaves the old one alone', async () => {
    const { source, old, added, store } = await afterFirstRun();
    for (const record of [3, 4]) {
      source.push(record);
      await catchUp(fanOut(source, { old, added: [added, { start: 'backfill' }] }), { store });
    }
    expect([old.records, added.records]).toEqual([range(4, 1), range(4, 1)]);
  });

  it('backfills a new sink from the state before it, which counts nothing twice', async () => {
    const { source, old, added, store } = await afterFirstRun(total);
    const build = fanOut(source, { old, added: [added, { start: 'backfill' }] }, total);
    await catchUp(build, { store });
    source.push(4);
    await catchUp(build, { store });
    expect([states(old), states(added)]).toEqual([
      [1, 3, 7],
      [3, 7],
    ]);
    expect(source.opens.at(-1).replay).toBe(0);
  });

  it('starts a new running total empty, though another branch is backfilled', async () => {
    const { source, old, added, store } = await afterFirstRun();
    const totals = plainSink();
    const build = ({ read, write }) => {
      const numbers = read('in', source);
      return {
        old: numbers.pipe(write(old)),
        added: numbers.pipe(write(added, { start: 'backfill' })),
        totals: numbers.pipe(total(), write(totals, { start: 'now' })),
      };
    };
    await catchUp(build, { store });
    source.push(4);
    await catchUp(build, { store });
    expect([added.records, states(totals)]).toEqual([[1, 2, 4], [4]]);
  });

  it('deduplicates a backfill against itself, and then frees those keys', async () => {
    const unique = () => deduplicate({ id: 'unique', key: (n) => n });
    const { source, old, added, store } = await afterFirstRun(unique);
    await catchUp(fanOut(source, { old, added: [added, { start: 'backfill' }] }, unique), { store });
    expect(added.records).toEqual([1, 2]);
    expect(store.keys.filter((key) => key.startsWith('state/unique/v'))).toHaveLength(2);
  });

  it('does not have a source that is added after a reset truncate its targets', async () => {
    const { source, old, store } = await afterFirstRun();
    await define(fanOut(source, { old }), { store }).reset();
    await catchUp(fanOut(source, { old }), { store });
    const later = logSource();
    const build = (connectors) => ({
      ...fanOut(source, { old })(connectors),
      more: connectors.read('later', later).pipe(connectors.write(plainSink())),
    });
    await catchUp(build, { store });
    await catchUp(build, { store });
    expect([source.opens.at(-1), ...later.opens].map(({ afterReset }) => afterReset)).toEqual([true, false, false]);
  });

  it('refuses a backfill that the source cannot give', async () => {
    const [source, old, store] = [logSource(), plainSink(), memoryStore()];
    source.push(1);
    await catchUp(fanOut(source, { old }), { store });
    const edited = fanOut(source, { old, added: [plainSink(), { start: 'backfill' }] });
    await expect(start(edited, { store })).rejects.toThrow(/source "in" cannot backfill it/);
  });

  it('frees a state that is no longer used', async () => {
    const { source, old, store } = await afterFirstRun(total);
    expect(store.keys.some((key) => key.startsWith('state/'))).toBe(true);
    await catchUp(fanOut(source, { old }), { store });
    expect(store.keys.some((key) => key.startsWith('state/'))).toBe(false);
  });

  it('starts a new history on reset, with no state and rising epochs', async () => {
    const { source, old, store } = await afterFirstRun(total);
    const earlier = old.checkpoint;
    await define(fanOut(source, { old }, total), { store }).reset();
    await catchUp(fanOut(source, { old }, total), { store });
    expect(states(old)).toEqual([1, 3, 1, 3]);
    expect([source.retired, source.opens.at(-1).afterReset]).toEqual([1, true]);
    expect(old.checkpoint.history).not.toBe(earlier.history);
    expect(old.checkpoint.epoch).toBeGreaterThan(earlier.epoch);
  });

  it('leaves nothing behind when retired, and refuses while the pipeline runs', async () => {
    const { source, old, store } = await afterFirstRun(total);
    const retiring = define(fanOut(source, { old }, total), { store });
    const running = await retiring.start();
    await expect(retiring.retire()).rejects.toThrow(/Stop the running pipeline first/);
    await running.stop();
    await retiring.retire();
    expect([source.retired, old.checkpoint, store.keys]).toEqual([1, undefined, []]);
  });
});
