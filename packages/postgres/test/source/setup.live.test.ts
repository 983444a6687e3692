import { readFile } from 'node:fs/promises';
import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { postgresSource } from '../../src/index.ts';
import { objectNames } from '../../src/source/options.ts';
import { brief, database, expectReplica, suiteServer } from './tap.ts';

const server = await suiteServer({ tls: true });
const plainServer = await suiteServer({ settings: { wal_level: 'replica' } });

const T = 'create table t (id int primary key, secret text); insert into t values (1);';
const failure = (promise) =>
  promise.then(
    () => expect.unreachable('It did not fail'),
    (error) => error,
  );
const published = async (db) =>
  (await db.sql('select tablename from pg_publication_tables order by 1')).map((row) => row.tablename);

async function urlOfNew(db, role, attributes) {
  await db.sql(`create role ${role} login password 'sesame' ${attributes}`);
  return db.url.replace(/postgres:\w+@/, `${role}:sesame@`);
}

describe('options', () => {
  const url = 'postgres://127.0.0.1:1/db';

  it.each([
    [{ tables: [] }, /tables: must name at least one table/],
    [{ tables: 'users' }, /tables: must be a list/],
    [{ tables: ['!a'] }, /at least one table/],
    [{ tables: ['a.b.c'] }, /"a.b.c" is not a table name/],
    [{ tables: { users: { exlude: ['password'] } } }, /exlude/],
    [{ tables: ['a'], slot: 'My-Slot' }, /slot: must be 1 to 63 lower-case/],
    [{ tables: ['a'], url: undefined }, /url: is missing/],
  ])('refuses %j', (options, message) => {
    expect(() => postgresSource({ url, ...options })).toThrow(message);
  });

  it('derives names that stay apart across databases, letter case and length', () => {
    const long = 'p'.repeat(80);
    const slots = [
      ['shop', 'db', 'a'],
      ['shop', 'db', 'b'],
      ['Shop', 'db', 'a'],
      ['a_b', 'c', 'a'],
      ['a', 'b_c', 'a'],
      ['a-b', 'c', 'a'],
      [long, 'one', 'a'],
      [long, 'two', 'a'],
    ].map(([pipeline, id, name]) => objectNames({}, { pipeline, id }, name).slot);
    expect(new Set(slots).size).toBe(slots.length);
    for (const slot of slots) expect(slot).toMatch(/^[a-z0-9_]{1,63}$/);
  });
});

