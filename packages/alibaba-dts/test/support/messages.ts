import { alibabaDtsAvro } from '@tailrace/alibaba-dts';

// Avro written byte by byte, so that a mistake in the package's schema cannot cancel itself out.

export function long(number) {
  const bytes = [];
  let rest = BigInt.asUintN(64, (BigInt(number) << 1n) ^ (BigInt(number) >> 63n));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}
const join = (...parts) => Buffer.concat(parts.flat());
const sized = (value) => join(long(Buffer.byteLength(value)), Buffer.from(value));
const blocks = (items) => join(items.length > 0 ? long(items.length) : [], items, long(0));
const optional = (value, write) => (value === null || value === undefined ? long(0) : join(long(1), write(value)));
const list = (value) => (Array.isArray(value) ? join(long(2), blocks(value)) : optional(value, sized));
const parts = (values) => Array.from({ length: 7 }, (_, at) => optional(values[at], long));

export const NULL = long(0);
export const integer = (value) => join(long(1), long(8), sized(`${value}`));
export const character = (value, charset = 'utf8mb4') => join(long(2), sized(charset), sized(value));
export const decimal = (value) => join(long(3), sized(value), long(10), long(2));
export const float = (value) => join(long(4), Buffer.from(Float64Array.of(value).buffer), long(0), long(0));
export const timestamp = (seconds, micros = 0) => join(long(5), long(seconds), long(micros));
export const dateTime = (...values) => join(long(6), parts(values));
export const clock = (...values) => dateTime(null, null, null, ...values);
export const zoned = (zone, ...values) => join(long(7), parts(values), sized(zone));
export const binaryGeometry = (value) => join(long(8), sized('POINT'), sized(value));
export const textGeometry = (value) => join(long(9), sized('POINT'), sized(value));
export const binaryObject = (type, value) => join(long(10), sized(type), sized(value));
export const textObject = (type, value) => join(long(11), sized(type), sized(value));
export const EMPTY_NULL = join(long(12), long(0));
export const NONE = join(long(12), long(1));

export const OP = { INSERT: 0, UPDATE: 1, DELETE: 2, DDL: 3, BEGIN: 4, COMMIT: 5, ROLLBACK: 6, HEARTBEAT: 8, INIT: 16 };
export const SOURCE = { MySQL: 0, Oracle: 1, SQLServer: 2, PostgreSQL: 3 };
export const SECOND = 1_700_000_000;
export const BY_ID = { pk_uk_info: '{"PRIMARY":["id"]}' };

/** `fields` are type numbers by name, or pairs. `born: null` gives the older schema. */
export function message(record) {
  const {
    op,
    id = 1,
    second = SECOND,
    position = '4@1',
    txid = '0',
    source = 0,
    name,
    tags = {},
    born = second,
  } = record;
  const fields = record.fields && (Array.isArray(record.fields) ? record.fields : Object.entries(record.fields));
  return join(
    [long(0), long(id), long(second), sized(position), sized(record.safePosition ?? position), sized(txid)],
    [long(source), sized('8.0.28'), long(op), optional(name, sized), long(0)],
    blocks(Object.entries(tags).map(([tag, value]) => join(sized(tag), sized(value)))),
    list(fields?.map(([column, type]) => join(sized(column), long(type)))),
    [list(record.before), list(record.after), ...(born === null ? [] : [long(born)])],
  );
}

const USERS = { name: 'shop.users', tags: BY_ID, fields: { id: 8, city: 253 } };
export const user = (id, city) => [integer(id), city === null ? NULL : character(city)];
export const insert = (after, more) => ({ ...USERS, op: OP.INSERT, after, ...more });
export const update = (before, after, more) => ({ ...USERS, op: OP.UPDATE, before, after, ...more });
export const remove = (before, more) => ({ ...USERS, op: OP.DELETE, before, ...more });
export const ddl = (after, more) => ({ op: OP.DDL, name: 'shop', after, ...more });
export const begin = (GTID) => ({ op: OP.BEGIN, tags: { GTID } });
export const COMMIT = { op: OP.COMMIT };
export const HEARTBEAT = { op: OP.HEARTBEAT };

/** A function from a record, or its bytes, to its changes. */
export function decoding(options) {
  const decoder = alibabaDtsAvro(options);
  let offset = 0;
  return (record) =>
    decoder.read({ value: Buffer.isBuffer(record) ? record : message(record), offset: offset++ }).changes;
}

export function errorOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('It should have failed');
}
