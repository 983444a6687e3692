import { memorySource, testPipeline } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { createTable, tables } from '../src/index.ts';
import { over, run, shopTables, times } from './support/shop.ts';

const start = (sql: string) =>
  testPipeline(
    over((db) => ({ v: tables(db).view('v', sql) })),
    { sources: { db: shopTables() } },
  );

describe('start-up refuses', () => {
  it.each([
    [
      'select id\r\n  from userz',
      'relation "userz" does not exist (there are public.users, public.orders) at line 2, column 8: userz',
    ],
    ["select 'é😀', nme from users", 'column "nme" does not exist at line 1, column 14: nme from users'],
    ["select 'é😀' from users wher x", 'syntax error at or near "x" at line 1, column 29: x'],
    ['\uFEFFselect nme from users', 'column "nme" does not exist at line 1, column 8: nme from users'],
    ['select id from users, orders', 'column reference "id" is ambiguous at line 1, column 8'],
    ['select u.id from users', 'missing FROM-clause entry for table "u" at line 1, column 8'],
    ['select 1 from users, users', 'table name "public.users" specified more than once at line 1, column 22'],
    ['select name + 1 from users', 'operator does not exist: text + integer at line 1, column 13'],
    ['select id from users where name', 'argument of WHERE must be type boolean'],
    [
      'select name, count(*) from users group by city',
      'column "users.name" must appear in the GROUP BY clause or be used in an aggregate function at line 1, column 8',
    ],
    [
      'select (select total from orders where id = u.id) from users u group by city',
      'must appear in the GROUP BY clause',
    ],
    ['select id from users where count(*) > 1', 'aggregate functions are not allowed here at line 1, column 28'],
    ['select sum(count(*)) from users', 'aggregate functions are not allowed here at line 1, column 12'],
    ['select id from users union select name from users', 'UNION types integer and text cannot be matched'],
    ['select id, name from users except select id from users', 'must have the same number of columns'],
    ['select id from users where id in (select id, name from users)', 'subquery has too many columns'],
    ['select distinct city from users order by name', 'ORDER BY expressions must appear in select list'],
    ['select id from users order by 2', 'ORDER BY position 2 is not in select list'],
    [
      'select u.id, o.id from users u, orders o',
      'column "id" specified more than once: give one an alias at line 1, column 14',
    ],
    ['select now()', 'now() is not deterministic'],
    ['select id from users where random() < 0.5', 'random() is not deterministic'],
    ['select id from users limit 3', 'LIMIT or OFFSET without ORDER BY is not deterministic at line 1, column 28'],
    ['select row_number() over () from users', 'row_number() without ORDER BY is not deterministic'],
    ['select distinct on (city) id from users', 'DISTINCT ON without ORDER BY is not deterministic'],
    ['with recursive r as (select 1) select * from r', 'WITH RECURSIVE is not supported'],
    ['with unused as (select nope) select 1', 'column "nope" does not exist'],
    ['select lag(id) over (order by id) from users', 'the window function lag() is not supported at line 1, column 8'],
    ['select city from users group by rollup (city)', 'ROLLUP, CUBE or GROUPING SETS is not supported'],
    ['select u from users u', 'a whole-row reference is not supported'],
    ['select id from users tablesample system (1)', 'TABLESAMPLE is not supported'],
    ['select id from users for update', 'FOR UPDATE or FOR SHARE is not supported, in the SELECT at line 1, column 8'],
    ['with t (a, b) as (select 1)\nselect a from t', '2 columns specified, in the SELECT at line 2, column 8'],
    ['select unnest(array[id]) from users', 'outside FROM, the set-returning function unnest() is not supported'],
    ['select to_json(o) from users left join (select total + 1 from orders) o on true', 'has no NOT NULL column'],
    ["select * from tumble(orders, id, interval '1 minute')", 'tumble() needs the column that public.orders declares'],
    ['update users set id = 1', 'exactly one SELECT statement'],
    ['select 1; select 2', 'exactly one SELECT statement'],
    ['', 'exactly one SELECT statement'],
  ])('%j', async (sql, message) => {
    const error = await start(sql).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'config', place: 'view "v"' });
    expect(error.message).toContain(message);
  });

  it.each([
    [
      'doubles with every WITH query',
      `with t0 as (select id from users), ${times(40, (at) => `t${at + 1} as (select a.id from t${at} a, t${at} b)`)} select * from t40`,
    ],
    [
      'nests NOT IN deeply',
      times(40, String).reduce((inner) => `select id from users where id not in (${inner})`, 'select 1'),
    ],
    ['nests parentheses deeply', `${'select * from ('.repeat(3000)}select 1${') t'.repeat(3000)}`],
    ['joins very many tables', `select 1 from ${times(65, (at) => `users t${at}`)}`],
  ])('a query that %s', async (_what, sql) => {
    await expect(start(sql)).rejects.toThrow(/too large|too deeply|stack depth|memory exhausted/);
  });

  it.each([
    ["create table t (a int) with (retension = '1 day')", 'retension is not an option (there are retention,'],
    ["create table t (a int) with (retention = '1 month')", 'without months or years'],
    ["create table t (a int primary key) with (retention = '1 day')", 'for append-only tables'],
    ['create table t (a int) with (event_time = a)', 'must be a timestamp or timestamptz column'],
    ["create table t (a int) with (lateness = '1s')", 'lateness needs event_time'],
    ['create table t (a int default 1)', 'the DEFAULT constraint is not supported at line 1, column 23'],
    ['create table t (a int, a text)', 'column "a" specified more than once'],
    ['create table t (a nope)', 'at line 1, column 19'],
    ['select 1', 'CREATE TABLE statements'],
  ])('%j', async (sql, message) => {
    const definition = over((events) => ({ db: tables(createTable(events, sql)) }));
    await expect(testPipeline(definition, { sources: { db: memorySource() } })).rejects.toThrow(message);
  });

  it('a second tables() without an id, a view defined twice, and a misspelt option', async () => {
    const refusal = (define: Parameters<typeof over>[0]) =>
      testPipeline(over(define), { sources: { db: shopTables() } });
    await expect(refusal((db) => ({ a: tables(db as never), b: tables(db as never) }))).rejects.toThrow(
      "{ id: 'other' }",
    );
    await expect(
      refusal((db) => ({
        a: tables(db as never)
          .view('v', 'select 1')
          .view('v', 'select 2'),
      })),
    ).rejects.toThrow('defined twice');
    await expect(refusal((db) => ({ a: tables(db as never, { kep: 'all' } as never) }))).rejects.toThrow('kep');
    await expect(refusal((db) => ({ a: tables(db as never, { keep: { users: ['nme'] } }) }))).rejects.toThrow(
      'keep names "nme"',
    );
  });
});

it('a plain event with no declaration stops the run', async () => {
  await expect(
    run(
      over((events) => ({ db: tables(events) })),
      memorySource([{ a: 1 }]),
    ),
  ).rejects.toThrow('createTable(stream, sql)');
});
