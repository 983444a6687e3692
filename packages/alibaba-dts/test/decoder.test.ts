import { alibabaDtsAvro } from '@tailrace/alibaba-dts';
import { TailraceError } from '@tailrace/core';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  BY_ID,
  begin,
  COMMIT,
  character,
  dateTime,
  ddl,
  decoding,
  EMPTY_NULL,
  errorOf,
  HEARTBEAT,
  insert,
  integer,
  long,
  message,
  NONE,
  NULL,
  OP,
  remove,
  SOURCE,
  update,
  user,
} from './support/messages.ts';

const one = (record, options) => decoding(options)(record)[0];
const failure = (record, options) => errorOf(() => decoding(options)(record));
const OSLO = user(1, 'Oslo');
const kindsOf = ({ schema }) => schema.columns.map(({ type }) => type.kind);

describe('a row', () => {
  it('becomes a change with ids and versions from the offset', () => {
    const decoder = alibabaDtsAvro();
    const value = message(update(OSLO, user(1, null), { txid: '77' }));
    const [nine, ten] = ['9', 10n].map((offset) => decoder.read({ value, offset }).changes[0]);
    expect(nine).toMatchObject({ op: 'update', id: '9', table: 'shop.users', key: { id: 1n }, transaction: '77' });
    expect([nine.before, nine.after, nine.oldKey]).toEqual([
      { id: 1n, city: 'Oslo' },
      { id: 1n, city: null },
      undefined,
    ]);
    expect(nine.version < ten.version).toBe(true);
    expect(decoder.decode(value, { id: 'a', version: 'b' })).toEqual([{ ...nine, id: 'a', version: 'b' }]);
  });

  it('carries its old key when that changes', () => {
    expect(one(update(OSLO, user(2, 'Oslo')))).toMatchObject({ key: { id: 2n }, oldKey: { id: 1n } });
  });

  it('lacks a column that was not sent, and then promises no whole rows', () => {
    const decode = decoding();
    expect(decode(update(OSLO, OSLO))[0].schema.fullImages).toBe(true);
    const [change] = decode(update([integer(1), NONE], [NONE, NULL]));
    expect([change.before, change.after]).toStrictEqual([{ id: 1n }, { city: null, id: 1n }]);
    expect(change.schema).toMatchObject({ fullImages: false, fullImagesSetting: 'set binlog_row_image to FULL' });
    expect(decode(remove([integer(1), NONE]))[0].before).toStrictEqual({ id: 1n });
    expect(one(update([], OSLO))).toMatchObject({ before: null, schema: { fullImages: false } });
  });

  it('from another database has no NULL in its old image, unless whole rows are promised', () => {
    const record = remove(user(1, null), { source: SOURCE.PostgreSQL });
    expect(one(record).before).toStrictEqual({ id: 1n });
    expect(one(record, { tables: { '*': { fullImages: true } } }).before).toStrictEqual({ id: 1n, city: null });
    expect(one({ ...record, tags: {} }).before).toStrictEqual({ id: 1n, city: null });
  });

  it('with EmptyObject.NULL waits to be told what that means', () => {
    const record = update(OSLO, [integer(1), EMPTY_NULL]);
    expect(failure(record)).toMatchObject({ kind: 'config', remedy: expect.stringContaining('emptyNull') });
    expect(one(record, { assume: { emptyNull: 'null' } }).after).toStrictEqual({ id: 1n, city: null });
    expect(one(record, { assume: { emptyNull: 'absent' } }).after).toStrictEqual({ id: 1n });
  });

  it('of operation INIT waits likewise', () => {
    const record = insert(OSLO, { op: OP.INIT });
    expect(failure(record)).toMatchObject({ kind: 'config', remedy: expect.stringContaining("init: 'snapshot'") });
    expect(one(record, { assume: { init: 'snapshot' } })).toMatchObject({ op: 'snapshot', after: { city: 'Oslo' } });
  });

  it.each([
    ['{"by_city":["city"],"PRIMARY":["city","id"]}', ['city', 'id']],
    ['{"by_city":["city"]}', []],
    [undefined, []],
  ])('takes its key from the tag %s', (pk_uk_info, key) => {
    const record = insert(OSLO, { tags: pk_uk_info ? { pk_uk_info } : {} });
    expect(one(record).schema.key).toEqual(key);
    expect(one(record, { tables: { 'shop.users': { key: 'city' } } }).key).toEqual({ city: 'Oslo' });
  });

  it('may have a column of any name', () => {
    const fields = [
      ['__proto__', 8],
      ['constructor', 253],
    ];
    expect(Object.entries(one(insert(OSLO, { fields, tags: {} })).after)).toEqual([
      ['__proto__', 1n],
      ['constructor', 'Oslo'],
    ]);
  });
});

