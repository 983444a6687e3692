import { canalJson, maxwellJson } from '@tailrace/formats';
import { describe, expect, it } from 'vitest';
import { errorOf, feed, kindsOf } from './support/messages.ts';

const canal = (type, data, more = {}) => ({
  database: 'shop',
  table: 'users',
  type,
  isDdl: false,
  es: 1000,
  pkNames: ['id'],
  mysqlType: { id: 'int(11)', name: 'varchar(9)' },
  data,
  ...more,
});

describe('canalJson', () => {
  const readOne = (type, value, options = {}, more = {}) =>
    feed(canalJson(options))(
      canal('INSERT', [{ id: '1', value }], { mysqlType: { id: 'int', value: type }, ...more }),
    )[0];

  it('gives each row of a message its own id, and versions in their order', () => {
    const send = feed(canalJson());
    const rows = Array.from({ length: 12 }, (_, id) => ({ id: `${id}`, name: null }));
    const changes = [...send(canal('INIT', rows)), ...send(canal('DELETE', null, { old: rows }))];
    const versions = changes.map(({ version }) => version);
    expect([versions.toSorted(), new Set(changes.map(({ id }) => id)).size]).toEqual([versions, 24]);
    expect([changes[0].op, changes[23].op, changes[23].schema === changes[0].schema]).toEqual([
      'snapshot',
      'delete',
      true,
    ]);
  });

  it('rebuilds old rows, tells NULL from unchanged, and sees a key change', () => {
    const data = [
      { id: '1', name: 'a' },
      { id: '2', name: 'b' },
    ];
    const [named, moved] = feed(canalJson())(
      canal('UPDATE', data, { old: [{ name: null }, { id: '7' }], gtid: 'u:1' }),
    );
    expect([named.before, named.oldKey, named.transaction, named.committedAt]).toEqual([
      { id: 1, name: null },
      undefined,
      'u:1',
      '1970-01-01T00:00:01Z',
    ]);
    expect(moved).toMatchObject({ key: { id: 2 }, oldKey: { id: 7 }, before: { id: 7, name: 'b' } });
  });

  it('gives a truncate, and nothing for other statements', () => {
    const send = feed(canalJson());
    const statement = (type) => canal(type, null, { isDdl: true, mysqlType: null, pkNames: null });
    const [{ schema }] = send(canal('INSERT', [{ id: '1', name: 'a' }]));
    expect(['ALTER', 'TRUNCATE', 'CINDEX'].flatMap((type) => send(statement(type)))).toMatchObject([
      { op: 'truncate', table: 'shop.users', schema },
    ]);
  });

  it('needs to be told what to do with a truncate that other partitions may overtake', async () => {
    const truncate = (options) => feed(canalJson(options), 'shop', true)(canal('TRUNCATE', null, { isDdl: true }));
    expect(await errorOf(truncate)).toMatchObject({ kind: 'config', remedy: expect.stringContaining('truncates:') });
    expect([truncate({ truncates: 'apply' }), truncate({ truncates: 'ignore' })]).toMatchObject([
      [{ op: 'truncate' }],
      [],
    ]);
  });

  it.each([
    ['bigint(20) UNSIGNED', '18446744073709551615', 'decimal', '18446744073709551615'],
    ['int unsigned', '4294967295', 'int64', 4_294_967_295n],
    ['smallint(5) zerofill', '00042', 'int32', 42],
    ['tinyint(1)', '2', 'int16', 2],
    ['decimal(10, 4)', '1E-4', 'decimal', '0.0001'],
    ['float(30)', '0.1234567890123', 'float64', 0.1234567890123],
    ['bit(1)', '1', 'boolean', true],
    ['bit(64)', '-1', 'other', '1'.repeat(64)],
    ["enum('2','it''s','unsigned, 1)')", '2', 'enum', "it's"],
    ["enum('a')", '0', 'enum', ''],
    ["set('a','b','c')", '5', 'text', 'a,c'],
    ['blob', '\u0000ÿ', 'bytes', Uint8Array.of(0, 255)],
    ['datetime(3)', '2024-02-29 13:00:00.100', 'timestamp', '2024-02-29T13:00:00.1'],
    ['timestamp', '2024-02-29 13:00:00', 'timestamp', '2024-02-29T13:00:00'],
  ])('reads %s', (type, value, kind, expected) => {
    const change = readOne(type, value);
    expect([kindsOf(change).value, change.after.value]).toStrictEqual([kind, expected]);
  });

  it('takes an enum that is sent as text for its label, even a number', () => {
    expect(readOne("enum('2','1')", '1', {}, { sqlType: { value: 12 } }).after.value).toBe('1');
  });

  it('turns a TIMESTAMP into an instant once the zone is known, unless that is ambiguous', async () => {
    const instant = (timeZone, text) => readOne('timestamp', text, { timeZone }).after.value;
    expect(instant('+08:00', '2024-02-29 03:00:00')).toBe('2024-02-28T19:00:00Z');
    expect(instant('utc', '2024-02-29 03:00:00')).toBe('2024-02-29T03:00:00Z');
    expect(instant('America/New_York', '2024-11-03 00:59:59')).toBe('2024-11-03T04:59:59Z');
    expect(instant('America/New_York', '2024-11-03 02:00:00')).toBe('2024-11-03T07:00:00Z');
    expect((await errorOf(() => instant('America/New_York', '2024-11-03 01:30:00'))).message).toContain(
      'show this time twice',
    );
    expect(() => canalJson({ timeZone: 'Mars/Olympus' })).toThrow('timeZone: expected a zone');
  });

  it.each([
    ['date', '0000-00-00', "zeroDates: 'null'", { zeroDates: 'null' }, null],
    [
      'time',
      '-838:59:59',
      "as 'interval'",
      { tables: { 'shop.users': { columns: { value: 'interval' } } } },
      'PT-838H-59M-59S',
    ],
    ['enum', '2', 'labels', { tables: { '*': { columns: { value: { kind: 'enum', labels: ['a', 'b'] } } } } }, 'b'],
    ['vector(3)', 'x', 'Declare it', { tables: { '*': { columns: { value: 'bytes' } } } }, Uint8Array.of(120)],
  ])('refuses the %s %s, with a remedy that works', async (type, value, remedy, options, expected) => {
    expect((await errorOf(() => readOne(type, value))).remedy).toContain(remedy);
    expect(readOne(type, value, options).after.value).toEqual(expected);
  });

  it.each([
    [canal('MERGE', []), 'its type "MERGE" is unknown'],
    [canal('UPDATE', [{ id: '1', name: 'a' }], { old: [] }), 'one entry for each row'],
    [canal('INSERT', [{ id: '1' }]), 'lacks column "name"'],
    [canal('INSERT', [{ id: '1', name: 'a', age: '3' }]), 'a column "age" that the table lacks'],
    [canal('INSERT', [{ id: '1e999999999' }], { mysqlType: { id: 'decimal' } }), 'within ±16383'],
    [canal('INSERT', null, { sql: 'insert into users select 1' }), 'binlog_format'],
  ])('refuses a malformed message (%#)', async (message, problem) => {
    expect(await errorOf(() => feed(canalJson())(message))).toMatchObject({
      kind: 'record',
      message: expect.stringContaining(problem),
    });
  });
});

