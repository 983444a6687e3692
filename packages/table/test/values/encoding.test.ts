import { seededRandom } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { civilFromDays, daysFromCivil } from '../../src/values/calendar.ts';
import {
  decodeRow,
  encodeRow,
  keyEncoder,
  type Row,
  rowIdentity,
  sameRow,
  types,
  type Value,
  valueKey,
} from '../../src/values/index.ts';

const hex = (key: string) => Buffer.from(key, 'latin1').toString('hex');

const DISTINCT_VALUES: Value[] = [
  ...[null, true, false, 0, -0, 1, 1n, '1', '1.0', -1, 0.1, 2 ** 31, -(2 ** 31), Number.NaN, Number.POSITIVE_INFINITY],
  ...[0n, -(2n ** 31n) - 1n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 63n, -(10n ** 400n)],
  ...[
    '',
    'é',
    '😀',
    '\0',
    '\ufeffa',
    'é'.repeat(70_000),
    ...[3, 4, 12, 13, 48, 49].map((length) => 'abc'.repeat(20).slice(0, length)),
  ],
  ...[new Uint8Array(), Uint8Array.of(0, 255), [], [null], [[]], [1, ['a', [2n]]]],
];

describe('the row codec', () => {
  it('gives every value back exactly, alone and among others', () => {
    for (const row of [[], DISTINCT_VALUES, ...DISTINCT_VALUES.map((value) => [value])]) {
      expect(decodeRow(encodeRow(row))).toStrictEqual(row);
    }
  });

  it('reads from the middle of a plain byte array, and keeps no view of it', () => {
    const stored = Uint8Array.of(9, ...encodeRow(['some longer text', Uint8Array.of(1)]), 9);
    const row = decodeRow(stored.subarray(1, -1));
    stored.fill(0);
    expect(row).toStrictEqual(['some longer text', Uint8Array.of(1)]);
  });

  it('takes two rows for the same only if they are spelled alike', () => {
    const rows: Row[] = DISTINCT_VALUES.map((value) => [value]);
    expect(new Set(rows.map(rowIdentity)).size).toBe(rows.length);
    for (const row of rows) {
      expect(rows.filter((other) => sameRow(other, decodeRow(encodeRow(row))))).toEqual([row]);
    }
    const otherNaN = new Float64Array(BigUint64Array.of(0xfff8000000000001n).buffer)[0] as number;
    expect(rowIdentity([otherNaN])).toBe(rowIdentity([Number.NaN]));
  });

  it('keeps the stored layout', () => {
    expect(hex(rowIdentity([null, true, 1, 1.5, 2n, 'a', 'é', Uint8Array.of(7), [false]]))).toBe(
      '00 02 0301000000 043ff8000000000000 0502000000 8161 0802000000c3a9 090100000007 0a0100000001'.replaceAll(
        ' ',
        '',
      ),
    );
  });
});

describe('keys', () => {
  it('orders integers across every change of length, alike for all widths', () => {
    const edges = Array.from({ length: 63 }, (_, bit) => 2n ** BigInt(bit)).flatMap((n) => [n - 1n, n, -n, -n - 1n]);
    const integers = [...new Set(edges)].sort((a, b) => (a < b ? -1 : 1));
    const keys = integers.map(valueKey(types.int8));
    expect([...new Set(keys)].sort()).toEqual(keys);
    const small = integers.filter((n) => BigInt.asIntN(32, n) === n);
    expect(small.map(Number).map(valueKey(types.int4))).toEqual(small.map(valueKey(types.int8)));
  });

  it('orders tuples by their first unequal part, each in its own direction', () => {
    const key = keyEncoder([
      { index: 1, type: types.text, descending: true },
      { index: 0, type: types.numeric, nullsFirst: true },
    ]);
    const sorted = [
      ['1', null],
      ['1', 'ab'],
      [null, 'a'],
      ['-10', 'a'],
      ['-9.5', 'a'],
      ['9.5', 'a'],
      ['10', 'a'],
      ['0', ''],
    ];
    expect(sorted.toReversed().sort((a, b) => (key(a) < key(b) ? -1 : 1))).toEqual(sorted);
  });

  it('keeps the stored layout', () => {
    const parts = [types.int4, types.text, types.numeric, types.date, types.float8, types.bool];
    const key = keyEncoder(parts.map((type, index) => ({ type, index })));
    expect(hex(key([-300, 'a', '12.50', '1970-01-02', 1, null]))).toBe(
      '7dfed4 746100 90810131323500 8101 80bff0000000000000 fe'.replaceAll(' ', ''),
    );
  });
});

it('counts days as Date does, over its whole range', () => {
  const random = seededRandom(1);
  const wrong = Array.from({ length: 20_000 }, (_, i) => (i < 2000 ? 10_000 + i : random.int(-1e8, 1e8))).filter(
    (days) => {
      const date = new Date(days * 86_400_000);
      const { year, month, day } = civilFromDays(days);
      const agrees = year === date.getUTCFullYear() && month === date.getUTCMonth() + 1 && day === date.getUTCDate();
      return !agrees || daysFromCivil(year, month, day) !== days;
    },
  );
  expect(wrong).toEqual([]);
});
