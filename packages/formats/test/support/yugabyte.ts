import { toJsonText } from '@tailrace/core';
import fc from 'fast-check';

// Writes what YugabyteDB's documentation says its gRPC connector writes. It shares no code with the format.

const iso = (millis) => new Date(millis).toISOString().replace(/\.?0*Z$/, '');
const same = (value) => value;
const named = (type, name) => ({ type, name: `io.debezium.${name}` });
const days = fc.integer({ min: -700_000, max: 2_900_000 });

/** For each column: its Connect schema, its declaration, its values, and how one is carried. */
const COLUMNS = {
  id: [{ type: 'int32' }, 'int32', fc.integer({ min: 1, max: 6 }), same],
  name: [{ type: 'string' }, 'text', fc.stringMatching(/^[a-zé😀"\\]{0,6}$/u), same],
  value: [{ type: 'int64' }, 'int64', fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }), same],
  set: [{ type: 'boolean' }, 'boolean', fc.boolean(), same],
  rank: [{ type: 'int16' }, 'int16', fc.integer({ min: -32_768, max: 32_767 }), same],
  score: [{ type: 'double' }, 'float64', fc.double({ noNaN: true, min: 1e-300, max: 1e300 }), same],
  balance: [{ type: 'string' }, 'decimal', fc.bigInt({ min: 1n }).map((whole) => `${whole}.50`), same],
  price: [
    { type: 'double' },
    { kind: 'decimal', precision: 12, scale: 2 },
    fc.integer().map((cents) => (cents / 100).toFixed(2)),
    Number,
  ],
  photo: [{ type: 'string' }, 'bytes', fc.uint8Array(), (bytes) => `\\x${Buffer.from(bytes).toString('hex')}`],
  flags: [{ type: 'string' }, 'other', fc.stringMatching(/^[01]{5}$/), same],
  born: [
    named('int32', 'time.Date'),
    'date',
    days.map((day) => iso(day * 86_400_000).slice(0, 10)),
    (text) => Date.parse(text) / 86_400_000,
  ],
  wakes: [
    named('int32', 'time.Time'),
    { kind: 'time', unit: 'ms' },
    fc.nat(86_399_999).map((millis) => iso(millis).slice(11)),
    (text) => Date.parse(`1970-01-01T${text}Z`),
  ],
  seen: [
    named('int64', 'time.Timestamp'),
    { kind: 'timestamp', unit: 'ms' },
    fc.tuple(days, fc.nat(86_399_999)).map(([day, millis]) => iso(day * 86_400_000 + millis)),
    (text) => Date.parse(`${text}Z`),
  ],
  paid: [named('string', 'time.ZonedTimestamp'), 'timestamptz', fc.nat().map((s) => `${iso(s * 1001)}Z`), same],
  token: [named('string', 'data.Uuid'), 'uuid', fc.uuid(), same],
  doc: [named('string', 'data.Json'), 'json', fc.constantFrom('null', '{"value": 1, "set": true}'), same],
  tags: [
    { type: 'array', items: { type: 'int32', optional: true } },
    { kind: 'array', element: 'int32' },
    fc.array(fc.option(fc.integer())),
    same,
  ],
};

const mapValues = (object, map) =>
  Object.fromEntries(Object.entries(object).map(([name, it]) => [name, map(it, name)]));

export const MODES = [
  'CHANGE',
  'MODIFIED_COLUMNS_OLD_AND_NEW_IMAGES',
  'FULL_ROW_NEW_IMAGE',
  'ALL',
  'DEFAULT',
  'NOTHING',
];
export const DECLARED = mapValues(COLUMNS, ([, declared]) => declared);
/** The columns whose type the connector's schema does not give. */
export const BEYOND_SCHEMA = { balance: DECLARED.balance, price: DECLARED.price, photo: DECLARED.photo };

const VALUES = mapValues(COLUMNS, ([, , values], name) => (name === 'id' ? values : fc.option(values)));
const rows = fc.record(VALUES, { noNullPrototype: true });
const [sample] = fc.sample(rows, { seed: 1, numRuns: 1 });
export const USER = { ...sample, id: 1, name: 'Ada' };

/** Edits of a table, each with its whole `before` and `after` and the columns that it `changed`, and the final rows. */
export const histories = (length) =>
  fc
    .array(fc.tuple(rows, fc.option(fc.subarray(Object.keys(COLUMNS).slice(1), { minLength: 1 }), { freq: 3 })), {
      minLength: length,
      maxLength: length,
    })
    .map((steps) => {
      const table = new Map();
      const edits = steps.map(([row, changed]) => {
        const before = table.get(row.id) ?? null;
        const after = !before
          ? row
          : changed && mapValues(row, (it, name) => (changed.includes(name) ? it : before[name]));
        if (after) table.set(row.id, after);
        else table.delete(row.id);
        return { before, after, changed };
      });
      return { edits, rows: [...table.values()].sort((a, b) => a.id - b.id) };
    });

/** What each mode sends as an update's old row, its new row, and a delete's old row. */
const IMAGES = {
  CHANGE: [null, 'changed', 'key'],
  MODIFIED_COLUMNS_OLD_AND_NEW_IMAGES: ['changed', 'changed', 'key'],
  CHANGE_OLD_NEW: ['changed', 'changed', 'key'],
  FULL_ROW_NEW_IMAGE: [null, 'whole', 'whole'],
  ALL: ['whole', 'whole', 'whole'],
  DEFAULT: [null, 'whole', 'key'],
  NOTHING: [null, 'whole', null],
};

const cellNode = (field) => ({
  type: 'struct',
  fields: [
    { ...COLUMNS[field][0], optional: field !== 'id', field: 'value' },
    { type: 'boolean', optional: false, field: 'set' },
  ],
  optional: field !== 'id',
  name: field,
  field,
});
const ROW = {
  type: 'struct',
  fields: Object.keys(COLUMNS).map(cellNode),
  optional: true,
  name: 'yb.public.users.Value',
};
const ENVELOPE = { type: 'struct', fields: ['before', 'after'].map((field) => ({ ...ROW, field })) };
const KEY = { type: 'struct', fields: [cellNode('id')], name: 'yb.public.users.Key' };

/** The messages of a topic. With `omits`, a column that was not sent is left out, and not null. */
export function messagesOf(mode, edits, { schemas = false, omits = false } = {}) {
  const bytes = (schema, payload) => Buffer.from(toJsonText(schemas ? { schema, payload } : payload));
  const [updateBefore, updateAfter, deleteBefore] = IMAGES[mode];
  return edits.flatMap(({ before, after, changed = ['name'] }, index) => {
    const cell = (it, name) => ({ value: it === null ? null : COLUMNS[name][3](it), set: true });
    function image(row, extent) {
      const isSent = (name) => extent === 'whole' || name === 'id' || (extent === 'changed' && changed.includes(name));
      return extent && mapValues(row, (it, name) => (isSent(name) ? cell(it, name) : omits ? undefined : null));
    }
    const op = !before ? 'c' : after ? 'u' : 'd';
    const payload = {
      before: before && image(before, after ? updateBefore : deleteBefore),
      after: after && image(after, before ? updateAfter : 'whole'),
      source: {
        connector: 'yugabytedb',
        ts_ms: -8_898_156_066_356,
        schema: 'public',
        table: 'users',
        txId: '',
        lsn: `1:${index}::0:0`,
      },
      op,
    };
    const key = bytes(KEY, { id: cell((after ?? before).id, 'id') });
    return [{ key, value: bytes(ENVELOPE, payload) }, ...(after ? [] : [{ key, value: null }])];
  });
}
