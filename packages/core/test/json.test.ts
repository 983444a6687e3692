import { json } from '@tailrace/core';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { changesOf, fullSchema, user } from './support/changes.ts';

const text = (record) => Buffer.from(json().encode(record)).toString();
const read = (source) => json().decode(Buffer.from(source))[0];

describe('json', () => {
  it('writes every value exactly', () => {
    const row = {
      big: 2n ** 63n - 1n,
      bytes: Uint8Array.of(0, 255),
      odd: [NaN, -Infinity, -0],
      at: new Date(0),
      gone: undefined,
    };
    expect(text(row)).toBe(
      '{"big":9223372036854775807,"bytes":"AP8=","odd":["NaN","-Infinity",-0],"at":"1970-01-01T00:00:00.000Z"}',
    );
  });

  it('writes a change without its schema, and leaves absent columns out', () => {
    const { schema: _, ...rest } = changesOf(fullSchema).update(user(1), { id: 1, status: null });
    expect(read(text({ ...rest, schema: fullSchema }))).toStrictEqual(rest);
  });

  it('reads integers that a double would round as bigints', () => {
    expect(read('[9007199254740991, 9007199254740993, -9007199254740993, 1.5, 1e21]')).toEqual([
      9007199254740991,
      9007199254740993n,
      -9007199254740993n,
      1.5,
      1e21,
    ]);
  });

  it('reads what it writes, as JSON.parse does', () => {
    const asText = (value) => JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? Number(item) : item));
    const property = fc.property(fc.jsonValue({ stringUnit: 'binary' }), (value) => {
      expect(asText(read(text([value, 2n ** 60n]))[0])).toBe(asText(value));
      expect(asText(JSON.parse(text(value)))).toBe(asText(value));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('keeps a member named __proto__ as data', () => {
    const record = read('{"__proto__": {"admin": true}, "id": 12345678901234567890}');
    expect([record.admin, Object.keys(record), record.id]).toEqual([
      undefined,
      ['__proto__', 'id'],
      12345678901234567890n,
    ]);
  });

  it('accepts a byte order mark and line ends, and refuses bytes that are not UTF-8', () => {
    expect(read('\ufeff{"a":\r\n1}\r\n')).toEqual({ a: 1 });
    expect(() => read([0x22, 0xff, 0x22])).toThrow();
  });
});
