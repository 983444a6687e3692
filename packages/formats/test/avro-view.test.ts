import { Branch, datumReader, Span, typeOf, viewReader } from '@tailrace/formats/authoring';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { varint } from './support/messages.ts';

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});
const typed = (fields) => typeOf([JSON.stringify(record('Event', fields))], { logical: false, defaults: false });
const list = (items) => ({ type: 'array', items });

const EVENT = typed({
  id: 'long',
  names: list('string'),
  cell: ['null', record('A', { on: 'boolean', size: 'int' }), record('B', { ratio: 'float', raw: 'bytes' })],
  tags: { type: 'map', values: ['null', 'double'] },
  kind: { type: 'enum', name: 'Kind', symbols: ['X', 'Y'] },
  pair: { type: 'fixed', name: 'Pair', size: 2 },
});
const bytes = (size) => fc.uint8Array(size).map((each) => Buffer.from(each));
const events = fc.record({
  id: fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.maxSafeInteger(), fc.integer()),
  names: fc.array(fc.oneof(fc.constantFrom('a', 'é', 'Ã©', '\ufffd'), fc.string({ unit: 'grapheme' })), {
    maxLength: 2,
  }),
  cell: fc.oneof(
    fc.constant(null),
    fc.record({ A: fc.record({ on: fc.boolean(), size: fc.integer() }) }),
    fc.record({ B: fc.record({ ratio: fc.float(), raw: bytes() }) }),
  ),
  tags: fc.dictionary(fc.constantFrom('k', 'constructor', '键'), fc.option(fc.double())),
  kind: fc.constantFrom('X', 'Y'),
  pair: bytes({ minLength: 2, maxLength: 2 }),
});

function outcome(read) {
  try {
    return read();
  } catch (error) {
    return `${error.kind}: ${error.message}`;
  }
}

/** A viewed value as avsc gives it. */
function built(value) {
  if (value instanceof Span) return value.message.subarray(value.start, value.end);
  if (value instanceof Branch) return { [value.name]: built(value.value) };
  if (Array.isArray(value) || Object(value) !== value) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, built(member)]));
}

describe('viewReader', () => {
  it('reads and refuses what datumReader does', () => {
    const [view, datum] = [viewReader(EVENT, ['names', 'tags']), datumReader(EVENT)];
    const asViewed = ({ id, ...rest }) => ({ ...rest, id: Number.isSafeInteger(Number(id)) ? Number(id) : id });
    const agree = fc.property(events, fc.nat(), fc.nat(255), (event, at, byte) => {
      const whole = EVENT.toBuffer(event);
      const place = at % whole.length;
      const damaged = Buffer.from(whole).fill(byte, place, place + 1);
      expect(built(view(whole))).toEqual(asViewed(datum(whole, 0)));
      for (const message of [damaged, whole.subarray(0, place), Buffer.concat([whole, whole])]) {
        expect(outcome(() => built(view(message)))).toEqual(outcome(() => asViewed(datum(message, 0))));
      }
    });
    fc.assert(agree, { seed: 1, numRuns: 500 });
  });

  it('shares a recurring value between messages that take turns', () => {
    const type = typed({ id: 'int', names: list('string') });
    const read = viewReader(type, ['names']);
    const [first, second, third] = [['a'], ['a', 'b'], ['a']].map((names, id) => read(type.toBuffer({ id, names })));
    expect(second.names).toEqual(['a', 'b']);
    expect(third.names).toBe(first.names);
  });

  it('counts a shared value towards the limit of a message', () => {
    const read = viewReader(typed({ shared: list('null'), own: list('null') }), ['shared']);
    const many = [...varint(60_000), 0];
    expect(read(Buffer.from([...many, 0])).shared).toHaveLength(60_000);
    expect(() => read(Buffer.from([...many, ...many]))).toThrow('claims more than');
  });

  it('refuses endless nesting', () => {
    const read = viewReader(typed({ next: ['null', 'Event'] }));
    expect(read(Buffer.from([2, 0]))).toEqual({ next: { next: null } });
    expect(() => read(Buffer.alloc(100_000, 2))).toThrow('levels deep');
  });
});
