import { mapRecords, pipeline } from '@tailrace/core';
import { query, serverForSuite, spawnScript, startPostgres, startProxy } from '@tailrace/dev';
import { postgresSink, postgresSource } from '@tailrace/postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failure, quiet } from './harness.ts';

const postgres = await serverForSuite(() => startPostgres({ settings: { wal_sender_timeout: '3s' } }));
const ITEMS = 'create table items (id int primary key, name text)';
const addItems = (url, from, to) =>
  query(url, `insert into items select n, 'n' || n from generate_series(${from}, ${to}) n`);
const asLog = mapRecords(({ after }) => after);

async function databases(source = ITEMS, target = '') {
  const urls = { source: await postgres.createDatabase(), target: await postgres.createDatabase() };
  await query(urls.source, source);
  await query(urls.target, target);
  return urls;
}

async function start(name, source, sink, { tables = ['public.items'], steps = [], ...options } = {}) {
  const running = await pipeline(
    name,
    ({ read, write }) => ({
      copy: read('db', postgresSource({ url: source, tables })).pipe(...steps, write(postgresSink(sink))),
    }),
    { logger: quiet, retry: { maxDelay: 200 }, ...options },
  ).start();
  onTestFinished(() => running.stop());
  return running;
}

const tally = async (url, table) =>
  (await query(url, `select count(*)::int as rows, count(distinct id)::int as ids from ${table}`))[0];

async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(() => proxy.stop());
  return proxy;
}

