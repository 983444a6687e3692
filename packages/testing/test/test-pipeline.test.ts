import { batch, deduplicate, mapBatch, mapRecords, perRecord, pipeline, scanByKey, whereRows } from '@tailrace/core';
import { memorySink, memorySource, memoryTables, testPipeline } from '@tailrace/testing';
import { delay, filter } from 'rxjs';
import { describe, expect, it, onTestFinished } from 'vitest';

const real = (extra = {}) => ({
  name: 'real',
  open: () => Promise.reject(new Error('a real server was reached')),
  ...extra,
});
const range = (count) => Array.from({ length: count }, (_, index) => index + 1);

const through = (steps = () => [], options = {}, sink = real()) =>
  pipeline('p', ({ read, write }) => ({ out: read('in', real()).pipe(...steps(), write(sink)) }), {
    store: real(),
    ...options,
  });

async function start(subject, options) {
  const test = await testPipeline(subject, options);
  onTestFinished(() => test.stop());
  return test;
}

const users = (extra = {}) =>
  memoryTables(
    {
      users: {
        columns: { id: 'int32', name: 'text', active: 'boolean' },
        key: ['id'],
        rows: range(3).map((id) => ({ id, name: `user ${id}`, active: true })),
        ...extra,
      },
    },
    { chunkSize: 2 },
  );

describe('swapping connectors', () => {
  it('replaces the sinks, the store and the dead letter sink unasked', async () => {
    const source = memorySource([1, 2, 3]);
    source.pushUndecodable('{');
    const odd = () => [mapRecords((n) => (n === 2 ? JSON.parse('even') : n))];
    const test = await start(through(odd, { deadLetter: real() }, real({ transactional: true })), {
      sources: { in: source },
    });
    await test.settle();
    expect(test.output('out').records).toEqual([1, 3]);
    expect(test.status().outputs.out.guarantee).toBe('exactly-once');
    expect(test.deadLetters.map(({ step }) => step).sort()).toEqual(['mapRecords()', 'source "in"']);
    expect(source.isAcknowledged).toBe(true);
  });

  it('lets a bad record stop a pipeline that has no dead letter sink', async () => {
    const source = memorySource([1]);
    const test = await start(through(), {
      sources: { in: source },
      sinks: { out: memorySink({ refuses: () => true }) },
    });
    await expect(test.settle()).rejects.toMatchObject({ kind: 'record' });
    await expect(test.crash()).rejects.toMatchObject({ kind: 'record' });
    expect(source.isAcknowledged).toBe(false);
  });

  it.each([
    [{ sources: { inn: memorySource() } }, /source "in" has no stand-in.*given: "inn"/],
    [{ sources: { in: memorySource(), more: memorySource() } }, /no sources named "more". It has "in"/],
    [{ sources: { in: memorySource() }, sinks: { otu: memorySink() } }, /no sinks named "otu". It has "out"/],
    [{ sources: { in: [1, 2] } }, /sources.in: expected a connector/],
    [{ sources: { in: memorySource() }, sink: {} }, /Unrecognized key: "sink"/],
  ])('names a mistake in case %#', async (options, message) => {
    await expect(testPipeline(through(), options)).rejects.toThrow(message);
  });
});

describe('epochs and crashes', () => {
  const cuts = async (seed) => {
    const sizes = () => [mapBatch((records) => [records.length])];
    const test = await start(through(sizes), { sources: { in: memorySource(range(60)) }, seed });
    await test.settle();
    return test.output('out').records;
  };

  it('cuts epochs by the seed', async () => {
    expect(await cuts(3)).toEqual(await cuts(3));
    expect(await cuts(3)).not.toEqual(await cuts(4));
  });

  it('keeps a total exact through crashes, and repeats records in a sink without transactions', async () => {
    const totals = pipeline('p', ({ read, write }) => {
      const sums = read('in', real()).pipe(scanByKey({ id: 's', key: () => 0, seed: 0, step: (sum) => sum + 1 }));
      return { exact: sums.pipe(write(real({ transactional: true }))), loose: sums.pipe(write(real())) };
    });
    const source = memorySource();
    const test = await start(totals, { sources: { in: source } });
    for (const _ of range(30)) {
      source.push(1, 1);
      await test.crash();
    }
    await test.settle();
    const states = (id) => test.output(id).records.map(({ state }) => state);
    expect(states('exact')).toEqual(range(60));
    expect([...new Set(states('loose'))]).toEqual(range(60));
    expect(states('loose').length).toBeGreaterThan(60);
  });

  it('skips the pauses between retries', async () => {
    const [source, out] = [memorySource([1, 2]), memorySink({ transactional: true })];
    for (const _ of range(10)) for (const connector of [source, out]) connector.fail();
    const test = await start(through(), { sources: { in: source }, sinks: { out } });
    await test.settle();
    expect(out.records).toEqual([1, 2]);
  });

  it('waits for a step that takes real time, and for the end of input', async () => {
    const source = memorySource([1, 2]);
    source.end();
    const test = await start(
      through(() => [perRecord(delay(10))]),
      { sources: { in: source } },
    );
    await test.settle();
    expect(test.output('out').records).toEqual([1, 2]);
    expect(test.status().state).toBe('stopped');
  });

  it('says what holds it up', async () => {
    const out = memorySink();
    out.pause();
    const test = await start(through(), { sources: { in: memorySource([1]) }, sinks: { out }, timeout: 300 });
    await expect(test.settle()).rejects.toThrow(/did not settle.*seed 1: output "out" has not taken its records/);
    out.resume();
    await test.settle();
    expect(out.records).toEqual([1]);
  });

  it('names a stock operator that loses batches', async () => {
    const lossy = through(() => [filter(({ records }) => records.length > 0)]);
    await expect(testPipeline(lossy, { sources: { in: memorySource() }, timeout: 100 })).rejects.toThrow(/perRecord/);
  });
});

