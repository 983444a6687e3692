import { describe, expect, it } from 'vitest';
import { brief, database, expectReplica, noise, replica, suiteServer } from './tap.ts';

const server = await suiteServer();

describe.skipIf(!server)('the changes of a table', () => {
  it('begins with the existing rows, then has one chunk for each transaction', async () => {
    const db = await database(server, `create table t (id int primary key, n text); insert into t values (1, 'a')`);
    const tap = await db.tap({ tables: ['t'] }).open();
    const [snapshot] = await tap.drain();
    expect(snapshot).toMatchObject({ op: 'snapshot', table: 'public.t', key: { id: 1 }, after: { id: 1, n: 'a' } });
    expect(snapshot).toMatchObject({ before: null, transaction: null, committedAt: null });

    const [{ id }] = await db.sql(
      `insert into t values (2, 'b'); update t set n = null where id = 1; select xid(pg_current_xact_id())::text as id`,
    );
    await db.sql('delete from t where id = 2');
    const [insert, update, remove] = await tap.drain();
    expect(insert).toMatchObject({ op: 'insert', key: { id: 2 }, after: { id: 2, n: 'b' }, transaction: id });
    expect(Math.abs(Date.parse(insert.committedAt) - Date.now())).toBeLessThan(60_000);
    expect(insert.schema).toBe(snapshot.schema);
    expect(update).toMatchObject({ op: 'update', before: null, after: { id: 1, n: null } });
    expect(update).not.toHaveProperty('oldKey');
    expect([remove.op, remove.before, remove.after]).toEqual(['delete', { id: 2 }, null]);
    const transactions = tap.chunks.filter((chunk) => chunk.transactions).map(({ records }) => brief(records));
    expect(transactions).toEqual([['insert 2', 'update 1'], ['delete 2']]);
  });

  it('skips the existing rows with backfill: false', async () => {
    const db = await database(server, 'create table t (id int primary key); insert into t values (1)');
    const tap = await db.tap({ tables: ['t'], backfill: false }).open();
    await db.sql('insert into t values (2)');
    expect(brief(await tap.drain())).toEqual(['insert 2']);
  });

  it('leaves an unchanged large value absent, or takes it from a full old row', async () => {
    const db = await database(
      server,
      `create table t (id int primary key, n int, body text); insert into t values (1, 0, ${noise(20_000)})`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    const [{ after: row, schema }] = await tap.drain();
    expect(schema).toMatchObject({ fullImages: false });
    await db.sql('update t set n = 1; update t set id = 2');
    expect((await tap.drain()).map(({ after }) => after)).toStrictEqual([
      { id: 1, n: 1 },
      { id: 2, n: 1 },
    ]);

    await db.sql(schema.fullImagesSetting.replace('run ', ''));
    await db.sql('update t set n = 2');
    const [ddl, update] = await tap.drain();
    expect([ddl.op, ddl.schema.fullImages]).toEqual(['ddl', true]);
    expect([update.before, update.after]).toEqual([1, 2].map((n) => ({ id: 2, n, body: row.body })));
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('keeps a key that is stored out of line', async () => {
    const db = await database(
      server,
      `create table t (id text primary key, n int); insert into t values (${noise(2400)}, 0)`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    const [{ key }] = await tap.drain();
    await db.sql('update t set n = 1');
    const [update] = await tap.drain();
    expect([update.key, update.after, update.oldKey]).toEqual([key, { ...key, n: 1 }, undefined]);
  });

  it('carries the old key when a key, or part of one, changes', async () => {
    const db = await database(
      server,
      `create table t (id int primary key); create table c (a int, b text, n int, primary key (b, a));
       insert into t values (1); insert into c values (1, 'x', 0)`,
    );
    const tap = await db.tap({ tables: ['t', 'c'] }).open();
    await tap.drain();
    await db.sql('update t set id = 2; update c set a = 5');
    const [single, composite] = await tap.drain();
    expect([single.oldKey, single.key]).toEqual([{ id: 1 }, { id: 2 }]);
    expect(JSON.stringify([composite.oldKey, composite.key])).toBe('[{"b":"x","a":1},{"b":"x","a":5}]');
    await expectReplica(tap.changes, db.sql, 't');
    await expectReplica(tap.changes, db.sql, 'c');
  });

  it('has a truncate for each table, in its place in the transaction', async () => {
    const db = await database(
      server,
      'create table a (id int primary key); create table b (id int primary key); insert into b values (9)',
    );
    const tap = await db.tap({ tables: ['a', 'b'] }).open();
    await tap.drain();
    await db.sql('insert into a values (1); truncate a, b; insert into a values (2)');
    const changes = await tap.drain();
    expect(changes.map(({ op, table }) => `${op} ${table}`)).toEqual([
      'insert public.a',
      'truncate public.a',
      'truncate public.b',
      'insert public.a',
    ]);
    expect([...replica(tap.changes, 'public.a').keys()]).toEqual(['2']);
    expect(replica(tap.changes, 'public.b').size).toBe(0);
  });

  it("gives a partitioned table's changes its own name, also for a new partition and a row that moves", async () => {
    const db = await database(
      server,
      `create table events (id int, region int, note text, primary key (id, region)) partition by list (region);
       create table events_1 partition of events for values in (1);
       create table events_2 (note text, region int not null, id int not null);
       alter table events attach partition events_2 for values in (2);
       insert into events values (1, 1, 'a'), (2, 2, 'b')`,
    );
    const tap = await db.tap({ tables: ['public.*'] }).open();
    expect(brief(await tap.drain())).toEqual(['snapshot [1,1]', 'snapshot [2,2]']);
    await db.sql('create table events_3 partition of events for values in (3)');
    await db.sql(`insert into events values (3, 3, 'c'), (4, 2, 'd'); update events set region = 3 where id = 1`);
    expect(brief(await tap.drain())).toEqual(['insert [3,3]', 'insert [4,2]', 'delete [1,1]', 'insert [1,3]']);
    expect(new Set(tap.changes.map(({ table }) => table))).toEqual(new Set(['public.events']));
    await expectReplica(tap.changes, db.sql, 'events');
  });

  it('does not take the NULLs of a key-only partition for values', async () => {
    const db = await database(
      server,
      `create table p (id int primary key, note text) partition by range (id); alter table p replica identity full;
       create table p1 partition of p for values from (0) to (10); alter table p1 replica identity full`,
    );
    const tap = await db.tap({ tables: ['p'] }).open();
    await tap.drain();
    await db.sql(`insert into p values (1, 'a'); delete from p`);
    expect((await tap.drain()).at(-1).before).toEqual({ id: 1, note: 'a' });
    await tap.close();
    await db.sql(`create table p2 partition of p for values from (10) to (20); insert into p values (11, 'b')`);
    await db.sql('delete from p');
    await db.sql('alter table p2 replica identity full');
    await tap.open();
    const remove = (await tap.drain()).find(({ op }) => op === 'delete');
    expect([remove.before, remove.schema.fullImages]).toStrictEqual([{ id: 11 }, false]);
  });

  it('leaves out the rows of tables that inherit', async () => {
    const db = await database(
      server,
      `create table t (id int primary key); create table child () inherits (t);
       insert into t values (1); insert into child values (2)`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.drain();
    await db.sql('insert into child values (3); update t set id = id + 10');
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['snapshot 1', 'update 11']);
  });

  it('streams a table without a key by its whole rows', async () => {
    const db = await database(server, 'create table t (a int, b text); alter table t replica identity full');
    await expect(db.tap({ tables: ['t'] }).inspect()).rejects.toThrow(/has no key.*backfill: false/);
    const tap = await db.tap({ tables: { t: { backfill: false } } }).open();
    await db.sql(`insert into t values (1, null); update t set b = 'x'; delete from t`);
    expect((await tap.drain()).map(({ key, before, after }) => [key, before, after])).toEqual([
      [null, null, { a: 1, b: null }],
      [null, { a: 1, b: null }, { a: 1, b: 'x' }],
      [null, { a: 1, b: 'x' }, null],
    ]);
  });

  it('takes a unique index as the key where the log identifies rows by it', async () => {
    const db = await database(
      server,
      `create table i (id int primary key, code text not null unique); alter table i replica identity using index i_code_key;
       create table f (code text not null unique); alter table f replica identity full;
       insert into i values (1, 'a'); insert into f values ('b')`,
    );
    const tap = await db.tap({ tables: ['i', 'f'] }).open();
    await tap.drain();
    await db.sql('delete from f; delete from i');
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['snapshot b', 'snapshot a', 'delete b', 'delete a']);
  });

  it('removes excluded columns from both images and from the schema', async () => {
    const db = await database(
      server,
      `create table users (id int primary key, "Password" text, name text); alter table users replica identity full;
       insert into users values (1, 'hunter2', 'Ada')`,
    );
    const tap = await db.tap({ tables: { users: { exclude: ['password'] }, 'public.*': {} } }).open();
    await tap.drain();
    await db.sql(`insert into users values (2, 'hunter2', 'Bo'); update users set name = 'C'; delete from users`);
    await tap.drain();
    expect(tap.changes).toHaveLength(6);
    expect(JSON.stringify([tap.changes, [...(await tap.inspect()).tables]])).not.toMatch(/hunter2|password/i);
  });

  it('treats every name as text', async () => {
    const names = ['__proto__', 'a"b', "it's", '}; throw 1; //', 'back\\slash', 'line\nbreak', '1', 'constructor'];
    const columns = names.map((name) => `"${name.replaceAll('"', '""')}" int`);
    const values = (id) => `insert into "o'dd ""s"."a.b\\" values (${names.map(() => id)})`;
    const db = await database(
      server,
      `create schema "o'dd ""s"; create table "o'dd ""s"."a.b\\" (${columns}, primary key ("__proto__", "a""b")); ${values(1)}`,
    );
    const tap = await db.tap({ tables: [`"o'dd ""s"."a.b\\"`], publication: `p'u"b\\, x` }).open();
    await tap.drain();
    await db.sql(values(2));
    await tap.drain();
    expect(tap.changes.map(({ table }) => table)).toEqual(Array(2).fill(`"o'dd ""s"."a.b\\"`));
    for (const [i, { after, key }] of tap.changes.entries()) {
      expect(new Map(Object.entries(after))).toEqual(new Map(names.map((name) => [name, i + 1])));
      expect(Object.keys(key)).toEqual(['__proto__', 'a"b']);
    }
  });

  it('has a generated column on both paths, or asks for it to be excluded', async () => {
    const db = await database(
      server,
      'create table t (id int primary key, twice int generated always as (id * 2) stored); insert into t values (1)',
    );
    const [{ logged }] = await db.sql(`select current_setting('server_version_num')::int >= 180000 as logged`);
    if (!logged) await expect(db.tap({ tables: ['t'] }).inspect()).rejects.toThrow(/generated column twice.*exclude/);
    const tap = await db.tap({ tables: { t: { exclude: logged ? [] : ['twice'] } } }).open();
    await tap.drain();
    await db.sql('insert into t values (2)');
    await tap.drain();
    await expectReplica(tap.changes, db.sql, 't', logged ? 'select * from t' : 'select id from t');
  });
});