describe.skipIf(!postgres)('a pipeline into PostgreSQL', () => {
  test('a commit whose reply is lost is not repeated', async () => {
    const { source, target } = await databases();
    const proxy = await proxyTo(target);
    const running = await start(
      'reply',
      source,
      { url: proxy.url, table: 'log' },
      { steps: [asLog], idleCheckpointInterval: 60_000 },
    );
    await running.caughtUp();
    const dropped = proxy.dropReplyAfter(';\ncommit');
    await addItems(source, 1, 10);
    await dropped;
    expect(await tally(target, 'log')).toEqual({ rows: 10, ids: 10 });
    await addItems(source, 11, 20);
    await running.caughtUp();
    expect(await tally(target, 'log')).toEqual({ rows: 20, ids: 20 });
  });

  test('a transaction beyond the memory budget arrives as one, even if the connection breaks in it', async () => {
    const { source, target } = await databases();
    const proxy = await proxyTo(target);
    const running = await start('large', source, { url: proxy.url, table: 'log' }, { steps: [asLog], memory: 2 ** 20 });
    await running.caughtUp();
    await query(target, 'create table log (id int, name text, written_by text default pg_current_xact_id())');
    const dropped = proxy.dropReplyAfter('n30000\n');
    await addItems(source, 1, 40_000);
    await dropped;
    await running.caughtUp();
    expect(await tally(target, 'log')).toEqual({ rows: 40_000, ids: 40_000 });
    expect(await query(target, 'select distinct written_by from log')).toHaveLength(1);
  });

  test('it waits out a crash of the target server', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const { source } = await databases();
    const running = await start('restart', source, { url: server.url, table: 'log' }, { steps: [asLog] });
    await running.caughtUp();
    await addItems(source, 1, 10);
    await running.caughtUp();
    await server.crash();
    await addItems(source, 11, 20);
    await server.start();
    await running.caughtUp();
    expect(await tally(server.url, 'log')).toEqual({ rows: 20, ids: 20 });
  });

  test('a second process takes over from a frozen one, which then stops as fenced', async () => {
    const { source, target } = await databases();
    await addItems(source, 1, 10);
    const frozen = spawnScript(new URL('frozen-writer.ts', import.meta.url), { args: [source, target] });
    onTestFinished(() => frozen.kill());
    await frozen.waitForLine('freezing');

    const running = await start('frozen', source, { url: target });
    await query(source, "update items set name = 'new'");
    await running.caughtUp();
    frozen.process.kill('SIGCONT');
    expect(await frozen.waitForLine('ended')).toBe('ended as fenced');
    expect(await query(target, 'select name, count(*)::int from items group by name')).toEqual([
      { name: 'new', count: 10 },
    ]);
  });

  test('one bad row goes to the dead letter table while the others apply', async () => {
    const { source, target } = await databases(ITEMS, `${ITEMS}; alter table items add check (id <> 333)`);
    const deadLetter = postgresSink({ url: target, table: 'ops.dead' });
    const running = await start('dead', source, { url: target }, { deadLetter });
    await running.caughtUp();
    await addItems(source, 1, 1000);
    await running.caughtUp();
    expect(await tally(target, 'items')).toEqual({ rows: 999, ids: 999 });
    expect(await query(target, 'select step, error, record from ops.dead')).toMatchObject([
      { step: 'output "copy"', error: expect.stringContaining('items_id_check'), record: { after: { id: 333 } } },
    ]);
  });

  test('without a dead letter sink it stops the run, and nothing is lost', async () => {
    const { source, target } = await databases(ITEMS, `${ITEMS}; alter table items add check (id <> 3)`);
    const running = await start('stops', source, { url: target });
    await addItems(source, 1, 5);
    await expect(running.done).rejects.toMatchObject(failure('record', /public.items.*items_id_check/));
    await query(target, 'alter table items drop constraint items_id_check');
    await (await start('stops', source, { url: target })).caughtUp();
    expect(await tally(target, 'items')).toEqual({ rows: 5, ids: 5 });
  });

  test("a target with the source's own constraints is filled, and follows cascades and swaps", async () => {
    const schema = `create table staff (id int primary key, boss int references staff, email text unique);
      create table badges (id int primary key, owner int references staff on delete cascade on update cascade)`;
    const { source, target } = await databases(schema, schema);
    await query(
      source,
      `insert into staff select n, 30000, n from generate_series(1, 30000) n;
       insert into badges select n, n from generate_series(1, 500) n`,
    );
    const running = await start(
      'keys',
      source,
      { url: target },
      { tables: ['public.badges', 'public.staff'], memory: 2 ** 20 },
    );
    const swap = (a, b) => `update staff set email = 'spare' where id = ${a};
      update staff set email = '${a}' where id = ${b}; update staff set email = '${b}' where id = ${a}`;
    await query(source, swap(1, 29_999));
    await running.caughtUp();
    await query(source, `${swap(2, 3)}; delete from staff where id = 4; update staff set id = -5 where id = 5`);
    await running.caughtUp();
    const digest = `select (select md5(string_agg(s::text, '' order by id)) from staff s) as staff,
      (select md5(string_agg(b::text, '' order by id)) from badges b) as badges`;
    expect(await query(target, digest)).toEqual(await query(source, digest));
  });

  test("a target follows the source's migrations", async () => {
    const schema = 'create table items (id int primary key, name text not null, code varchar(2) not null)';
    const { source, target } = await databases(schema, schema);
    const running = await start('migrate', source, { url: target, onDestructiveChange: 'keep' });
    for (const step of [
      "insert into items values (1, 'a', 'a')",
      "alter table items drop name, add price numeric; insert into items values (2, 'b', 1.50)",
      "alter table items alter code type varchar(9); insert into items values (3, 'longer')",
      'alter table items alter code drop not null; insert into items values (4)',
    ]) {
      await query(source, step);
      await running.caughtUp();
    }
    const items = 'select id, code, price from items order by id';
    expect(await query(target, items)).toEqual(await query(source, items));
  });

  test('a target that the source captures is refused, however its address is spelled', async () => {
    const { source } = await databases();
    const url = `${source.replace('127.0.0.1', 'localhost')}?sslmode=disable`;
    await expect(start('loop', source, { url })).rejects.toMatchObject(failure('config', /public.items/));
    const running = await start('loop', source, { url, tables: { items: 'copy.items' } });
    await addItems(source, 1, 3);
    await running.caughtUp();
    expect(await tally(source, 'copy.items')).toEqual({ rows: 3, ids: 3 });
  });

  test('a wrong password stops the start before a slot is made', async () => {
    const { source, target } = await databases();
    const url = Object.assign(new URL(target), { password: 'hunter2' }).href;
    const error = await start('password', source, { url }).catch((thrown) => thrown);
    expect(error).toMatchObject(failure('auth', /output "copy".*password/));
    expect(error.stack).not.toContain('hunter2');
    expect(await query(source, 'select from pg_replication_slots where database = current_database()')).toEqual([]);
  });
});
