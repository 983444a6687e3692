import { avro } from '@tailrace/formats';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { errorOf, feed, varint } from './support/messages.ts';

const record = (fields, name = 'Event') => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) =>
    type.field ? { name: field, ...type.field } : { name: field, type },
  ),
});
const write = (schema, value) => avro({ schema }).encode(value, { topic: 'events' });
const read = (schema, bytes, writerSchema = undefined) =>
  feed(avro({ schema, writerSchema }))(Uint8Array.from(bytes))[0];
const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more });
const text = (string) => [...varint(Buffer.byteLength(string)), ...Buffer.from(string)];

describe('avro values', () => {
  it('keeps every long exact', () => {
    const format = avro({ schema: 'long' });
    const property = fc.property(fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), (long) => {
      expect([...format.encode(long, { topic: 'events' })]).toEqual(varint(long));
      expect(feed(format)(Uint8Array.from(varint(long)))).toEqual([long]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('writes a long from a number only while that is exact', () => {
    expect(read('long', write('long', 7))).toBe(7n);
    for (const value of [2 ** 53, 1.5, 2n ** 63n]) expect(() => write('long', value)).toThrow('not of type long');
  });

  it.each([
    [logical('int', 'date'), '1969-12-31', varint(-1)],
    [logical('int', 'date'), '+5881580-07-11', varint(2 ** 31 - 1)],
    [logical('int', 'time-millis'), '13:00:00.25', varint(46_800_250)],
    [logical('long', 'time-micros'), '23:59:59.999999', varint(86_399_999_999)],
    [logical('long', 'timestamp-millis'), '1969-12-31T23:59:59.999Z', varint(-1)],
    [logical('long', 'timestamp-micros'), '2024-02-29T13:00:00.000001Z', varint(1_709_211_600_000_001n)],
    [logical('long', 'timestamp-nanos'), '2262-04-11T23:47:16.854775807Z', varint(2n ** 63n - 1n)],
    [logical('long', 'local-timestamp-millis'), '0000-01-01T00:00:00', varint(-62_167_219_200_000n)],
    [logical('long', 'local-timestamp-micros'), '1970-01-01T00:00:01.5', varint(1_500_000)],
    [logical('bytes', 'decimal', { precision: 5, scale: 2 }), '1.28', [4, 0, 128]],
    [logical('bytes', 'decimal', { precision: 5, scale: 2 }), '-1.28', [2, 128]],
    [logical('fixed', 'decimal', { name: 'D', size: 3, precision: 5, scale: 4 }), '-0.0001', [255, 255, 255]],
    [logical('fixed', 'uuid', { name: 'U', size: 16 }), 'abababab-abab-abab-abab-abababababab', Array(16).fill(0xab)],
    [logical('fixed', 'duration', { name: 'P', size: 12 }), 'P1Y2M3DT0.25S', [14, 0, 0, 0, 3, 0, 0, 0, 250, 0, 0, 0]],
    [logical('long', 'unheard-of'), 5n, varint(5)],
    [logical('string', 'date'), 'soon', text('soon')],
  ])('carries %j as %s', (schema, value, bytes) => {
    expect([...write(schema, value)]).toEqual(bytes);
    expect(read(schema, bytes)).toBe(value);
  });

  it.each([new Date('2024-02-29T11:00:00Z'), '2024-02-29 13:00:00+02', '2024-02-29T05:30-05:30'])(
    'writes the instant %s',
    (value) => {
      const schema = logical('long', 'timestamp-millis');
      expect(read(schema, write(schema, value))).toBe('2024-02-29T11:00:00Z');
    },
  );

  it.each([
    [logical('bytes', 'decimal', { precision: 5, scale: 2 }), '1.234', 'it has more than 2 decimal places'],
    [logical('bytes', 'decimal', { precision: 5, scale: 2 }), '1234', 'it has more than 5 digits'],
    [logical('long', 'timestamp-millis'), '2024-02-29T13:00:00.0001Z', 'it is finer than a millisecond'],
    [logical('long', 'timestamp-millis'), '2024-02-29T13:00:00', 'it has no UTC offset'],
    [logical('int', 'date'), '2023-02-29', 'it is not a day of the calendar'],
    ['int', 'hunter2', 'it is not of type null or int'],
    ['float', 1e300, 'it does not fit a 32-bit float'],
    ['string', '😀'.slice(0, 1), 'it holds half of a surrogate pair, which UTF-8 cannot'],
    [{ type: 'map', values: 'int' }, new Map([['a', 1]]), 'it is not a plain object, as a map must be'],
    [
      { type: 'map', values: 'int' },
      { ['__proto__']: 1 },
      'a key of it is __proto__, or holds half of a surrogate pair',
    ],
  ])('refuses to change a value for %j, and names its place but not the value', async (type, value, problem) => {
    const line = record({ note: { field: { type: 'string', default: '' } }, value: ['null', type] }, 'Line');
    const error = await errorOf(() => write(record({ lines: { type: 'array', items: line } }), { lines: [{ value }] }));
    expect([error.kind, error.message]).toEqual([
      'record',
      `it does not fit the Avro schema: lines.0.value: ${problem}`,
    ]);
  });

  it('gives plain objects, takes any Uint8Array, and fills in defaults', () => {
    const schema = record({
      inner: record({ data: ['null', 'bytes'] }, 'Inner'),
      big: { field: { type: 'long', default: 2n ** 62n + 1n } },
    });
    expect(read(schema, write(schema, { inner: { data: Uint8Array.of(1, 2) } }))).toStrictEqual({
      inner: { data: Buffer.of(1, 2) },
      big: 2n ** 62n + 1n,
    });
    expect(() => write(schema, {})).toThrow('inner: it is missing and has no default');
  });

  it('tells the numeric branches of a union apart, and names a branch only where it must', () => {
    expect([5n, 5].map((value) => read(['long', 'double'], write(['long', 'double'], value)))).toEqual([5n, 5]);
    const either = [record({ a: 'int' }, 'A'), record({ a: 'int' }, 'B')];
    expect(read(either, write(either, { B: { a: 1 } }))).toEqual({ B: { a: 1 } });
    expect(() => write(either, { a: 1 })).toThrow('it must name its branch, as in { "B": value }');
  });

  it('writes keys in their own schema', () => {
    const format = avro({ schema: record({ id: 'long' }), key: { schema: 'long', of: ({ id }) => id } });
    expect([...format.encodeKey({ id: 300n }, { topic: 'events' })]).toEqual(varint(300));
    expect(avro({ schema: 'long' }).encodeKey).toBeUndefined();
  });
});

describe('avro schema evolution', () => {
  const old = record({
    id: 'int',
    label: 'string',
    gone: { type: 'array', items: 'long' },
    ratio: 'long',
    state: { type: 'enum', name: 'State', symbols: ['ON', 'DIM'] },
    at: logical('long', 'timestamp-millis'),
    price: logical('bytes', 'decimal', { precision: 5, scale: 2 }),
  });
  const bytes = write(old, { id: 1, label: 'a', gone: [1n], ratio: 2n, state: 'DIM', at: new Date(1), price: '1.50' });

  it('widens, renames, drops and adds fields, and keeps values whose unit or scale changed', () => {
    const current = record({
      id: ['null', 'long'],
      name: { field: { type: 'string', aliases: ['label'] } },
      ratio: 'double',
      state: { type: 'enum', name: 'State', symbols: ['ON', 'OTHER'], default: 'OTHER' },
      at: ['null', logical('long', 'timestamp-micros')],
      price: logical('bytes', 'decimal', { precision: 9, scale: 4 }),
      since: { field: { type: logical('int', 'date'), default: 1 } },
    });
    expect(read(current, bytes, old)).toStrictEqual({
      id: 1n,
      name: 'a',
      ratio: 2,
      state: 'OTHER',
      at: '1970-01-01T00:00:00.001Z',
      price: '1.50',
      since: '1970-01-02',
    });
  });

  it.each([
    [['null', 'double', 'long'], 2n ** 62n + 1n],
    [['long', 'int'], 5],
    [['string', 'bytes'], Buffer.of(255)],
    [['bytes', 'string'], 'a'],
    [['double', 'int'], { int: 5 }],
    [['long', logical('int', 'date')], '2024-02-29'],
    [['double', logical('long', 'timestamp-millis')], '2024-02-29T13:00:00Z'],
  ])('keeps a value of %j in its own branch, though an earlier one could take it', (union, value) => {
    const writer = record({ value: union, gone: 'int' });
    expect(read(record({ value: union }), write(writer, { value, gone: 1 }), writer)).toEqual({ value });
  });

  it.each([{ added: 'int' }, { ratio: 'int' }, { at: logical('long', 'time-micros') }])(
    'refuses to read it as %j',
    (fields) => {
      expect(() => read(record(fields), bytes, old)).toThrow(
        expect.objectContaining({ kind: 'config', place: 'avro()' }),
      );
    },
  );
});

describe('avro input that is damaged or too large', () => {
  const list = record({ next: ['null', 'Link'] }, 'Link');
  const array = (items) => ({ type: 'array', items });
  let doubling = record({}, 'R0');
  for (let level = 1; level <= 60; level++) doubling = record({ a: doubling, b: `R${level - 1}` }, `R${level}`);

  it.each([
    ['a string cut short', 'string', [10, 97], 'ends too early'],
    ['a negative length', 'bytes', varint(-5), 'negative length'],
    ['a huge length', 'bytes', varint(2n ** 62n), 'ends too early'],
    ['a string that is not UTF-8', 'string', [4, 97, 255], 'not UTF-8'],
    ['an int of 33 bits', 'int', varint(2 ** 31), 'beyond 32 bits'],
    ['a long that never ends', 'long', Array(50).fill(255), 'beyond 64 bits'],
    ['a third branch of two', ['null', 'int'], [4], 'a branch or symbol that the schema lacks'],
    ['a boolean of 2', 'boolean', [2], 'neither 0 nor 1'],
    ['more bytes than the datum', 'int', [2, 0, 0], 'followed by 2 more bytes'],
    ['a further field that looks like a line end', 'int', [2, 10], 'followed by 1 more'],
    ['a huge count of items', array('long'), varint(2n ** 62n), 'claims more than'],
    ['a huge count of items that take no bytes', array('null'), [...varint(2n ** 40n), 0], 'claims more than'],
    [
      'many modest counts of empty records',
      array(record({})),
      Array(100).fill(varint(90_000)).flat(),
      'claims more than',
    ],
    ['a block that misstates its size', array('int'), [...varint(-1), ...varint(-2), 2, 0], 'another size'],
    ['a schema that doubles at every level', doubling, [], 'claims more than'],
    ['a record that holds itself', record({ self: 'Event' }), [], 'nested more than 256 levels'],
    ['a list that is too deep', list, [...Array(256).fill(2), 0], 'nested more than 256 levels'],
    [
      'a map key that would set a prototype',
      { type: 'map', values: 'int' },
      [2, ...text('__proto__'), 2, 0],
      '__proto__',
    ],
  ])('refuses %s', async (_, schema, bytes, problem) => {
    expect(await errorOf(() => read(schema, bytes))).toMatchObject({
      kind: 'record',
      message: expect.stringContaining(problem),
    });
  });

  it('reads up to the limits, and blocks that state their size', () => {
    expect(read(list, [...Array(255).fill(2), 0]).next.next).toHaveProperty('next');
    expect(read(array('null'), [...varint(100_000), 0])).toHaveLength(100_000);
    expect(read(array('int'), [...varint(-2), ...varint(2), 2, 4, 2, 6, 0])).toEqual([1, 2, 3]);
    expect(() => feed(avro({ schema: 'bytes' }))(new Uint8Array(2 ** 26 + 1))).toThrow('the limit is 64 MiB');
  });
});

describe('avro options', () => {
  it.each([
    [{}, 'give a schema, a registry or both'],
    [{ schema: { type: 'record' } }, 'schema: not a valid Avro schema'],
    [{ schema: logical('bytes', 'decimal', { precision: 2e9, scale: 1e9 }) }, 'within ±16383'],
    [{ schema: 'int', registy: 'x' }, 'registy'],
  ])('refuses %j', (options, problem) => {
    expect(() => avro(options)).toThrow(problem);
  });

  it('takes a schema as the text of a file', () => {
    expect(read(`\ufeff${JSON.stringify(record({ id: 'int' }), null, 2)}\r\n`, [2])).toEqual({ id: 1 });
  });
});