describe('maxwellJson', () => {
  const maxwell = (type, data, more = {}) => ({ database: 'shop', table: 'users', type, ts: 1, xid: 9, data, ...more });
  const KEY = { database: 'shop', table: 'users', 'pk.userid': 1 };

  it('reads declared types exactly', () => {
    const columns = {
      userId: 'int64',
      price: { kind: 'decimal', precision: 30, scale: 2 },
      doc: 'json',
      data: 'bytes',
      tags: 'text',
      at: 'timestamptz',
      on: 'boolean',
    };
    const data =
      '{"userId":9007199254740993,"price":12345678901234567890.1,"doc":{"n":1.0},"data":"AP8=","tags":["a","b"],"at":"2024-02-29 13:00:00.500000","on":1}';
    const [change] = feed(maxwellJson({ tables: { 'shop.users': { columns } } }))(
      JSON.stringify(maxwell('insert', 'DATA')).replace('"DATA"', data),
      KEY,
    );
    expect(change).toMatchObject({
      key: { userId: 9_007_199_254_740_993n },
      transaction: '9',
      committedAt: '1970-01-01T00:00:01Z',
    });
    expect(change.after).toStrictEqual({
      userId: 9_007_199_254_740_993n,
      price: '12345678901234567890.10',
      doc: '{"n":1.0}',
      data: Uint8Array.of(0, 255),
      tags: 'a,b',
      at: '2024-02-29T13:00:00.5Z',
      on: true,
    });
  });

  it('sees a key change, a table without a key, and a new column', () => {
    const send = feed(maxwellJson({ inferTypes: true }));
    const [moved] = send(maxwell('update', { userId: 1, name: 'a' }, { old: { userId: 2 } }), KEY);
    expect(moved).toMatchObject({ key: { userId: '1' }, oldKey: { userId: '2' }, before: { userId: '2', name: 'a' } });
    expect(send(maxwell('table-alter', undefined))).toEqual([]);
    expect(kindsOf(send(maxwell('insert', { userId: 1, name: 'a', on: true }), KEY)[0])).toEqual({
      userId: 'decimal',
      name: 'text',
      on: 'boolean',
    });
    expect(send(maxwell('delete', { userId: 1 }), { _uuid: 'x' })).toMatchObject([
      { key: null, before: { userId: '1' } },
    ]);
  });

  it('keeps the columns that a minimal image leaves out in the schema, and absent from the row', async () => {
    const columns = { userId: 'int32', name: 'text', age: 'int32' };
    const send = feed(maxwellJson({ inferTypes: true, tables: { 'shop.users': { columns, fullImages: false } } }));
    const [update] = send(maxwell('update', { userId: 1, age: 3 }), KEY);
    const [deletion] = send(maxwell('delete', { userId: 1 }), KEY);
    expect([kindsOf(update), update.after]).toStrictEqual([columns, { userId: 1, age: 3 }]);
    expect(deletion.schema).toBe(update.schema);
    expect((await errorOf(() => send(maxwell('insert', { userId: 1, age: 3 }), KEY))).message).toContain(
      'lacks column',
    );
    expect((await errorOf(() => send(maxwell('update', { userId: 1, on: 1 }), KEY))).message).toContain(
      'all its columns must be declared',
    );
  });

  it('asks for the key and the types rather than guess', async () => {
    const send = feed(maxwellJson());
    const errors = [
      await errorOf(() => send(maxwell('insert', { userId: 1 }))),
      await errorOf(() => send(maxwell('insert', { userId: 1 }), KEY)),
    ];
    expect(errors).toMatchObject([
      { kind: 'config', problem: expect.stringContaining('the key of "shop.users" is not known') },
      { kind: 'config', problem: expect.stringContaining('do not give the type of "userId"') },
    ]);
  });
});
