import { describe, expect, it } from 'vitest';
import { brief, database, expectReplica, suiteServer } from './tap.ts';

const server = await suiteServer();

const T = `create type mood as enum ('good', 'bad');
  create table t (id int primary key, total int, note varchar(9), mood mood);
  insert into t values (1, 10, 'a', 'good'), (2, 20, 'b', 'bad')`;
const P = `create table t (id int primary key) partition by range (id);
  create table low partition of t for values from (0) to (10); create table high partition of t for values from (10) to (20);
  insert into t values (1), (11); create table later (id int primary key); insert into later values (21)`;

async function started(setup, options = {}) {
  const db = await database(server, setup);
  const tap = await db.tap({ tables: ['t'], ...options }).open();
  await tap.drain();
  return { db, tap };
}

const ops = (changes) => changes.map(({ op }) => op);

describe.skipIf(!server)('a migration that changes rows without logging them', () => {
  const REWRITES = [
    'alter table t add column c int default 7',
    'alter table t add column serial serial',
    'alter table t alter total type int using total * 100',
    'alter table t alter total type text',
    'alter table t alter id type int using id + 1000',
    'alter table t rename note to remark',
    'alter table t drop remark; alter table t add remark text',
    `alter type mood rename value 'bad' to 'worse'`,
    'alter table t drop constraint t_pkey, add primary key (serial, id)',
  ];

  it.each(['running', 'stopped'])('leads to a new backfill while the pipeline is %s', async (state) => {
    const { db, tap } = await started(T);
    for (const [i, migration] of REWRITES.entries()) {
      if (state === 'stopped') await tap.close();
      await db.sql(`insert into t (id) values (${10 + i})`);
      await db.sql(migration);
      await db.sql(`insert into t (id) values (${30 + i})`);
      if (state === 'stopped') await tap.open();
      const changes = ops(await tap.drain());
      // No logged row is left out, and no new definition meets the old rows.
      expect(changes.join(' '), migration).toMatch(
        /^(truncate ddl )?insert (truncate ddl )?insert truncate (ddl )?snapshot/,
      );
      await expectReplica(tap.changes, db.sql, 't');
    }
  });

  it('is noticed with no later write, and marks the chunks until the backfill is over', async () => {
    const { db, tap } = await started(T);
    await db.sql('alter table t alter total type bigint using total * 100');
    const [truncate, ddl] = await tap.next();
    expect([truncate.op, ddl.op, ddl.schema.columns[1].type.kind]).toEqual(['truncate', 'ddl', 'int64']);
    expect(tap.chunks.at(-1).backfilling).toBe(true);
    expect((await tap.next()).map(({ after }) => after.total)).toEqual([1000n, 2000n]);
    expect(tap.chunks.at(-1).backfilling).toBe(false);
  });

  it('starts an unfinished backfill over', async () => {
    const db = await database(server, `${T}; insert into t select generate_series(3, 20000)`);
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    await db.sql(`alter table t alter id type text using 'k' || id, drop note`);
    while (!ops(tap.changes).includes('truncate')) await tap.read();
    await tap.drain();
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('includes partitions that come and go with their rows', async () => {
    const { db, tap } = await started(P);
    for (const migration of [
      'alter table t attach partition later for values from (20) to (30)',
      'alter table t detach partition low',
      'truncate high',
      'create table quick (like t); insert into quick values (41); alter table t attach partition quick for values from (40) to (50)',
    ]) {
      await db.sql(migration);
      await tap.drain();
      await expectReplica(tap.changes, db.sql, 't');
    }
    await db.sql('create table empty (id int primary key)');
    await db.sql('alter table t attach partition empty for values from (30) to (40)');
    expect(await tap.drain()).toEqual([]);
    await db.sql('create table top partition of t for values from (50) to (60); insert into t values (51)');
    expect(brief(await tap.drain())).toEqual(['insert 51']);
  });

  it('includes a table that was replaced, or taken out of the publication', async () => {
    const { db, tap } = await started(T);
    await tap.close();
    await db.sql(`alter publication ${(await tap.slot()).name} drop table t; delete from t where id = 1`);
    expect(brief(await (await tap.open()).drain())).toEqual(['truncate', 'snapshot 2']);
    await db.sql(
      'create table next (like t including all); insert into next values (7); drop table t; alter table next rename to t',
    );
    expect(brief(await tap.drain())).toEqual(['truncate', 'snapshot 7']);
  });

  it('stops a table that is not backfilled, until onRewrite says what to do', async () => {
    const { db, tap } = await started(T, { backfill: false });
    await db.sql('alter table t add column c int default 7; insert into t values (3)');
    const stop = { kind: 'schema', message: expect.stringMatching(/column c was added with a default.*onRewrite/) };
    await expect(tap.drain()).rejects.toMatchObject(stop);
    await expect(tap.open()).rejects.toMatchObject(stop);
    expect(brief(await (await tap.open({ onRewrite: 'ignore' })).drain())).toEqual(['ddl', 'insert 3']);
  });
});

describe.skipIf(!server)('other migrations', () => {
  it('give a ddl change with the new schema, and no backfill', async () => {
    const { db, tap } = await started(T);
    await db.sql(`alter table t add extra int; insert into t (id, extra) values (3, 5)`);
    const [ddl, insert, ...rest] = await tap.drain();
    expect([ddl.op, ddl.schema.columns.at(-1).name, insert.after.extra, rest]).toEqual(['ddl', 'extra', 5, []]);
    expect(insert.schema).toBe(ddl.schema);

    for (const migration of ['alter table t alter note type varchar(99)', 'alter table t drop extra']) {
      await db.sql(migration);
      expect(ops(await tap.drain()), migration).toEqual(['ddl']);
    }
    for (const chore of [
      'vacuum full t',
      'analyze t',
      'create index on t (total)',
      'alter table t alter total set default 1',
    ]) {
      await db.sql(chore);
      expect(await tap.drain(), chore).toEqual([]);
    }
  });

  it("put an enum's new label in the schema before the first row that has it", async () => {
    const { db, tap } = await started(T);
    await db.sql('insert into t values (3)');
    await tap.next();
    await db.sql(`alter type mood add value 'fine' before 'bad'`);
    await db.sql(`update t set mood = 'fine' where id = 1`);
    const [ddl, update] = await tap.next();
    expect([ddl.schema.columns[3].type.labels, update.after.mood]).toEqual([['good', 'fine', 'bad'], 'fine']);
  });

  it('decode older log by the definition of its time', async () => {
    const { db, tap } = await started(T);
    await tap.close();
    await db.sql(`insert into t values (3, 30, 'c')`);
    await db.sql('alter table t drop total');
    await db.sql(`insert into t values (4, 'd')`);
    expect((await (await tap.open()).drain()).map(({ after }) => after)).toEqual([
      { id: 3, total: 30, note: 'c', mood: null },
      null,
      { id: 4, note: 'd', mood: null },
    ]);
  });

  it('stop the run when a named table is dropped', async () => {
    const { db, tap } = await started(T);
    await db.sql('drop table t');
    await expect(tap.drain()).rejects.toMatchObject({ kind: 'schema', problem: 'table t does not exist' });
  });

  it('never let an excluded column out under an older or a newer name', async () => {
    const setup = `create table t (id int primary key, pw text); create table u (id int primary key, pw text)`;
    const { db, tap } = await started(setup, { tables: { '*': { exclude: ['pw'] } } });
    await db.sql(`insert into t values (1, 'hunter2')`);
    await db.sql(`alter table t rename pw to hash; insert into t values (2, 'hunter2')`);
    await expect(tap.drain()).rejects.toThrow('an excluded column of public.t was renamed to hash');
    await db.sql('alter table u drop pw');
    await (await tap.open({ tables: { t: { exclude: ['hash'] } } })).drain();
    expect(tap.changes.map(({ after }) => after)).toEqual([{ id: 1 }, { id: 2 }]);
  });

  it('backfill a column that is no longer excluded', async () => {
    const { db, tap } = await started(T, { tables: { t: { exclude: ['note'] } } });
    await (await tap.open({ tables: ['t'] })).drain();
    await expectReplica(tap.changes, db.sql, 't');
  });
});
