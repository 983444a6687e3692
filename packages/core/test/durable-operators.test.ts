import { completeRows, deduplicate, memoryStore, scanByKey, whereRows } from '@tailrace/core';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { applyChanges, brief, changesOf, keyOnlySchema, user } from './support/changes.ts';
import { logSource, plainSink, range, start, through } from './support/doubles.ts';

/** Feeds one pipeline in steps, restarting it for each, on a clock that the test sets. */
function restarting(makeOperators, source = logSource()) {
  const [sink, store] = [plainSink(), memoryStore()];
  let now = 1_000_000;
  const schedule = (callback, delay) => {
    const timer = setTimeout(callback, delay);
    return () => clearTimeout(timer);
  };
  return {
    source,
    pass(milliseconds) {
      now += milliseconds;
    },
    async feed(...records) {
      const before = sink.records.length;
      source.push(...records);
      const build = ({ read, write }) => ({ out: read('in', source).pipe(...makeOperators(), write(sink)) });
      const running = await start(build, { store, clock: { now: () => now, schedule } });
      await running.caughtUp();
      await running.stop();
      return sink.records.slice(before);
    },
    async storedKeys() {
      const session = await store.open({ pipeline: 'test' });
      const { length } = [...session.range({ from: 'state/', to: 'state0' })];
      await session.close();
      return length;
    },
  };
}

