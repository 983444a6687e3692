import { completeRows, memoryStore, scanByKey } from '@tailrace/core';
import { describe, expect, it, vi } from 'vitest';
import { RowThrottle } from '../src/runtime/throttle.ts';
import { define, gate, logSource, plainSink, start, transactionalSink, transient } from './support/doubles.ts';

const schema = { columns: [], key: [], fullImages: true };
const change = (op) => ({ op, table: 't', schema, key: null });
const ops = (sink) => sink.records.map(({ op }) => op);

/** A source of the tables in `listed` and its edits. Each reader begins with an empty chunk. */
function tableSource(listed = ['t']) {
  const source = logSource();
  const { open } = source;
  return Object.assign(source, {
    inspect: async ({ edits: { added, removed } = { added: {}, removed: [] } }) => ({
      tables: new Map([...listed, ...Object.keys(added)].filter((t) => !removed.includes(t)).map((t) => [t, schema])),
      resolve: (entry) => [entry],
      throttles: true,
    }),
    open(context) {
      source.pushChunk({ records: [] });
      return open(context);
    },
    edits: () => source.opens.at(-1).edits,
  });
}

const into =
  (sink, source, options = {}) =>
  ({ read, write }) => ({ out: read('in', source, options).pipe(write(sink)) });

describe('deliver', () => {
  it('filters changes and passes plain events, however it is spelled', async () => {
    const [source, sink] = [logSource(), plainSink()];
    source.push(change('insert'), change('delete'), change('ddl'), { op: 'mine' });
    await (await start(into(sink, source, { deliver: [' DDL', 'Insert'] }))).caughtUp();
    expect(ops(sink)).toEqual(['insert', 'ddl', 'mine']);
  });

  it('changes between two transactions, never inside one', async () => {
    const [source, sink] = [logSource(), plainSink()];
    const running = await start(into(sink, source));
    source.pushChunk({ records: [change('insert')], partial: true });
    await vi.waitUntil(() => running.status().sources.in.records === 1, { interval: 1 });
    const changed = running.sources.in.configure({ deliver: 'schema' });
    await new Promise(setImmediate);
    source.push(change('update'));
    await changed;
    source.push(change('delete'), change('ddl'));
    await running.caughtUp();
    expect(ops(sink)).toEqual(['insert', 'update', 'ddl']);
  });

  it('outlasts a restart, and lapses when the code is edited', async () => {
    const [source, sink, store] = [logSource(), plainSink(), memoryStore()];
    const run = async (deliver, live = undefined) => {
      const running = await start(into(sink, source, { deliver }), { store });
      await running.sources.in.configure({ deliver: live });
      await running.stop();
      return running.status().sources.in.deliver;
    };
    await run('all', 'schema');
    expect([await run('all'), await run(['insert']), await run('all')]).toMatchObject([
      ['ddl'],
      ['insert'],
      { length: 6 },
    ]);
  });

  it('is refused ahead of a step that keeps rows, unless only ddl is left out', async () => {
    const kept = (deliver) =>
      start(({ read, write }) => ({
        out: read('in', logSource(), { deliver }).pipe(completeRows(), write(plainSink())),
      }));
    await expect(kept(['snapshot', 'insert', 'update', 'truncate'])).rejects.toThrow(/without its delete changes/);
    expect((await kept('rows')).status().state).toBe('running');
  });

  it.each([{ deliver: [] }, { deliver: 'inserts' }, { throttle: { rowsPerSecond: -1 } }, { throttle: 5 }])(
    'refuses %j',
    async (options) => {
      await expect(start(into(plainSink(), logSource(), options))).rejects.toThrow(/read\(\).*bad options/);
    },
  );
});