describe('the fake clock', () => {
  it('holds a batch until its time is up', async () => {
    const test = await start(
      through(() => [batch({ wait: 60_000 })]),
      { sources: { in: memorySource([1, 2]) } },
    );
    await test.advance(59_999);
    expect(test.output('out').batches).toEqual([]);
    await test.advance(1);
    expect(test.output('out').batches).toEqual([[1, 2]]);
  });

  it('expires state', async () => {
    const source = memorySource();
    const once = through(() => [deduplicate({ id: 'd', key: String, ttl: 1000 })]);
    const test = await start(once, { sources: { in: source }, now: new Date(5000) });
    for (const pause of [999, 1, 0]) {
      source.push(0);
      await test.advance(pause);
    }
    expect(test.output('out').records).toEqual([0, 0]);
    expect(test.now).toBe(6000);
  });
});

describe('memory tables', () => {
  it('backfills, then follows every kind of write', async () => {
    const crm = users();
    const test = await start(
      through(() => [whereRows((user) => user.active)]),
      { sources: { in: crm } },
    );
    crm.transaction(() => {
      crm.insert('users', { id: 4, active: true });
      crm.update('users', { id: 1 }, { active: false });
      crm.update('users', { name: 'user 2' }, { id: 20 });
      crm.delete('users', { id: 3 });
    });
    await test.settle();
    const out = test.output('out');
    expect(out.records.map(({ op }) => op).join(' ')).toBe('snapshot snapshot snapshot insert delete update delete');
    expect(out.rows()).toEqual([
      { id: 4, name: null, active: true },
      { id: 20, name: 'user 2', active: true },
    ]);
    crm.truncate('users');
    await test.settle();
    expect(out.rows('users')).toEqual([]);
  });

  it('can withhold old rows, as a real table does', async () => {
    const filtered = through(() => [whereRows((user) => user.active)]);
    const sources = { in: users({ fullImages: false }) };
    await expect(testPipeline(filtered, { sources })).rejects.toThrow(/completeRows/);
  });

  it('counts rows that are alike in a table without a key', async () => {
    const log = memoryTables({ log: { columns: { line: 'text' }, rows: [{ line: 'a' }, { line: 'a' }] } });
    const test = await start(through(), { sources: { in: log } });
    log.insert('log', { line: 'b' });
    log.update('log', { line: 'a' }, { line: 'c' });
    log.delete('log', { line: 'b' });
    await test.settle();
    expect(test.output('out').rows()).toEqual([{ line: 'c' }, { line: 'c' }]);
  });

  it('replays for an added output, and truncates after a reset', async () => {
    const crm = users();
    const test = await start(through(), { sources: { in: crm } });
    crm.delete('users', { id: 1 });
    await test.settle();
    const edited = pipeline('p', ({ read, write }) => {
      const changes = read('in', real());
      return { out: changes.pipe(write(real())), late: changes.pipe(write(real(), { start: 'backfill' })) };
    });
    await test.restart(edited);
    await test.settle();
    expect(test.output('late').rows()).toEqual(crm.rows('users'));
    expect(test.output('out').records).toHaveLength(4);

    await test.reset();
    await test.settle();
    const afterReset = test.output('out').records.slice(4);
    expect(afterReset.map(({ op }) => op)).toEqual(['truncate', 'snapshot', 'snapshot']);
  });

  it.each([
    [(crm) => crm.insert('users', { id: 9 }, { id: 1 }), /already has the key \{"id":1\}/],
    [(crm) => crm.insert('users', { id: 9n }), /"id" \(int32\) takes a value of type number, not bigint/],
    [(crm) => crm.insert('users', { name: 'x' }), /"id".*not null/],
    [(crm) => crm.insert('users', { id: 9, nmae: 'x' }), /no column "nmae"/],
    [(crm) => crm.update('users', { id: 1 }, { id: 2 }), /already has the key/],
    [(crm) => crm.delete('users', { id: 9 }), /no row matches/],
    [(crm) => crm.truncate('user'), /no such table. Use one of: users/],
    [(crm) => crm.transaction(async () => crm.truncate('users')), /async function/],
  ])('refuses a write that a database would, and keeps its rows, in case %#', (write, message) => {
    const crm = users();
    expect(() => write(crm)).toThrow(message);
    expect(crm.rows('users')).toEqual(users().rows('users'));
  });
});
