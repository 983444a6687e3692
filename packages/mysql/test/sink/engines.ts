import { memoryStore, pipeline } from '@tailrace/core';
import { query, queryMysql } from '@tailrace/dev';
import { mysqlSink, mysqlSource } from '@tailrace/mysql';
import { postgresSink, postgresSource } from '@tailrace/postgres';
import { tables } from '@tailrace/table';
import { memorySink } from '@tailrace/testing';
import { expect, onTestFinished, test } from 'vitest';
import { failure, quiet } from './harness.ts';

let pipelines = 0;

async function start(build, name = `copy_${++pipelines}`, store = memoryStore()) {
  const deadLetter = memorySink();
  const running = await pipeline(name, build, { logger: quiet, deadLetter, store }).start();
  onTestFinished(() => running.stop());
  await running.caughtUp();
  return { running, errors: () => deadLetter.records.map(({ error }) => error) };
}

const copy = (source, sink, name) => start(({ read, write }) => ({ copy: read('db', source).pipe(write(sink)) }), name);

/** Each column's type, a value, and the type and text that it has in the other engine. */
const FROM_POSTGRES = [
  ['boolean', 'true', 'tinyint', '1'],
  ['bigint', '-9223372036854775808', 'bigint', '-9223372036854775808'],
  ['numeric(30,10)', '12345678901234567890.0123456789', 'decimal', '12345678901234567890.0123456789'],
  ['numeric', '1.5', 'decimal', `1.5${'0'.repeat(29)}`],
  ['numeric(80,0)', '9'.repeat(80), 'longtext', '9'.repeat(80)],
  ['real', '0.1', 'float', '0.1'],
  ['double precision', '0.30000000000000004', 'double', '0.30000000000000004'],
  ['char(3)', 'a', 'varchar', 'a  '],
  ['text', '🦆\\', 'longtext', '🦆\\'],
  ['bytea', '\\x4100', 'longblob', 'A\0'],
  ['date', '0001-01-01', 'date', '0001-01-01'],
  ['time', '24:00:00', 'time', '24:00:00.000000'],
  ['timetz', '13:00:00+02', 'varchar', '13:00:00+02:00'],
  ['timestamptz', '2100-01-01 02:00:00.000001+02', 'datetime', '2100-01-01 00:00:00.000001'],
  ['interval', '1 year 2 seconds', 'varchar', 'P1YT2S'],
  ['uuid', '00000000-0000-0000-0000-00000000000a', 'char', '00000000-0000-0000-0000-00000000000a'],
  ['jsonb', '{"a": 1}', /json|longtext/, '{"a": 1}'],
  ['int8[]', '{9223372036854775807}', /json|longtext/, '[9223372036854775807]'],
  ['inet', '10.0.0.1/8', 'longtext', '10.0.0.1/8'],
];

const FROM_MYSQL = [
  ['tinyint(1)', '2', 'smallint', '2'],
  ['int unsigned', '4294967295', 'bigint', '4294967295'],
  ['bigint unsigned', '18446744073709551615', 'numeric', '18446744073709551615'],
  ['decimal(65,30)', `0.${'1'.repeat(30)}`, 'numeric', `0.${'1'.repeat(30)}`],
  ['float', '0.1', 'real', '0.1'],
  ['bit(1)', '1', 'boolean', 'true'],
  ['bit(9)', '5', 'text', '000000101'],
  ['year', '2155', 'smallint', '2155'],
  ['varchar(4) character set latin1', "'é€'", 'character varying', 'é€'],
  ['binary(2)', "x'ff'", 'bytea', '\\xff00'],
  ["enum('s','it''s')", "'it''s'", 'text', "it's"],
  ["set('r','w')", "'w,r'", 'text', 'r,w'],
  ['date', "'2024-02-29'", 'date', '2024-02-29'],
  ['time(1)', "'13:00:00.5'", 'time without time zone', '13:00:00.5'],
  ['datetime(6)', "'9999-12-31 23:59:59.999999'", 'timestamp without time zone', '9999-12-31 23:59:59.999999'],
  ['timestamp(3) null', 'from_unixtime(1.5)', 'timestamp with time zone', '1970-01-01 00:00:01.5+00'],
  ['json', `'{"a": [1]}'`, 'json', '{"a": [1]}'],
  ['point', 'point(0, 0)', 'bytea', `\\x000000000101000000${'0'.repeat(32)}`],
];

