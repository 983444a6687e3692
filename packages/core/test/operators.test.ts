import { filterRecords, mapBatch, mapRecords, perRecord, union } from '@tailrace/core';
import {
  catchError,
  concat,
  delay,
  EMPTY,
  filter,
  map,
  mergeMap,
  NEVER,
  Observable,
  of,
  pipe,
  retry,
  tap,
  throwError,
  timeout,
  timer,
} from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { define, logSource, plainSink, range, start, through, transient } from './support/doubles.ts';

describe('perRecord', () => {
  it('keeps the order of the input whatever the concurrency, and stays within it', async () => {
    let [active, most] = [0, 0];
    const slowFirst = mergeMap(async (n: number) => {
      most = Math.max(most, ++active);
      await new Promise((resolve) => setTimeout(resolve, 20 - n));
      active--;
      return n;
    });
    expect(await through(range(20), [perRecord(slowFirst, { concurrency: 4 })])).toEqual(range(20));
    expect(most).toBe(4);
  });

  it('gets epochs of about a second when it is slow, and large ones when it is quick', async () => {
    const sizesAt = async (milliseconds) => {
      let now = 0;
      const clock = {
        now: () => now,
        schedule: (callback, delay) => clearTimeout.bind(null, setTimeout(callback, delay)),
      };
      const sizes = [];
      const takeTime = map(() => (now += milliseconds));
      await through(range(2000), [tap(({ records }) => sizes.push(records.length)), perRecord(takeTime)], { clock });
      return sizes;
    };
    expect(Math.max(...(await sizesAt(10)))).toBe(100);
    expect(Math.max(...(await sizesAt(0.01)))).toBeGreaterThan(1000);
  });

  it('lets a record become none or several', async () => {
    const inner = pipe(
      filter((n: number) => n > 0),
      mergeMap((n) => of([n], [-n])),
    );
    expect(await through([0, 1], [perRecord(inner)])).toEqual([[1], [-1]]);
  });

  it('confines catchError, retry and timeout to one record', async () => {
    const attempts = new Map();
    const inner = pipe(
      mergeMap((n: number) => {
        attempts.set(n, (attempts.get(n) ?? 0) + 1);
        if (n === 3) return NEVER;
        return n === 1 || (n === 2 && attempts.get(n) < 2) ? throwError(() => new Error('bad')) : of(n);
      }),
      retry(2),
      timeout(10),
      catchError(() => EMPTY),
    );
    expect(await through(range(5), [perRecord(inner)])).toEqual([0, 2, 4]);
    expect([...attempts.values()]).toEqual([1, 3, 2, 1, 1]);
  });

  it('emits nothing for a record that fails half-way', async () => {
    const inner = mergeMap((n) =>
      n === 1
        ? concat(
            of(n),
            throwError(() => new Error('bad')),
          )
        : of(n),
    );
    expect(await through(range(3), [perRecord(inner)], { deadLetter: plainSink() })).toEqual([0, 2]);
  });

  it('unsubscribes when the run is stopped', async () => {
    const [source, subscribed, unsubscribed] = [logSource(), vi.fn(), vi.fn()];
    const hang = mergeMap(() => new Observable(() => subscribed() ?? unsubscribed));
    const running = await start(({ read, write }) => ({
      out: read('in', source).pipe(perRecord(hang), write(plainSink())),
    }));
    source.push(1);
    await vi.waitFor(() => expect(subscribed).toHaveBeenCalled());
    await running.stop({ timeout: 1 });
    expect([unsubscribed.mock.calls.length, source.acknowledged]).toEqual([1, 0]);
  });

  it('is not taken for a lost batch however slow it is', async () => {
    expect(await through([1], [perRecord(delay(40))], { lostBatchTimeout: 1 })).toEqual([1]);
  });
});

describe('plain loops', () => {
  it('map and filter', async () => {
    const operators = [filterRecords((n: number) => n % 2 === 1), mapRecords((n: number) => [n * 2])];
    expect(await through(range(5), operators)).toEqual([[2], [6]]);
  });

  it.each([mapRecords, filterRecords])('refuse an async function (%#)', async (operator) => {
    await expect(through([1], [operator(async () => false)])).rejects.toThrow(/returned a promise.*perRecord/);
  });
});

describe('mapBatch', () => {
  it('makes one call for a batch, and none for an empty one', async () => {
    const lookUp = vi.fn(async (records) => records.map(String));
    expect(await through(range(3), [mapBatch(lookUp)])).toEqual(['0', '1', '2']);
    expect(lookUp).toHaveBeenCalledTimes(1);
  });

  it('tries again after a passing fault', async () => {
    const lookUp = vi.fn(async (records) => records).mockRejectedValueOnce(transient());
    expect(await through([1], [mapBatch(lookUp)])).toEqual([1]);
  });

  it('refuses a result that is not an array', async () => {
    await expect(through([1], [mapBatch(async () => undefined)])).rejects.toThrow(/did not return an array/);
  });
});

describe('branches', () => {
  it('run a shared operator once, and meet again by epoch', async () => {
    const [a, b, merged, other] = [logSource(), logSource(), plainSink(), plainSink()];
    const project = vi.fn((n) => n * 10);
    const running = await start(({ read, write }) => {
      const shared = read('a', a).pipe(mapRecords(project));
      const slow = shared.pipe(perRecord(mergeMap((n) => timer(5).pipe(map(() => n + 1)))));
      return { merged: union(slow, shared, read('b', b)).pipe(write(merged)), other: shared.pipe(write(other)) };
    });
    a.push(1, 2);
    b.push(7);
    await running.caughtUp();
    expect([merged.records, other.records]).toEqual([
      [11, 21, 10, 20, 7],
      [10, 20],
    ]);
    expect(project).toHaveBeenCalledTimes(2);
  });

  it('give an idle source its turn beside a busy one', async () => {
    const [busy, quiet, sink] = [logSource(), logSource(), plainSink()];
    for (const record of range(2000)) busy.push(record);
    quiet.push(-1);
    for (const source of [busy, quiet]) source.end();
    const build = ({ read, write }) => ({ out: union(read('busy', busy), read('quiet', quiet)).pipe(write(sink)) });
    await define(build, { memory: 50_000 }).run();
    expect(sink.records).toHaveLength(2001);
    expect(sink.records.indexOf(-1)).toBeLessThan(100);
  });
});
