import { debeziumJson } from '@tailrace/formats';
import { describe, expect, it } from 'vitest';
import { envelope, errorOf, feed, kindsOf, typesOf, withSchema } from './support/messages.ts';

const UNSENT = '__debezium_unavailable_value';
const USER = { id: { type: 'int32' }, name: { type: 'string', optional: false }, bio: { type: 'string' } };
const ada = { id: 1, name: 'Ada', bio: 'long' };
const typed = (...parts) => withSchema(USER, envelope(...parts));
const keySchema = { type: 'struct', name: 'shop.public.users.Key', fields: [{ type: 'int32', field: 'id' }] };
const KEY = { schema: keySchema, payload: { id: 1 } };
const users = (table, more = {}) => feed(debeziumJson({ tables: { 'public.users': table }, ...more }));

describe("reading Debezium's envelopes", () => {
  it('gives a whole change, with the id and version of its message', () => {
    expect(feed(debeziumJson())(typed('c', null, ada, { ts_us: 1_000_250 }), KEY)).toStrictEqual([
      {
        op: 'insert',
        id: 'shop.public.users/0/00000000',
        version: '00000000',
        table: 'public.users',
        key: { id: 1 },
        before: null,
        after: ada,
        schema: {
          columns: [
            { name: 'id', type: { kind: 'int32' }, nullable: false },
            { name: 'name', type: { kind: 'text' }, nullable: false },
            { name: 'bio', type: { kind: 'text' }, nullable: true },
          ],
          key: ['id'],
          fullImages: false,
          fullImagesSetting: expect.stringMatching(/REPLICA IDENTITY FULL.*fullImages: true/),
        },
        transaction: '7',
        committedAt: '1970-01-01T00:00:01.00025Z',
      },
    ]);
  });

  it('shares one schema object until the table changes, however the JSON is laid out', () => {
    const send = feed(debeziumJson());
    const { schema, payload } = typed('c', null, ada);
    const wider = withSchema({ ...USER, age: { type: 'int16' } }, envelope('c', null, { ...ada, age: 3 }));
    const same = [
      { schema, payload },
      { schema, payload },
      `\ufeff${JSON.stringify({ payload, schema }, null, 2)}\r\n`,
      typed('t', null, null),
    ];
    const schemas = [...same, wider].map((message) => send(message, KEY)[0].schema);
    expect(schemas.map((other) => other === schemas[0])).toEqual([true, true, true, true, false]);
  });

  it('leaves out unchanged large values, and the filler in a partial old row', () => {
    const send = feed(debeziumJson());
    expect(send(typed('u', null, { ...ada, bio: UNSENT }), KEY)[0].after).toStrictEqual({ id: 1, name: 'Ada' });
    expect(send(typed('d', { id: 1, name: '', bio: null }, null), KEY)[0].before).toStrictEqual({ id: 1 });
    expect(send(typed('r', null, { ...ada, bio: UNSENT }), KEY)[0].after.bio).toBe(UNSENT);
    expect(
      users({}, { placeholder: 'hex:3f3f' })(typed('u', null, { ...ada, bio: '??' }), KEY)[0].after,
    ).not.toHaveProperty('bio');
  });

  it('keeps whole old rows where the table has them, and completes an update from them', async () => {
    const send = users({ fullImages: true });
    const [update] = send(typed('u', ada, { id: 1, name: 'Eve', bio: UNSENT }), KEY);
    expect([update.before, update.after, update.schema.fullImages]).toEqual([ada, { ...ada, name: 'Eve' }, true]);
    expect((await errorOf(() => send(typed('u', null, ada), KEY))).message).toContain('no before image');
  });

  it('gives an update its old key, and refuses a new row that lacks a value', async () => {
    const send = feed(debeziumJson());
    expect(send(typed('u', { ...ada, id: 2 }, ada), KEY)).toMatchObject([{ key: { id: 1 }, oldKey: { id: 2 } }]);
    expect(send(typed('u', ada, ada), KEY)[0]).not.toHaveProperty('oldKey');
    expect(await errorOf(() => send(typed('c', null, { ...ada, bio: UNSENT }), KEY))).toMatchObject({
      kind: 'record',
      message: expect.stringMatching(/column "bio".*change of key.*REPLICA IDENTITY FULL/),
    });
  });

  it('passes over messages about no row, and no others', async () => {
    const send = feed(debeziumJson());
    const others = [
      { ts_ms: 1 },
      { status: 'END', id: '7:1', event_count: 1 },
      { source: {}, ddl: 'alter table' },
      { op: 'm' },
    ];
    expect(others.flatMap((message) => send(message))).toEqual([]);
    for (const row of [ada, { status: 'END' }, [], 7]) {
      expect((await errorOf(() => send(row))).message).toContain('not a Debezium envelope');
    }
  });

  it('keeps columns named like members of every object as data', () => {
    const row = '{"id":1,"__proto__":{"admin":true},"constructor":"x"}';
    const [{ after }] = users(
      { key: 'id' },
      { inferTypes: true },
    )(JSON.stringify(envelope('c', null, 'ROW')).replace('"ROW"', row));
    expect([Object.entries(after), after.admin]).toEqual([
      [
        ['id', '1'],
        ['__proto__', '{"admin":true}'],
        ['constructor', 'x'],
      ],
      undefined,
    ]);
  });
});