describe('a change of tables', () => {
  it('reaches the source only once it is committed, and is made again if that commit is lost', async () => {
    const [source, sink, held] = [tableSource(), transactionalSink(), gate()];
    const running = await start(into(sink, source));
    await running.caughtUp();
    let commits = 0;
    sink.hook = async (step) => {
      if (step !== 'commit' || ++commits > 1) return;
      await held.opened;
      throw transient();
    };
    const adding = running.sources.in.add('a');
    await vi.waitUntil(() => commits === 1, { interval: 1 });
    source.fail(transient());
    await vi.waitUntil(() => source.opens.length === 2, { interval: 1 });
    expect(source.edits().added).toEqual({});
    held.open();
    await adding;
    expect(source.edits().added).toEqual({ a: { backfill: true } });
    expect(sink.checkpoint.subscriptions.in).toMatchObject({ revision: 1, applied: 1 });
  });

  it('asks for a repair until the source has a position that holds it, and then no more', async () => {
    const [source, sink] = [tableSource(), transactionalSink()];
    const first = await start(into(sink, source));
    const { open } = source;
    source.open = () => Promise.reject(new Error('the process dies here'));
    await expect(first.sources.in.backfill('t')).rejects.toThrow('dies here');
    source.open = open;
    for (const asked of [['t'], []]) {
      const running = await start(into(sink, source));
      await running.caughtUp();
      await running.stop();
      expect(source.edits().backfill).toEqual(asked);
    }
  });

  it('outlasts a reset, and keeps its excluded columns when the code comes to list the table', async () => {
    const [listed, sink, store] = [['t'], plainSink(), memoryStore()];
    const source = tableSource(listed);
    const first = await start(into(sink, source), { store });
    await first.sources.in.add('a', { exclude: ['password'] });
    await first.stop();
    await define(into(sink, source), { store }).reset();
    listed.push('a');
    await start(into(sink, source), { store });
    expect(source.edits().added.a.exclude).toEqual(['password']);
  });

  it('is refused by a source that cannot make it, a standby and a stopped pipeline', async () => {
    const store = memoryStore();
    const active = await start(into(plainSink(), logSource()), { store });
    const standby = await start(into(plainSink(), logSource()), { store });
    await expect(active.sources.in.add('a')).rejects.toThrow('a log source cannot add a table while it runs');
    await expect(active.sources.in.configure({ throttle: { rowsPerSecond: 1 } })).rejects.toThrow(/throttled/);
    await expect(standby.sources.in.add('a')).rejects.toThrow(/standby/);
    await active.stop();
    await expect(active.sources.in.remove('a')).rejects.toThrow(/has stopped/);
  });
});

it('keeps withheld records from a new output and its running total, in one commit and in order', async () => {
  const [source, old, added, sums] = [
    logSource({ description: { replays: true } }),
    ...[1, 2, 3].map(transactionalSink),
  ];
  const store = memoryStore();
  source.push(1);
  const first = await start(({ read, write }) => ({ old: read('in', source).pipe(write(old)) }), { store });
  await first.caughtUp();
  await first.stop();

  const { open } = source;
  source.open = (context) => open({ ...context, replay: 0 });
  source.pushChunk({ records: [2, 30, 4, 50], withheld: new Set([30, 50]), replaying: true });
  source.pushChunk({ records: [100], replay: true });
  const second = await start(
    ({ read, write }) => {
      const numbers = read('in', source);
      const sum = scanByKey({ id: 'sum', key: () => 0, seed: 0, step: (total, n) => total + n });
      return {
        old: numbers.pipe(write(old)),
        added: numbers.pipe(write(added, { start: 'backfill' })),
        sums: numbers.pipe(sum, write(sums, { start: 'backfill' })),
      };
    },
    { store },
  );
  await second.caughtUp();
  expect(old.commits.filter(({ length }) => length)).toEqual([[1], [2, 30, 4, 50]]);
  expect([added.records, sums.records.at(-1).state]).toEqual([[2, 4, 100], 106]);
});

it('throttles to its rate, with little credit for idle time', () => {
  let now = 0;
  const throttle = new RowThrottle({ now: () => now }, () => 1000);
  let rows = 0;
  for (now = 60_000; now < 70_000; now += throttle.delay()) {
    if (throttle.delay() > 0) continue;
    throttle.spend(throttle.rowsAtOnce);
    rows += throttle.rowsAtOnce;
  }
  expect(rows).toBeGreaterThanOrEqual(10_000);
  expect(rows).toBeLessThanOrEqual(10_500);
});