describe('a schema', () => {
  it('is one object until the table changes', () => {
    const decode = decoding();
    const schemaOf = (record) => decode(record)[0].schema;
    const first = schemaOf(insert(OSLO));
    expect(schemaOf(remove(user(2, null)))).toBe(first);
    expect(schemaOf(insert(OSLO, { tags: {} })).key).toEqual([]);
    expect(schemaOf(insert(OSLO, { fields: { id: 8, town: 253 } })).columns[1].name).toBe('town');
    expect(schemaOf(insert(OSLO, { fields: { id: 1, city: 253 } })).columns[0].type.kind).toBe('int16');
    expect(schemaOf(insert(OSLO))).toBe(first);
  });

  it('does not guess whether a column that was only NULL holds text or bytes', () => {
    const decode = decoding();
    const rows = [user(1, null), [integer(1), character('a', 'binary')], user(1, null)];
    expect(rows.map((row) => kindsOf(decode(insert(row))[0])[1])).toEqual(['unknown', 'bytes', 'bytes']);
  });

  it('promises whole rows from other sources only where that is declared', () => {
    const record = insert(OSLO, { source: SOURCE.PostgreSQL });
    expect(one(record).schema.fullImages).toBe(false);
    expect(one(record, { tables: { '*': { fullImages: true } } }).schema.fullImages).toBe(true);
  });
});

const SHARD = { name: 'shop_03.users_17', tags: { ...BY_ID, l_db_name: 'shop', l_tb_name: 'users' } };

describe('a name', () => {
  it.each([
    [{ name: 'a\\u002Eb.c\\u002Ed\\u002e' }, '"a.b"."c.d\\u002e"', '"a.b"."c.d\\u002e"'],
    [{ name: 'crm.public.users' }, 'public.users', '"crm.public".users'],
    [SHARD, 'shop.users', 'shop_03.users_17'],
  ])('%j is read', (more, ...tables) => {
    expect(['logical', 'physical'].map((names) => one(insert(OSLO, more), { names }).table)).toEqual(tables);
  });

  it('that two databases share is not merged', () => {
    const decode = decoding();
    decode(insert(OSLO, { name: 'a.dbo.users' }));
    expect(errorOf(() => decode(insert(OSLO, { name: 'b.dbo.users' }))).message).toMatch(/"a" and "b".*'physical'/);
  });

  it('selects tables in any letter case or by pattern, and the rest may hold anything', () => {
    const decode = decoding({ include: [' Shop.USERS ', /logs\.day_\d+/g] });
    const names = ['shop.users', 'logs.day_1', 'logs.day_2', 'logs.day_1_old', 'shop.orders'];
    expect(names.flatMap((name) => decode(insert(OSLO, { name }))).map(({ table }) => table)).toEqual(
      names.slice(0, 3),
    );
    expect(decode(insert([dateTime(0, 0, 0)], { name: 'shop.old', fields: { at: 10 } }))).toEqual([]);
    expect(decode(ddl('truncate orders'))).toEqual([]);
  });
});

const POSTGRES = { source: SOURCE.PostgreSQL, name: 'crm.public' };