describe.skipIf(!server || !plainServer)('checking the server', () => {
  it('reports every problem at once, each with its remedy', async () => {
    const db = await database(plainServer, `${T} create table keyless (a int); create view v as select 1`);
    const url = await urlOfNew(db, 'weak', '');
    const error = await failure(db.tap({ url, tables: ['t', 'keyless', 'v', 'missing'] }).inspect());
    expect(error.kind).toBe('config');
    for (const part of [
      'ALTER SYSTEM SET wal_level = logical',
      'ALTER ROLE "weak" REPLICATION',
      'GRANT SELECT ON "public"."t" TO "weak"',
      'ALTER TABLE "public"."keyless" REPLICA IDENTITY FULL',
      'public.v is a view',
      'table missing does not exist',
      'have an owner run CREATE PUBLICATION',
    ]) {
      expect(error.message).toContain(part);
    }
  });

  it('refuses a table that the log cannot identify rows of, before it publishes anything', async () => {
    const db = await database(
      server,
      `create table keyless (a int); create table deferred (id int primary key deferrable);
       create table nothing (id int primary key); alter table nothing replica identity nothing;
       create unlogged table scratch (id int primary key);
       create table p (id int primary key) partition by hash (id);
       create table p0 partition of p for values with (modulus 1, remainder 0); alter table p0 replica identity nothing`,
    );
    for (const [tables, message] of [
      [['keyless'], 'has no primary key'],
      [['deferred'], 'deferrable primary key'],
      [['nothing'], 'REPLICA IDENTITY NOTHING'],
      [['scratch'], 'SET LOGGED'],
      [['p'], 'the partition public.p0 does not log'],
      [['p', 'p0'], 'public.p0 is a partition of public.p'],
    ]) {
      await expect(db.tap({ tables }).open()).rejects.toThrow(message);
    }
    expect(await db.sql('select from pg_publication')).toEqual([]);
    expect(await db.tap({ tables: ['p'] }).slot()).toBeUndefined();
    await db.sql('update keyless set a = 1');
  });

  it('refuses an exclude that matches no column, or names a key column', async () => {
    const db = await database(server, `${T} create table u (id int primary key)`);
    const inspecting = (tables) => db.tap({ tables }).inspect();
    await expect(inspecting({ t: { exclude: ['secert'] } })).rejects.toThrow(/"secert".*columns are id, secret/);
    await expect(inspecting({ '*': { exclude: ['secert'] } })).rejects.toThrow('"secert"');
    await expect(inspecting({ t: { exclude: ['ID'] } })).rejects.toThrow('id is part of the key');
    const { tables } = await inspecting({ '*': { exclude: [' Secret '] } });
    expect([...tables.values()].map(({ columns }) => columns.length)).toEqual([1, 1]);
  });

  it('names a wrong password without showing it', async () => {
    const db = await database(server, T);
    const error = await failure(db.tap({ url: db.url.replace(/:\w+@/, ':wr0ng@'), tables: ['t'] }).inspect());
    expect([error.kind, error.message]).toEqual(['auth', expect.stringContaining('password')]);
    expect(inspect(error, { depth: 9 })).not.toContain('wr0ng');
  });

  it('reads over TLS with the server verified', async () => {
    const db = await database(server, T);
    const ca = await readFile(server.caFile, 'utf8');
    await expect(db.tap({ tables: ['t'], ssl: true }).inspect()).rejects.toThrow('certificate');
    const tap = await db.tap({ tables: ['t'], ssl: { ca } }).open();
    await tap.drain();
    await db.sql('insert into t values (2)');
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['snapshot 1', 'insert 2']);
    expect(await db.sql('select ssl from pg_stat_ssl where pid = $1', [(await tap.slot()).pid])).toEqual([
      { ssl: true },
    ]);
  });

  it('never lets row-level security hide rows from a backfill', async () => {
    const db = await database(server, `${T} insert into t select generate_series(2, 5000)`);
    const url = await urlOfNew(db, 'tenant', 'replication');
    await db.sql(
      'grant select on t to tenant; create policy few on t using (id < 3); create publication p for table t',
    );
    const tap = await db.tap({ url, tables: ['t'], publication: 'p' }).open();
    await tap.next();
    await db.sql('alter table t enable row level security');
    await expect(async () => {
      for (;;) await tap.read();
    }).rejects.toThrow('row-level security');
    await expect(tap.inspect()).rejects.toMatchObject({ kind: 'auth', remedy: 'Run ALTER ROLE "tenant" BYPASSRLS.' });
    await db.sql('alter role tenant bypassrls');
    await (await tap.open()).drain();
    await expectReplica(tap.changes, db.sql, 't');
  });
});

describe.skipIf(!server)('naming tables', () => {
  it('takes names as they are typed', async () => {
    const tables = ['users', '"Orders"', '"order items"', 'sales.leads', 'sales.tmp_1', 'tailrace.checkpoints'];
    const db = await database(
      server,
      `create schema sales; create schema tailrace; ${tables.map((name) => `create table ${name} (id int primary key);`).join('')}`,
    );
    const found = async (...tables) => [...(await db.tap({ tables }).inspect()).tables.keys()].sort();
    expect(await found(' USERS ', 'public.orders', 'order items')).toEqual([
      'public.Orders',
      'public.order items',
      'public.users',
    ]);
    expect(await found('Sales . *', '!sales.tmp_*')).toEqual(['sales.leads']);
    expect(await found('*.*')).toHaveLength(5);
    await expect(found('"orders"')).rejects.toThrow('table "orders" does not exist');
    await expect(found('leads')).rejects.toThrow('search_path');
    await expect(found('nowhere.*')).rejects.toThrow('no table matches nowhere.*');
    await expect(found('tailrace.checkpoints')).rejects.toThrow('bookkeeping');
    await expect(found('tailrace.*')).rejects.toThrow('bookkeeping');
  });
});

