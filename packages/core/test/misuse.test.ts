import {
  callbackSink,
  decodeValue,
  deduplicate,
  encodeValue,
  filterRecords,
  mapBatch,
  mapRecords,
  mapRows,
  perRecord,
  scanByKey,
  union,
  whereRows,
} from '@tailrace/core';
import fc from 'fast-check';
import { BehaviorSubject, combineLatestWith, EMPTY } from 'rxjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { changesOf, fullSchema, user } from './support/changes.ts';
import { define, logSource, plainSink, silent, start, through, transient } from './support/doubles.ts';

function ended(...records) {
  const source = logSource();
  source.push(...records);
  source.end();
  return source;
}

describe('a mistake that would fail every record', () => {
  it.each([mapRecords, filterRecords, mapBatch, mapRows, whereRows, perRecord, callbackSink])(
    'is refused at once: %o without a function',
    (make) => {
      expect(() => make(undefined)).toThrow(`${make.name}(): it needs a function`);
    },
  );

  it('is refused at once in other arguments too', () => {
    expect(() => mapRows((row) => row, { key: ['id'], types: { price: 'decimal' } })).toThrow(/key: .*types.price: /);
    expect(() => union([EMPTY, EMPTY])).toThrow(/union\(\): .* not a stream/);
  });

  it.each([(n) => n + 1, async (n) => n.toFixed(), (n) => n.toFixed()])(
    'is not dead-lettered: perRecord(%s)',
    async (notAnOperator) => {
      const deadLetter = plainSink();
      await expect(through([1], [perRecord(notAnOperator)], { deadLetter })).rejects.toThrow(
        /perRecord\(\): its function is not an operator.*mergeMap/,
      );
      expect(deadLetter.records).toEqual([]);
    },
  );
});

describe('a function that changes its array', () => {
  it('gets all the records again after a passing fault', async () => {
    const [sent, faults] = [[], [transient()]];
    const sink = callbackSink((records) => {
      const taken = records.splice(0);
      if (faults.length > 0) throw faults.pop();
      sent.push(...taken);
    });
    await define(({ read, write }) => ({ out: read('in', ended(1, 2)).pipe(write(sink)) })).run();
    expect(sent).toEqual([1, 2]);
  });

  it("does not reorder another branch's records", async () => {
    const [reversed, plain] = [plainSink(), plainSink()];
    const reverse = mapBatch((records) => records.reverse());
    await define(({ read, write }) => {
      const numbers = read('in', ended(1, 2));
      return { reversed: numbers.pipe(reverse, write(reversed)), plain: numbers.pipe(write(plain)) };
    }).run();
    expect(plain.records).toEqual([1, 2]);
  });
});

it.each([
  [{ message: 'no such city' }, /no such city/],
  [{ status: 500, token: 'secret' }, /not an Error/],
  [Object.create(null), /not an Error/],
  [new RangeError(), /RangeError/],
])('makes sense of a thrown %o', async (thrown, message) => {
  await expect(through([1], [mapBatch(() => Promise.reject(thrown))])).rejects.toThrow(message);
});

it('warns of an operator in perRecord that never completes', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const logger = { ...silent, warn: vi.fn() };
  const endless = perRecord(combineLatestWith(new BehaviorSubject('settings')));
  const running = await start(({ read, write }) => ({ out: read('in', ended(1)).pipe(endless, write(plainSink())) }), {
    logger,
  });
  await vi.waitFor(() => expect(vi.getTimerCount()).toBe(1));
  vi.advanceTimersByTime(35_000);
  expect(logger.warn.mock.calls).toEqual([[expect.stringMatching(/perRecord\(\): .* 30 s.*take\(1\)/)]]);
  await running.stop({ timeout: 0 });
  expect(vi.getTimerCount()).toBe(0);
});

class Money {
  cents = 1250;
  toJSON() {
    return '12.50';
  }
}
class Opaque {
  #id = Math.random();
  get id() {
    return this.#id;
  }
}

describe('a stored value', () => {
  it('comes back as structuredClone would copy it', () => {
    const options = { withBigInt: true, withDate: true, withMap: true, withSet: true, withSparseArray: true };
    const values = fc.oneof(fc.jsonValue(), fc.anything({ ...options, withTypedArray: true }));
    const special = [[-0], [Number.NaN], { a: undefined }, '\ud800', JSON.parse('{"__proto__":1}'), /a/.exec('a')];
    for (const value of [...special, ...fc.sample(values, { seed: 1, numRuns: 1000 })]) {
      expect(decodeValue(encodeValue(value))).toEqual(structuredClone(value));
    }
    const cycle = { items: [] };
    cycle.items.push(cycle);
    const copy = decodeValue(encodeValue(cycle));
    expect(copy.items[0]).toBe(copy);
  });

  it.each([new Money(), new Opaque(), new URL('https://example.com')])(
    'may not be %o, which a copy spoils',
    async (value) => {
      const message = `an instance of ${value.constructor.name} would lose its value`;
      const wrap = mapRecords(() => ({ values: new Set([value]) }));
      await expect(through([{ id: 1 }], [deduplicate({ id: 'd' }), wrap])).rejects.toThrow(message);
      await expect(through([1], [scanByKey({ id: 's', key: String, seed: 0, step: () => value })])).rejects.toThrow(
        message,
      );
    },
  );
});

describe('keys', () => {
  const unique = () => deduplicate({ id: 'd', key: (record) => record });

  it('are the same whatever the order of nested properties', async () => {
    expect(await through([[{ a: { x: 1, y: 2 } }], [{ a: { y: 2, x: 1 } }]], [unique()])).toHaveLength(1);
  });

  it.each([() => 1, Symbol('a'), { id: new Opaque() }])('that would all look alike are refused: %o', async (key) => {
    await expect(through([key], [unique()])).rejects.toThrow(/Make keys of plain values/);
  });

  it('are not taken from the ids of changes of several sources', async () => {
    const change = changesOf(fullSchema).insert(user(1));
    const build = ({ read, write }) => ({
      out: union(read('a', ended(change)), read('b', ended({ ...change, table: 'public.staff' }))).pipe(
        deduplicate({ id: 'd' }),
        write(plainSink()),
      ),
    });
    await expect(define(build).run()).rejects.toThrow(/may have the same id.*before union\(\)/);
  });
});

it.each([undefined, { records: [1], positions: {} }, { records: [1], bytes: 1 }])(
  'stops at a source that reads %o',
  async (chunk) => {
    const source = { name: 'mine', open: async () => ({ read: async () => chunk, close: async () => {} }) };
    const run = define(({ read, write }) => ({ out: read('in', source).pipe(write(plainSink())) })).run();
    await expect(run).rejects.toThrow('source "in": its read() did not return a chunk');
  },
);