describe('DDL', () => {
  it.each([
    ['alter table users add age int', {}, ['ddl shop.users']],
    ['TRUNCATE TABLE `other`.`Users`', {}, ['truncate other.Users']],
    ['truncate `Users`', { tags: { lowerCaseTableNames: 'true' } }, ['truncate shop.users']],
    ['truncate USERS', { name: 'shop.Users' }, ['truncate shop.Users']],
    ['drop table a, b', { name: 'shop.a' }, ['truncate shop.a', 'ddl shop.a', 'truncate shop.b', 'ddl shop.b']],
    ['truncate Users, sales."Orders"', POSTGRES, ['truncate public.users', 'truncate sales.Orders']],
    ['alter table users_17 add age int', SHARD, ['ddl shop.users']],
    ["create user ann identified by 'secret'", {}, []],
  ])('%j', (sql, more, expected) => {
    const changes = decoding()(ddl(sql, more));
    expect(changes.map(({ op, table }) => `${op} ${table}`)).toEqual(expected);
    const versions = changes.map(({ version }) => version);
    expect([...new Set(versions)].sort()).toEqual(versions);
    for (const { op, statement } of changes) expect(statement).toBe(op === 'ddl' ? sql : undefined);
  });

  it.each([
    ['rename table users to old', {}, 'shop.users', 'shop.orders'],
    ['alter table fresh rename to users', {}, 'shop.users', 'shop.orders'],
    ['alter table t exchange partition p with table crm.users', {}, 'crm.users', 'shop.users'],
    ['alter table users add age int default 18', {}, /.*users/, /.*orders/],
    ['alter table users_17 drop partition p0', SHARD, 'shop.users', 'shop.orders'],
    ['drop database Shop', {}, 'shop.users', ['crm.shop', /logs\.day_\d+/]],
    ['drop database shop', {}, /logs\.a|shop\.b/, 'crm.users'],
    ['drop database shop_03', { ...SHARD, name: 'shop_03' }, 'shop.users', undefined],
    ['drop schema sales cascade', POSTGRES, 'sales.orders', 'public.users'],
    ['truncate users cascade', POSTGRES, 'public.orders', undefined],
    ['alter table t rename to u', { ...POSTGRES, name: 'crm' }, 'public.orders', undefined],
  ])('%j stops the run if it may change rows that are read', (sql, more, reached, spared) => {
    const record = ddl(sql, more);
    for (const include of [undefined, reached]) {
      const error = errorOf(() => decoding({ include })(record));
      expect(error).toMatchObject({ kind: 'schema', remedy: expect.stringContaining("onRewrite: 'ignore'") });
    }
    if (spared) expect(decoding({ include: spared })(record)).toEqual([]);
    const ops = decoding({ onRewrite: 'ignore' })(record).map(({ op }) => op);
    expect(ops.includes('truncate')).toBe(sql.startsWith('truncate'));
  });

  it('empties a table from one of several partitions only when told to', () => {
    const origin = { id: '1', version: '1', isPartitioned: true };
    const opsWith = (truncates) =>
      alibabaDtsAvro({ truncates })
        .decode(message(ddl('drop table users')), origin)
        .map(({ op }) => op);
    expect(errorOf(opsWith).message).toContain('no order among the messages of other partitions');
    expect([opsWith('apply'), opsWith('ignore')]).toEqual([['truncate', 'ddl'], ['ddl']]);
  });

  it('never empties a table on a guess, or a whole table for one shard', () => {
    expect(failure(ddl('truncate users', { ...POSTGRES, name: 'crm' })).message).toContain(
      'in which database or schema',
    );
    expect(failure(ddl('truncate users_17', SHARD)).message).toContain('one shard of "shop.users"');
    expect(one(ddl('truncate users_17', SHARD), { names: 'physical' }).table).toBe('shop_03.users_17');
  });
});