describe('what a Debezium message does not say', () => {
  it.each([null, 'public.users/1', '7'])('asks for the key when the message has the key %s', async (key) => {
    expect(await errorOf(() => feed(debeziumJson())(typed('c', null, ada), key))).toMatchObject({
      kind: 'config',
      remedy: `Give the format tables: { "public.users": { key: ['id'] } }, or key: [] for a table without a key.`,
    });
    expect(users({ key: 'id' })(typed('c', null, ada), key)[0].key).toEqual({ id: 1 });
    expect(users({ key: [] })(typed('d', ada, null), key)).toMatchObject([{ key: null, before: ada }]);
  });

  it('asks for every missing type at once', async () => {
    expect(await errorOf(() => users({ columns: { id: 'int32' } })(envelope('c', null, ada), { id: 1 }))).toMatchObject(
      {
        kind: 'config',
        problem: 'the messages of "public.users" do not give the type of "name", "bio"',
      },
    );
  });

  it.each([
    ['timestamp', 1_000_000, {}, 'unknown unit'],
    [{ kind: 'decimal', scale: 2 }, '1234', {}, 'digits or base64'],
    ['decimal', '1234', { decimalMode: 'precise' }, 'scale is not known'],
  ])('does not guess how %j is carried by %j', async (type, value, more, problem) => {
    const send = users({ columns: { id: 'int32', value: type } }, more);
    expect(await errorOf(() => send(envelope('c', null, { id: 1, value }), { id: 1 }))).toMatchObject({
      kind: 'config',
      message: expect.stringMatching(`column "value" of "public.users": .*${problem}`),
    });
  });

  it('infers types on request, and keeps one through a NULL', () => {
    const send = users({ columns: { id: 'int32' } }, { inferTypes: true });
    const text = (n, s) => JSON.stringify(envelope('c', null, { id: 1, n: 'N', s })).replace('"N"', n);
    const changes = [text('1', null), text('12345678901234567890.10', 'x'), text('1e3', null)].flatMap((message) =>
      send(message, { id: 1 }),
    );
    expect(changes.map(({ after }) => after.n)).toEqual(['1', '12345678901234567890.10', '1000']);
    expect(changes.map((change) => kindsOf(change).s)).toEqual(['unknown', 'text', 'text']);
    expect(changes[2].schema).toBe(changes[1].schema);
  });
});

describe("Debezium's tombstones", () => {
  it('mean nothing after their delete', () => {
    const send = feed(debeziumJson());
    for (const tombstone of [null, '', 'null', { schema: null, payload: null }]) {
      expect(send(typed('d', ada, null), KEY)).toHaveLength(1);
      expect(send(tombstone, KEY)).toEqual([]);
    }
  });

  it('delete the row when compaction has removed the delete', () => {
    const send = feed(debeziumJson({ tables: { 'public.users': {} } }), 'routed');
    const [{ schema }] = [typed('d', ada, null), typed('c', null, ada)].flatMap((message) => send(message, { id: 1 }));
    const [change] = send(null, { id: 1 });
    expect(change).toMatchObject({
      op: 'delete',
      table: 'public.users',
      key: { id: 1 },
      before: { id: 1 },
      version: '00000002',
    });
    expect(change.schema).toBe(schema);
    expect(users({}, { tombstones: 'ignore' })(null, KEY)).toEqual([]);
  });

  it('never delete from the one table that a shared topic has shown so far', async () => {
    const send = feed(debeziumJson(), 'shop.all.changes');
    send(typed('c', null, ada), KEY);
    const keyOf = (name) => ({ ...KEY, schema: { ...keySchema, name } });
    const routed = { ...keyOf('shop.all.changes.Key'), payload: { id: 1, __dbz__physicalTableIdentifier: 'shop.b.c' } };
    const keys = [keyOf('shop.public.orders.Key'), keyOf('tailrace.revenue.Key'), routed];
    expect(keys.flatMap((key) => send(null, key))).toMatchObject(
      ['public.orders', 'revenue', 'b.c'].map((table) => ({ table, key: { id: 1 } })),
    );
    expect((await errorOf(() => send(null, { id: 1 }))).kind).toBe('config');
  });

  it('find their table after a restart, or say that they cannot', async () => {
    const tableOf = (topic, key, options = {}) => feed(debeziumJson(options), topic)(null, key)[0].table;
    const tables = { 'public.a': { columns: { id: 'int32' } }, 'public.users': { columns: { id: 'int32' } } };
    expect(tableOf('routed', KEY)).toBe('public.users');
    expect(tableOf('shop.public.users', { id: 1 }, { tables })).toBe('public.users');
    expect(
      tableOf('shop.public.old-users', { ...KEY, schema: { ...keySchema, name: 'shop.public.old_users.Key' } }),
    ).toBe('public.old-users');
    expect((await errorOf(() => tableOf('routed', { id: 1 }, { tables }))).kind).toBe('config');
  });
});