describe('scanByKey', () => {
  const count = (options) => scanByKey({ id: 'count', key: (key) => key, seed: 0, step: (n) => n + 1, ...options });
  const states = (records) => records.map(({ state }) => state);

  it('carries exact states over a restart', async () => {
    const step = ({ sum }, n) => ({ sum: sum + n, zero: -0, bytes: Uint8Array.of(1) });
    const run = restarting(() => [scanByKey({ id: 'sum', key: () => 'k', seed: { sum: 0n }, step })]);
    await run.feed(10n ** 40n);
    expect(await run.feed(1n)).toEqual([
      { key: 'k', state: { sum: 10n ** 40n + 1n, zero: -0, bytes: Uint8Array.of(1) } },
    ]);
  });

  it('lets a step change its state in place without touching the seed or earlier results', async () => {
    const step = (seen, n) => seen.push(n) && seen;
    const records = await through(range(4), [scanByKey({ id: 'seen', key: (n) => n % 2, seed: [], step })]);
    expect(states(records)).toEqual([[0], [1], [0, 2], [1, 3]]);
  });

  it('keeps a change to bytes in place out of the stored state until its step succeeds', async () => {
    const step = (counts, index) => {
      counts[0]++;
      counts[index.toFixed()]++;
      return counts;
    };
    const sketch = scanByKey({ id: 'sketch', key: () => 0, seed: new Uint8Array(2), step });
    const records = await through([1, null, 1], [sketch], { deadLetter: plainSink() });
    expect(states(records)).toEqual([Uint8Array.of(1, 1), Uint8Array.of(2, 2)]);
  });

  it('tells keys apart by value, however long they are', async () => {
    const long = 'é'.repeat(5000);
    const keys = [1, '1', null, 'null', `${long}a`, `${long}b`, `${long}a`, { a: 1, b: 2 }, { b: 2, a: 1 }];
    expect(states(await through(keys, [count()]))).toEqual([1, 1, 1, 1, 1, 1, 2, 1, 2]);
  });

  it('forgets a key after its ttl, and frees it', async () => {
    const run = restarting(() => [count({ ttl: 100 })]);
    await run.feed('kept', ...range(50));
    run.pass(99);
    await run.feed('kept');
    run.pass(1);
    expect(states(await run.feed('kept', 0))).toEqual([3, 1]);
    // Each key has a value and a place in the index by time, and there is one note.
    expect(await run.storedKeys()).toBe(5);
  });

  it('frees keys from before it had a ttl, each time that it gains one', async () => {
    let ttl: number | undefined;
    const run = restarting(() => [count({ ttl })]);
    for (const keys of [6000, 10]) {
      ttl = undefined;
      await run.feed(...range(keys));
      ttl = 100;
      run.pass(100);
      await run.feed('new');
      expect(await run.storedKeys()).toBe(3);
    }
  });

  it('leaves the state alone when a step fails', async () => {
    const step = (sum, n) => sum + n.toFixed().length * n;
    const sum = scanByKey({ id: 'sum', key: () => 0, seed: 0, step });
    expect(states(await through([1, null, 2], [sum], { deadLetter: plainSink() }))).toEqual([1, 3]);
  });

  it('refuses a missing key, bad options and an id used twice', async () => {
    await expect(through([1], [count({ key: () => undefined })])).rejects.toThrow(/key is undefined/);
    expect(() => count({ id: '', tll: 5 })).toThrow(/scanByKey\(\): bad options \(id: .*tll/);
    await expect(through([], [count(), count()])).rejects.toThrow(/two operators.*"count"/);
  });
});

describe('deduplicate', () => {
  it('drops repeats of an id, also after a restart, until the ttl has passed', async () => {
    const run = restarting(() => [deduplicate({ id: 'once', ttl: 100 })]);
    expect(await run.feed({ id: 1 }, { id: 2 }, { id: 1 })).toEqual([{ id: 1 }, { id: 2 }]);
    run.pass(99);
    expect(await run.feed({ id: 2 }, { id: 3 })).toEqual([{ id: 3 }]);
    run.pass(1);
    expect(await run.feed({ id: 2 }, { id: 3 })).toEqual([{ id: 2 }]);
  });

  it('takes a key of its own, and refuses a record without one', async () => {
    expect(await through(['a', 'A', 'b'], [deduplicate({ id: 'd', key: (text) => text.toLowerCase() })])).toEqual([
      'a',
      'b',
    ]);
    await expect(through([{ id: null }], [deduplicate({ id: 'd' })])).rejects.toThrow(/key is undefined/);
  });
});

describe('completeRows', () => {
  const make = changesOf(keyOnlySchema);

  it('fills absent columns and before images after a restart, also for a row that moves', async () => {
    const run = restarting(() => [completeRows()]);
    await run.feed(make.snapshot(user(1)));
    const changes = await run.feed(make.update(null, { id: 2, status: 'off' }, 1), make.delete({ id: 2 }));
    const moved = user(2, 'off', 'bio 1');
    expect(brief(changes)).toEqual([
      ['update', user(1), moved],
      ['delete', moved, null],
    ]);
    expect(changes[0].schema.fullImages).toBe(true);
  });

  it('satisfies whereRows, which then agrees with filtering the final table', async () => {
    const id = fc.integer({ min: 1, max: 4 });
    const step = fc.record({
      op: fc.constantFrom('set', 'set', 'move', 'delete', 'truncate'),
      id,
      to: id,
      status: fc.constantFrom('active', 'off'),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), async (steps) => {
      const changes = [];
      for (const { op, id, to, status } of steps) {
        const has = (id) => applyChanges(changes).some((row) => row.id === id);
        if (!has(id)) changes.push(make.insert(user(id, status, `bio ${changes.length}`)));
        else if (op === 'delete') changes.push(make.delete({ id }));
        else if (op === 'truncate') changes.push(make.truncate());
        else changes.push(make.update(null, { id: op === 'move' && !has(to) ? to : id, status }, id));
      }
      const description = { tables: new Map([['public.users', keyOnlySchema]]) };
      const filtered = await through(changes, [completeRows(), whereRows((row) => row.status === 'active')], {
        description,
      });
      expect(applyChanges(filtered)).toEqual(applyChanges(changes).filter(({ status }) => status === 'active'));
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('leaves a row that it has not seen to the backfill that is under way', async () => {
    const run = restarting(() => [completeRows()]);
    const early = [make.update(null, { id: 1, status: 'off' }), make.update(null, user(2)), make.delete({ id: 3 })];
    run.source.pushChunk({ records: early, backfilling: true });
    expect(brief(await run.feed(make.snapshot(user(1, 'off'))))).toEqual([
      ['insert', null, user(2)],
      ['snapshot', null, user(1, 'off')],
    ]);
  });

  it('otherwise guesses nothing about such a row', async () => {
    const changes = await through([make.update(null, user(1)), make.delete({ id: 2 })], [completeRows()]);
    expect(brief(changes)).toEqual([
      ['delete', { id: 1 }, null],
      ['insert', null, user(1)],
      ['delete', { id: 2 }, null],
    ]);
    await expect(through([make.update(null, { id: 1, status: 'off' })], [completeRows()])).rejects.toThrow(
      /never seen/,
    );
  });

  it('frees the rows of a truncated table, and expired ones', async () => {
    const run = restarting(() => [completeRows()]);
    await run.feed(...range(6000, 1).map((id) => make.insert(user(id))));
    await run.feed(make.truncate(), make.insert(user(1)));
    expect(await run.storedKeys()).toBe(2);

    const expiring = restarting(() => [completeRows({ ttl: 10 })]);
    await expiring.feed(make.insert(user(1)));
    expiring.pass(10);
    await expiring.feed();
    expect(await expiring.storedKeys()).toBe(2);
  });

  it('is filled with the existing rows when it joins a pipeline that has run', async () => {
    let operators = [];
    const run = restarting(() => operators, logSource({ rows: () => [make.snapshot(user(1))] }));
    await run.feed(make.snapshot(user(1)));
    operators = [completeRows()];
    expect(brief(await run.feed(make.delete({ id: 1 })))).toEqual([['delete', user(1), null]]);
  });
});