describe('a message', () => {
  const read = (value) => alibabaDtsAvro().read({ value, offset: 0 });

  it.each([[null], [Buffer.of()], [Buffer.of(1, 2)]])('%j is a filler', (value) => {
    expect(read(value)).toEqual({ record: null, changes: [] });
  });

  it.each([
    [begin('g:1'), 'BEGIN'],
    [COMMIT, 'COMMIT'],
    [HEARTBEAT, 'HEARTBEAT'],
    [{ op: 15 }, 'NOOP'],
    [{ op: 99, source: 13 }, 'UNKNOWN'],
  ])('%j has a time and no change', (record, operation) => {
    expect(read(message(record))).toMatchObject({ record: { operation, sourceTimestamp: 1.7e9 }, changes: [] });
  });

  it('may have any id, bytes after its end, and lie in a larger buffer', () => {
    const padded = new Uint8Array([9, ...message(insert(OSLO, { id: 2n ** 63n - 1n })), 255, 255]);
    expect(read(padded.subarray(1))).toMatchObject({ record: { id: 2n ** 63n - 1n }, changes: [{ op: 'insert' }] });
  });

  it('gives back each name and tag as it was sent, however many there are', () => {
    const names = ['Ã©', 'é', '', 'x'.repeat(300), ...Array.from({ length: 10_000 }, (_, n) => n.toString(36))];
    const tags = Object.fromEntries(names.map((name, at) => [name, names.at(-at)]));
    const value = message({ ...HEARTBEAT, tags });
    expect([read(value).record.tags, read(value).record.tags]).toEqual([tags, tags]);
  });

  const withoutTags = message({ op: OP.HEARTBEAT, born: null }).subarray(0, -4);

  it('may state the size of its blocks', () => {
    const tags = [-1, 4, 1].map(long).concat(Buffer.from('a'), long(1), Buffer.from('b'), Buffer.alloc(4));
    expect(read(Buffer.concat([withoutTags, ...tags])).record.tags).toEqual({ a: 'b' });
  });

  it.each([
    [Buffer.concat([withoutTags, long(2 ** 40)]), 'ends too early'],
    [Buffer.concat([withoutTags, Buffer.alloc(200, 255), long(0)]), 'ends too early'],
    [insert(OSLO, { name: Buffer.of(97, 46, 255) }), 'not UTF-8'],
    [insert([integer(1), long(13)]), 'is damaged'],
    [message(insert(OSLO)).subarray(0, 60), 'ends too early'],
    [Buffer.from('{"op":"insert"}'), 'its Avro'],
    [insert(OSLO, { second: 1.7e12 }), 'not a time in seconds'],
    [insert(OSLO, { born: 2n ** 60n }), 'is damaged'],
    [insert([integer(1)]), '1 values for 2 columns'],
    [insert([integer(1), NONE]), 'lacks column "city"'],
    [insert('a row'), 'text in place of a row'],
    [insert([]), 'holds no row'],
    [insert(OSLO, { fields: undefined }), 'lists no columns'],
    [insert(OSLO, { name: 'shop' }), 'names no database and table'],
    [insert(OSLO, { name: 'a.b.c.d' }), 'more than three parts'],
    [insert(OSLO, { tags: { pk_uk_info: '["id"]' } }), 'pk_uk_info'],
    [insert(OSLO, { tags: { pk_uk_info: '{"PRIMARY":["no"]}' } }), 'lacks key column "no"'],
    [remove([NONE, NULL]), 'lacks key column "id"'],
    [remove([integer(1), NONE], { tags: {} }), 'the row cannot be found'],
    [insert(OSLO, { op: 11 }), 'what operation FILL means'],
    [ddl(undefined), 'holds no statement'],
    [{ op: OP.ROLLBACK }, 'may not have been committed'],
  ])('that cannot be trusted is refused with its offset (%#)', (record, cause) => {
    const { message: text } = failure(record);
    expect(text).toMatch(/^the message at offset 0: /);
    expect(text).toContain(cause);
  });

  it('that is cut short is always refused, unless it is whole in the older schema', () => {
    const whole = message(update(OSLO, user(1, 'Rome'), { born: null }));
    for (let length = 3; length < whole.length; length++)
      expect(failure(whole.subarray(0, length)).kind).toBe('record');
    expect(one(whole).after.city).toBe('Rome');
  });

  it('with damaged bytes gives changes or an error of its own, and does not harm the next', () => {
    const [decode, whole] = [decoding(), message(update(OSLO, user(1, 'Rome')))];
    const [{ before, after, key }] = decode(whole);
    const damage = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const survives = (edits) => {
      const damaged = Buffer.from(whole);
      for (const [at, byte] of edits) damaged[at] = byte;
      try {
        alibabaDtsAvro().decode(damaged, { id: '', version: '' });
        decode(damaged);
      } catch (error) {
        expect(error).toBeInstanceOf(TailraceError);
      }
      expect(decode(whole)).toMatchObject([{ table: 'shop.users', before, after, key }]);
    };
    fc.assert(fc.property(damage, survives), { seed: 6, numRuns: 1000 });
  });
});