describe("Debezium's types", () => {
  const named = (type, name, parameters = undefined) => ({ type, name: `io.debezium.${name}`, parameters });
  const decimal = (scale) => ({ type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale } });
  const readOne = (node, value) =>
    feed(debeziumJson())(withSchema({ id: USER.id, value: node }, envelope('c', null, { id: 1, value })), KEY)[0];

  it.each([
    [named('int64', 'time.NanoTimestamp'), 1_709_211_600_000_000_001n, 'timestamp', '2024-02-29T13:00:00.000000001'],
    [named('int64', 'time.NanoTime'), 86_400_000_000_000n, 'time', '24:00:00'],
    [named('int64', 'time.Timestamp'), 9_223_372_036_825_200_000n, 'timestamp', 'infinity'],
    [named('string', 'time.IsoDate'), '2024-02-29Z', 'date', '2024-02-29'],
    [named('string', 'time.IsoTime'), '13:00:00.250Z', 'time', '13:00:00.25'],
    [named('string', 'time.IsoTimestamp'), '2024-02-29T13:00Z', 'timestamp', '2024-02-29T13:00:00'],
    [
      named('string', 'time.ZonedTimestamp'),
      '+12345-01-01T01:00:00.50+02:00',
      'timestamptz',
      '+012344-12-31T23:00:00.5Z',
    ],
    [named('int64', 'time.MicroDuration'), -90_000_500_000, 'interval', 'PT-25H-0.5S'],
    [{ type: 'int32', name: 'org.apache.kafka.connect.data.Date' }, -719_893, 'date', '-000001-01-01'],
    [decimal('-2'), 'ew==', 'decimal', '12300'],
    [{ type: 'float' }, 3.140000104904175, 'float32', 3.14],
    [named('bytes', 'data.Bits', { length: '2147483647' }), 'BQ==', 'other', '101'],
    [named('struct', 'data.geometry.Geometry'), { wkb: 'AQEAAAD/', srid: 4326 }, 'other', '0101000020E6100000FF'],
    [named('int64', 'time.NotYetInvented'), 5, 'int64', 5n],
    [{ type: 'map' }, { a: 2n ** 70n }, 'json', '{"a":1180591620717411303424}'],
  ])('reads %j', (node, value, kind, expected) => {
    const change = readOne(node, value);
    expect([kindsOf(change).value, change.after.value]).toEqual([kind, expected]);
  });

  it("reads an enum's labels, commas included", () => {
    expect(typesOf(readOne(named('string', 'data.Enum', { allowed: 'a\\,b,c' }), 'c')).value).toEqual({
      kind: 'enum',
      labels: ['a,b', 'c'],
    });
  });

  it('reads decimals that were sent as text, once declared', () => {
    const send = users({ columns: { bio: 'decimal' } }, { decimalMode: 'string' });
    expect(
      ['1.50', 'NEGATIVE_INFINITY'].map((bio) => send(typed('c', null, { ...ada, bio }), KEY)[0].after.bio),
    ).toEqual(['1.50', '-Infinity']);
  });

  it.each([
    [decimal('2000000000'), 'AQ==', 'within ±16383'],
    [decimal('2'), 'not base64!', 'not base64'],
    [decimal('2'), 1.234, 'more than 2 decimal places'],
    [decimal('2'), btoa('x'.repeat(70_000)), 'more than 150000 digits'],
    [named('struct', 'data.VariableScaleDecimal'), { scale: -(2 ** 31), value: 'AQ==' }, 'within ±16383'],
    [{ type: 'int16' }, 40_000, 'does not fit 16 bits'],
    [{ type: 'int64' }, 1.5, 'not an integer'],
    [named('int64', 'time.MicroTime'), -1, "Declare the column as 'interval'"],
  ])('refuses a value that does not fit %j', async (node, value, problem) => {
    expect(await errorOf(() => readOne(node, value))).toMatchObject({
      kind: 'record',
      message: expect.stringMatching(`^column "value" of "public.users": .*${problem}`),
    });
  });
});