describe.skipIf(!server)('the publication and the slot', () => {
  it('are reported as an earlier run, and removed by retire', async () => {
    const db = await database(server, T);
    const tap = db.tap({ tables: ['t'] });
    expect(await tap.inspect()).toMatchObject({ earlierRun: undefined, replays: true });
    expect(await published(db)).toEqual([]);
    await tap.open();
    expect((await tap.inspect()).earlierRun).toBe(`replication slot "${(await tap.slot()).name}" exists`);
    await expect(db.tap({ tables: ['t'] }).open()).rejects.toMatchObject({ kind: 'busy' });

    await tap.close();
    await db.sql('drop table t');
    await tap.source.retire(tap.context);
    await tap.source.retire(tap.context);
    expect([await tap.slot(), await db.sql('select from pg_publication')]).toEqual([undefined, []]);
  });

  it("uses an owner's publication as it is, and leaves it there", async () => {
    const db = await database(
      server,
      `${T} create table other (id int primary key); create publication p for all tables`,
    );
    const url = await urlOfNew(db, 'reader', 'replication');
    await db.sql('grant select on t to reader');
    const tap = await db.tap({ url, tables: ['t'], publication: 'p', slot: 'mine' }).open();
    await tap.drain();
    await db.sql('insert into other values (7); insert into t values (2)');
    await tap.drain();
    expect([brief(tap.changes), (await tap.slot()).name]).toEqual([['snapshot 1', 'insert 2'], 'mine']);

    const elsewhere = (await database(server, T)).tap({ tables: ['t'], slot: 'mine' });
    await expect(elsewhere.open()).rejects.toThrow('belongs to another database');
    await tap.close();
    await expect(elsewhere.source.retire(elsewhere.context)).rejects.toThrow('belongs to another database');
    await tap.source.retire(tap.context);
    expect([await tap.slot(), await published(db)]).toEqual([undefined, ['other', 't']]);
  });

  it('refuses a publication that would lose or rename changes', async () => {
    const db = await database(
      server,
      `${T} create table events (id int primary key) partition by hash (id);
       create publication leaves for table events; create publication inserts for table t with (publish = 'insert')`,
    );
    const inspecting = (table, publication) => db.tap({ tables: [table], publication }).inspect();
    await expect(inspecting('events', 'leaves')).rejects.toThrow('SET (publish_via_partition_root = true)');
    await expect(inspecting('t', 'inserts')).rejects.toThrow('leaves out some operations');
    await expect(inspecting('t', 'leaves')).rejects.toThrow('ADD TABLE ONLY "public"."t"');

    const [{ filters }] = await db.sql(`select current_setting('server_version_num')::int >= 150000 as filters`);
    if (!filters) return;
    await db.sql('create publication few for table t where (id > 1); create publication narrow for table t (id)');
    await expect(inspecting('t', 'few')).rejects.toThrow('filters the rows');
    await expect(inspecting('t', 'narrow')).rejects.toThrow('leaves out secret');
  });

  it('keeps its place when tables is edited', async () => {
    const db = await database(server, `${T} create table u (id int primary key); insert into u values (10), (11)`);
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.drain();
    await tap.close();
    await db.sql('insert into t values (2)');
    await tap.open({ tables: ['t', 'u'] });
    expect(brief(await tap.drain())).toEqual(['insert 2', 'snapshot 10', 'snapshot 11']);

    await tap.close();
    await db.sql('delete from u where id = 10; insert into t values (3)');
    await tap.open({ tables: ['t'] });
    expect([brief(await tap.drain()), await published(db)]).toEqual([['insert 3'], ['t']]);

    await (await tap.open({ tables: ['t', 'u'] })).drain();
    expect(brief(tap.changes).slice(-2)).toEqual(['truncate', 'snapshot 11']);
    await expectReplica(tap.changes, db.sql, 'u');
  });

  it('takes up a new table under a pattern once it has a key, with the rows that it already has', async () => {
    const db = await database(server, T);
    const tap = await db.tap({ tables: ['public.*'], backfill: false }).open();
    await db.sql('create table fresh (id int); insert into fresh values (5)');
    expect(await tap.drain()).toEqual([]);
    expect(tap.warnings).toEqual([expect.stringContaining('public.fresh has no primary key')]);
    await db.sql('alter table fresh add primary key (id)');
    expect(brief(await tap.drain())).toEqual(['snapshot 5']);
    await db.sql('insert into fresh values (6)');
    await db.sql('drop table fresh');
    expect(brief(await tap.drain())).toEqual(['insert 6']);
  });
});