const tableWith = (types) => `create table t (id int primary key, ${types.map(([type], i) => `c${i} ${type}`)})`;
const columnOf = (types, type) => `c${types.findIndex(([declared]) => declared.startsWith(type))}`;
const typesIn = (schema) => `select data_type as type from information_schema.columns
  where table_schema = ${schema} and table_name = 't' and column_name <> 'id' order by ordinal_position`;
const matching = (types, at) =>
  types.map((row) => (row[at] instanceof RegExp ? expect.stringMatching(row[at]) : row[at]));

export function engineTests(server, postgres) {
  test('its tables arrive exactly, and what MySQL cannot hold is a dead letter', async () => {
    const [from, url] = [await postgres.createDatabase(), await server.createDatabase()];
    const insert = (id) => `insert into t values (${id}, ${FROM_POSTGRES.map(([, value]) => `'${value}'`)})`;
    await query(from, `${tableWith(FROM_POSTGRES)}; ${insert(1)}`);
    const { running, errors } = await copy(postgresSource({ url: from, tables: ['t'] }), mysqlSink({ url }));
    const unfit = [
      ['c3', 'NaN'],
      ['c3', '1e-31'],
      ['c6', 'Infinity'],
      ['c10', '0002-01-01 BC'],
      ['c13', 'infinity'],
    ];
    await query(
      from,
      [insert(2), ...unfit.map(([name, value], i) => `insert into t (id, ${name}) values (${3 + i}, '${value}')`)].join(
        ';',
      ),
    );
    await running.caughtUp();
    expect((await queryMysql(url, typesIn('database()'))).map(({ type }) => type)).toEqual(matching(FROM_POSTGRES, 2));
    const rows = await queryMysql(url, `select ${FROM_POSTGRES.map((_, i) => `cast(c${i} as char)`)} from t`);
    expect(rows.map(Object.values)).toEqual([matching(FROM_POSTGRES, 3), matching(FROM_POSTGRES, 3)]);
    expect(errors()).toEqual(unfit.map(([name]) => expect.stringContaining(`column "${name}"`)));
  });

  test('tables arrive there exactly, what it cannot hold is a dead letter, and a copy in MySQL holds all', async () => {
    const [from, twin, url] = [
      await server.createDatabase(),
      await server.createDatabase(),
      await postgres.createDatabase(),
    ];
    const insert = (id) => `insert into t values (${id}, ${FROM_MYSQL.map(([, value]) => value)})`;
    await queryMysql(from, `${tableWith(FROM_MYSQL)}; ${insert(1)}`);
    const { running, errors } = await start(({ read, write }) => {
      const changes = read('db', mysqlSource({ url: from, tables: ['t'] }));
      return {
        pg: changes.pipe(write(postgresSink({ url, table: 't' }))),
        twin: changes.pipe(write(mysqlSink({ url: twin }))),
      };
    });
    const unfit = [
      ['date', '0000-00-00'],
      ['date', '2019-00-07'],
      ['time(', '-01:00:00'],
      ['time(', '838:00:00'],
      ['varchar', '\\0'],
    ];
    const inserts = unfit.map(
      ([type, value], i) => `insert into t (id, ${columnOf(FROM_MYSQL, type)}) values (${3 + i}, '${value}')`,
    );
    await queryMysql(from, ["set sql_mode = ''", insert(2), ...inserts].join(';'));
    await running.caughtUp();
    expect((await query(url, typesIn("'public'"))).map(({ type }) => type)).toEqual(matching(FROM_MYSQL, 2));
    const rows = await query(url, `set timezone = 'UTC'; select ${FROM_MYSQL.map((_, i) => `c${i}::text`)} from t`);
    expect(rows.map(Object.values)).toEqual([matching(FROM_MYSQL, 3), matching(FROM_MYSQL, 3)]);
    expect(errors()).toHaveLength(unfit.length);
    expect(errors().filter((error) => /zeroDates|an interval/.test(error))).toHaveLength(4);
    expect(await queryMysql(twin, 'select * from t')).toEqual(await queryMysql(from, 'select * from t'));
  });

  test('a copy follows its migrations, and stops at a drop until that is allowed', async () => {
    const [from, url] = [await postgres.createDatabase(), await server.createDatabase()];
    await query(
      from,
      "create table t (id int primary key, n int, old text, spare text); insert into t values (1, 1, 'a', 's')",
    );
    const source = postgresSource({ url: from, tables: ['t'] });
    const { running } = await copy(source, mysqlSink({ url }), 'migrate');
    for (const step of [
      "alter table t add price numeric(5,2); insert into t values (2, 2, 'b', 's', 1.5)",
      'alter table t alter n type bigint; update t set n = 2 ^ 40 where id = 1',
      'alter table t rename old to label',
    ]) {
      await query(from, step);
      await running.caughtUp();
    }
    const all = 'select id, concat(n) as n, label, price from t order by id';
    expect(await queryMysql(url, all)).toEqual(await query(from, all));
    await query(from, 'alter table t drop spare; delete from t where id = 2');
    await expect(running.done).rejects.toMatchObject(failure('schema', /"spare" of public.t was dropped/));
    await copy(source, mysqlSink({ url, onDestructiveChange: 'apply' }), 'migrate');
    expect(Object.keys((await queryMysql(url, 'select * from t'))[0])).toEqual(['id', 'n', 'price', 'label']);
    expect(await queryMysql(url, all)).toEqual(await query(from, all));
  });

  test('a rename needs no option, however soon writes follow it', async () => {
    const [from, url] = [await postgres.createDatabase(), await server.createDatabase()];
    await query(
      from,
      "create table t (id int primary key, a text, n date); insert into t values (1, 'a', '2024-01-01')",
    );
    const { running } = await copy(postgresSource({ url: from, tables: ['t'] }), mysqlSink({ url }));
    for (const [column, step] of [
      ['b', "alter table t rename a to b; insert into t values (2, 'b')"],
      ['n', "alter table t alter n type int using id; insert into t values (3, 'c', 3)"],
      [
        'b',
        "alter table t rename b to c; update t set c = 'c' where id = 1; alter table t rename c to b; delete from t where id = 2",
      ],
      ['y', 'alter table t add x int; update t set x = id; alter table t rename x to y; insert into t (id) values (4)'],
    ]) {
      await query(from, step);
      await running.caughtUp();
      const all = `select id, ${column} from t order by id`;
      expect(await queryMysql(url, all), step).toEqual(await query(from, all));
    }
  });

  test('a view follows a widening, and its table is under the same option', async () => {
    const [from, url, store] = [await postgres.createDatabase(), await server.createDatabase(), memoryStore()];
    await query(from, "create table t (id int primary key, n int, old text); insert into t values (1, 1, 'a')");
    const startView = (options) =>
      start(
        ({ read, write }) => {
          const view = tables(read('db', postgresSource({ url: from, tables: ['t'] }))).view('v', 'select * from t');
          return { out: view.changes.pipe(write(mysqlSink({ url, ...options }))) };
        },
        'view',
        store,
      );
    const { running } = await startView();
    for (const [type, n] of [
      ['numeric', 0.5],
      ['int', 1],
    ]) {
      await query(from, `alter table t alter n type ${type}; update t set n = ${n}`);
      await running.caughtUp();
      expect(await queryMysql(url, 'select cast(n as double) as n from v')).toEqual([{ n }]);
    }
    await query(from, "alter table t add added int; insert into t values (2, 2, 'b', 2)");
    await running.caughtUp();
    await query(from, 'alter table t drop old; update t set n = 3 where id = 1');
    await expect(running.done).rejects.toMatchObject(failure('schema', /public.t.old, which is kept, is gone/));
    await expect(startView()).rejects.toMatchObject(failure('schema', /"old" of v was dropped/));
    expect((await queryMysql(url, 'select old from v')).map(({ old }) => old)).toEqual(['a', 'b']);
    await startView({ onDestructiveChange: 'apply' });
    expect(Object.keys((await queryMysql(url, 'select * from v'))[0])).toEqual(['id', 'n', 'added']);
    expect(await queryMysql(url, 'select id, cast(n as signed) as n, added from v')).toEqual(
      await query(from, 'select * from t order by id'),
    );
  });
}
