import { setTimeout as sleep } from 'node:timers/promises';
import { mapRecords, pipeline } from '@tailrace/core';
import { queryMysql, startProxy } from '@tailrace/dev';
import { mysqlSink, mysqlSource } from '@tailrace/mysql';
import { memorySource } from '@tailrace/testing';
import { expect, onTestFinished, test } from 'vitest';
import { checkpointAt, failure, openWriter, quiet, range, tableOf, targetOn, WHOLE } from './harness.ts';

async function start(source, sink, options = {}, steps = []) {
  const running = await pipeline(
    'shop',
    ({ read, write }) => ({ copy: read('in', source).pipe(...steps, write(mysqlSink(sink))) }),
    {
      logger: quiet,
      retry: { maxDelay: 50 },
      ...options,
    },
  ).start();
  onTestFinished(() => running.stop());
  return running;
}

async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.stop());
  return proxy;
}

export function transactionTests(server) {
  test('neither a truncate nor a new table or column commits the transaction', async () => {
    const [t, other] = [tableOf('t', { id: 'int32' }), tableOf('other', { id: 'int32' })];
    const wider = tableOf('t', { id: 'int32', 'n?': 'int32' });
    const { writer, apply, rows } = await targetOn(server);
    await apply([t.insert({ id: 1 })]);
    await writer.begin();
    await writer.write(
      [t.truncate(), t.insert({ id: 2 }), other.insert({ id: 1 }), wider.insert({ id: 3, n: 3 })],
      WHOLE,
    );
    await writer.write([tableOf('third', { id: 'int32' }).insert({ id: 1 })], WHOLE);
    await writer.rollback();
    expect(await rows('select id from t union all select id from other union all select id from third')).toEqual([[1]]);
  });

  test('a live writer keeps its lock, however slow and through an ALTER, and a frozen one loses it', async () => {
    const options = { table: 't', freezeTimeout: 1000 };
    const first = await targetOn(server, 'create table t (n int)', options);
    const proxy = await proxyTo(first.url);
    const second = await openWriter({ url: proxy.url, ...options });
    await first.writer.begin();
    const waiting = second.writer.begin();
    await first.writer.write([{ n: 1, added: 1 }], WHOLE);
    await sleep(1.3 * options.freezeTimeout);
    await first.writer.commit(checkpointAt(1));
    expect(await waiting).toEqual(checkpointAt(1));

    await second.writer.write([{ n: 2 }], WHOLE);
    proxy.freeze();
    const stuck = second.writer.commit(checkpointAt(2)).catch((error) => error);
    await first.apply([{ n: 3 }]);
    proxy.resume();
    expect(await stuck).toMatchObject({ kind: 'transient' });
    expect(await first.rows('select n from t')).toEqual([[1], [3]]);
  });

  test('splits are locked one by one, and commit with the rows', async () => {
    const first = await targetOn(server, 'create table t (n int)', { table: 't' });
    const second = await openWriter({ url: first.url, table: 't' });
    const [a, b] = [first.writer.splits, second.writer.splits];
    const at = (position) => ({ format: 1, fence: 1, position });
    expect([await a.lock(['p', 'q']), await b.lock(['P'])]).toEqual([new Map(), new Map()]);
    await first.writer.write([{ n: 1 }], WHOLE);
    await second.writer.write([{ n: 2 }], WHOLE);
    await a.save(new Map(Object.entries({ p: at(1), q: at(2) })));
    await b.save(new Map([['P', at(3)]]));
    await b.rollback();
    const waiting = b.lock(['p']);
    await a.commit();
    expect(await waiting).toEqual(new Map([['p', at(1)]]));
    await b.save(new Map([['p', null]]));
    await b.commit();
    expect(await a.list()).toEqual(new Map([['q', at(2)]]));
    expect(await first.rows('select n from t')).toEqual([[1]]);
  });

  test('a commit whose reply is lost is not repeated', async () => {
    const url = await server.createDatabase();
    const [proxy, source] = [await proxyTo(url), memorySource()];
    const running = await start(
      source,
      { url: proxy.url, table: 'log', ssl: false },
      { idleCheckpointInterval: 60_000 },
    );
    await running.caughtUp();
    const dropped = proxy.dropReplyAfter(';\ncommit');
    source.transaction([{ n: 1 }]);
    await dropped;
    source.transaction([{ n: 2 }]);
    await running.caughtUp();
    expect(await queryMysql(url, 'select n from log')).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test('a column that appears deep in a large transaction repeats no row', async () => {
    const [from, url] = [await server.createDatabase(), await server.createDatabase()];
    await queryMysql(from, "create table t (n int primary key, filler varchar(500) default (repeat('.', 500)))");
    const late = mapRecords(({ after: { n } }) => (n === 2999 ? { n, late: true } : { n }));
    const warnings = [];
    const logger = { ...quiet, warn: (...args) => warnings.push(JSON.stringify(args)) };
    const running = await start(
      mysqlSource({ url: from, tables: ['t'] }),
      { url, table: 'log' },
      { memory: 2 ** 18, logger },
      [late],
    );
    await running.caughtUp();
    await queryMysql(from, `insert into t (n) values (${range(3000).join('),(')})`);
    await running.caughtUp();
    expect(await queryMysql(url, 'select count(*) n, count(distinct n) d, count(late) l from log')).toEqual([
      { n: 3000, d: 3000, l: 1 },
    ]);
    expect(warnings).toContainEqual(expect.stringContaining('starts over'));
  });

  test('a bad row goes to a dead letter table while the others apply', async () => {
    const url = await server.createDatabase();
    await queryMysql(url, 'create table t (n int)');
    const source = memorySource();
    const running = await start(source, { url, table: 't' }, { deadLetter: mysqlSink({ url, table: 'dead' }) });
    source.transaction(range(100).map((n) => ({ n: n === 33 ? 2n ** 70n : n })));
    await running.caughtUp();
    expect(await queryMysql(url, 'select count(*) n from t')).toEqual([{ n: 99 }]);
    expect(await queryMysql(url, 'select error, record from dead')).toEqual([
      { error: expect.stringContaining('Out of range'), record: `{"n":${2n ** 70n}}` },
    ]);
  });

  test('a target that the source captures, or that has no transactions, is refused', async () => {
    const url = await server.createDatabase();
    await queryMysql(url, 'create table t (n int primary key); create table old (n int) engine = MyISAM');
    const source = mysqlSource({ url, tables: ['t'] });
    await expect(start(source, { url })).rejects.toMatchObject(failure('config', /db_\d+\.t/));
    await expect(openWriter({ url, table: 'old' })).rejects.toMatchObject(failure('config', /MyISAM.*InnoDB/));
  });

  test('a user needs no right beyond the rows, once the tables exist', async () => {
    const { url, rows } = await targetOn(server, 'create table t (n int)', { table: 't' });
    const address = Object.assign(new URL(url), { username: 'plain', password: 'secret' });
    await rows(`create user plain identified by 'secret';
      grant select, insert, update, delete on ${address.pathname.slice(1)}.* to plain`);
    const { apply } = await openWriter({ url: address.href, ssl: undefined, table: 't' });
    await apply([{ n: 1 }]);
    await expect(apply([{ n: 2, added: 1 }])).rejects.toMatchObject(failure('auth', /cannot create or alter.*ALTER/));
    expect(await rows('select * from t')).toEqual([[1]]);
  });
}
