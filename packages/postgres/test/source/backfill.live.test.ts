import { seededRandom, waitFor } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { brief, database, expectReplica, noise, replica, suiteServer } from './tap.ts';

const server = await suiteServer({ settings: { synchronous_standby_names: 'absent', synchronous_commit: 'local' } });

const numbers = (rows) =>
  `create table t (id int primary key, n int); insert into t select generate_series(1, ${rows}), 0`;

/** Even ids, each with a body that an update leaves out of the log. */
const documents = (rows) => `
  create table t (id int primary key, n int not null, body text not null);
  alter table t alter body set storage external;
  insert into t select 2 * i, 0, rpad(i::text, 2500, '.') from generate_series(1, ${rows}) i`;

/** A commit that waits for the absent standby is in the log, and invisible until the returned function ends the wait. */
async function commitUnseen(db, statements) {
  const sql = await db.session();
  await sql('set synchronous_commit = on');
  const commit = sql(statements);
  const waiting = `from pg_stat_activity where wait_event = 'SyncRep' and datname = current_database()`;
  await waitFor('the commit to wait', async () => (await db.sql(`select ${waiting}`)).length);
  return () => Promise.all([db.sql(`select pg_cancel_backend(pid) ${waiting}`), commit]);
}

describe.skipIf(!server)('a backfill', () => {
  it('resumes after any slice, with the same ids', async () => {
    const db = await database(server, numbers(12_000));
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    const stop = tap.positions;
    const rest = await tap.drain();
    const flags = tap.chunks.filter(({ records }) => records.length).map(({ backfilling }) => backfilling);
    expect(flags.join()).toMatch(/^(true,){3,}false$/);
    await expectReplica(tap.changes, db.sql, 't');

    tap.positions = stop;
    const again = await (await tap.open()).drain();
    expect(again.map(({ id }) => id).join()).toBe(rest.map(({ id }) => id).join());
  });

  it('follows the order of the database, not of JavaScript', async () => {
    const db = await database(
      server,
      `create schema far; create extension citext schema far; create type level as enum ('z', 'm', 'a');
       create table t (level level, name far.citext, day date, body text, n int, primary key (level, name, day));
       alter table t alter body set storage external;
       insert into t select (enum_range(null::level))[1 + i % 3], case when i % 2 = 0 then upper(md5(i::text)) else md5(i::text) end || '''\\',
         date '0001-01-01' - i, repeat('.', 2500), 0 from generate_series(1, 1200) i`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    while (tap.changes.length < 400) await tap.next();
    const copied = tap.changes.length;
    await tap.close();
    await db.sql('update t set n = 1');
    const changes = await (await tap.open()).drain();
    expect(changes.filter(({ op }) => op === 'update')).toHaveLength(copied);
    expect([...replica(tap.changes).values()].map(({ n }) => n)).toEqual(Array(1200).fill(1));
  });

  it('reads and compares a key of a composite type', async () => {
    const db = await database(
      server,
      `create type pair as (a int, b text); create table t (id pair primary key, n int);
       insert into t select row(i, null)::pair, 0 from generate_series(1, 300) i`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    await tap.close();
    await db.sql('update t set n = 1');
    await (await tap.open()).drain();
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('opens with truncate after a reset, but not for a table that is added later', async () => {
    const db = await database(server, `${numbers(1)}; create table u (id int primary key); insert into u values (7)`);
    const tap = await db.tap({ tables: ['t'] }, { afterReset: true }).open();
    expect(brief(await tap.drain())).toEqual(['truncate', 'snapshot 1']);
    expect(brief(await (await tap.open({ tables: ['t', 'u'] })).drain())).toEqual(['snapshot 7']);
  });

  it('keeps slices small when rows turn wide', async () => {
    const db = await database(
      server,
      `create table t (id int primary key, body text);
       insert into t select i, case when i > 300 then repeat('x', 400000) end from generate_series(1, 360) i`,
    );
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.drain();
    expect(replica(tap.changes).size).toBe(360);
    expect(Math.max(...tap.chunks.map(({ bytes }) => bytes))).toBeLessThan(600_000);
  });

  it('reads parents before their children', async () => {
    const db = await database(
      server,
      `create table c (id int primary key); create table b (id int primary key references c, self int references b);
       create table a (id int primary key references b);
       insert into c values (1); insert into b values (1); insert into a values (1)`,
    );
    const tap = await db.tap({ tables: ['*'] }).open();
    expect((await tap.drain()).map(({ table }) => table)).toEqual(['public.c', 'public.b', 'public.a']);
  });

  it('has a row whole wherever its key moves meanwhile', async () => {
    const db = await database(server, documents(1500));
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    await tap.close();
    // Behind the cursor from ahead of it, the other way, on either side, and twice over.
    await db.sql('update t set id = 1 where id = 3000; update t set id = 2999 where id = 2');
    await db.sql('update t set id = 5 where id = 4; update t set id = 2997 where id = 2996');
    await db.sql(
      'update t set id = 7 where id = 2994; update t set n = 1 where id = 7; update t set id = 9 where id = 7',
    );
    await db.sql(`insert into t values (2991, 0, ${noise(4000)}); update t set id = 11 where id = 2991`);
    await tap.open();
    while (!tap.positions.slot.backfills[0].missing.length) await tap.read();
    await (await tap.open()).drain();
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('brings a row once, with its changes so far, and passes on rows beyond its last key at once', async () => {
    const db = await database(server, `${numbers(2000)}; delete from t where id = 1500`);
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    await tap.close();
    await db.sql('insert into t values (0, 0), (1500, 0), (2001, 0)');
    await db.sql('update t set n = 1 where id in (1, 1999); delete from t where id in (2, 1998)');
    await db.sql('update t set id = 2 where id = 1997; update t set id = 1997 where id = 3');
    const logged = (await (await tap.open()).drain()).filter(({ op }) => op !== 'snapshot');
    expect(brief(logged)).toEqual(['insert 0', 'insert 2001', 'update 1', 'delete 2', 'insert 2', 'delete 3']);
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('deletes a row that a lost run may have sent to an at-least-once output', async () => {
    const db = await database(server, numbers(2000));
    const tap = await db.tap({ tables: ['t'] }, { repeats: true }).open();
    await tap.next();
    const checkpoint = tap.positions;
    await tap.drain();
    await db.sql('delete from t where id = 2000; update t set id = 0 where id = 1999');
    tap.positions = checkpoint;
    const logged = (await (await tap.open()).drain()).filter(({ op }) => op !== 'snapshot');
    expect(brief(logged)).toEqual(['delete 2000', 'delete 1999', 'insert 0']);
  });

  it('waits for a writer that began before its table was added, while the log flows on', async () => {
    const db = await database(server, `${numbers(1)}; create table u (id int primary key)`);
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.drain();
    const writer = await db.session();
    await writer('begin; insert into u values (7)');
    await tap.open({ tables: ['t', 'u'] });
    await db.sql('insert into t values (2)');
    expect(brief(await tap.next())).toEqual(['insert 2']);
    expect(tap.chunks.at(-1).backfilling).toBe(true);
    await writer('commit');
    await tap.drain();
    await expectReplica(tap.changes, db.sql, 'u');
  });

  it('patches its rows with a transaction that is logged but not yet visible', async () => {
    const db = await database(server, documents(1500));
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    const reveal = await commitUnseen(db, 'update t set n = 5 where id > 2500; delete from t where id = 3000');
    const changes = await tap.drain();
    expect(changes.filter(({ op, after }) => op === 'snapshot' && after.n === 5)).toHaveLength(249);
    await reveal();
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('waits, after a restart, for a passed transaction that is still not visible', async () => {
    const db = await database(server, documents(1500));
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.next();
    const reveal = await commitUnseen(db, 'delete from t where id in (6, 3000)');
    while (!brief(tap.changes).includes('delete 6')) await tap.read();
    await tap.open();
    for (const id of [2, 4]) {
      await db.sql(`delete from t where id = ${id}`);
      expect(brief(await tap.next())).toEqual([`delete ${id}`]);
    }
    await reveal();
    await tap.drain();
    await expectReplica(tap.changes, db.sql, 't');
  });

  it('replays the rows for new outputs, with no truncate and no change held back', async () => {
    const db = await database(server, documents(600));
    const tap = await db.tap({ tables: ['t'] }).open();
    await tap.drain();
    const from = tap.chunks.length;
    tap.context.replay = 3;
    await (await tap.open()).next();
    await db.sql('update t set n = 1 where id = 1200');
    await (await tap.open()).drain();

    const chunks = tap.chunks.slice(from);
    const records = (replay) =>
      chunks.filter((chunk) => Boolean(chunk.replay) === replay).flatMap((chunk) => chunk.records);
    expect(brief(records(false))).toEqual(['update 1200']);
    await expectReplica(records(true), db.sql, 't');
    expect([chunks[0].replaying, chunks.at(-1).replaying, chunks.some((c) => c.backfilling)]).toEqual([
      true,
      false,
      false,
    ]);
    expect(await (await tap.open()).drain()).toEqual([]);
  });

  it('ends equal to the table under concurrent writers and restarts', async () => {
    const db = await database(server, documents(3000));
    const tap = await db.tap({ tables: ['t'] }).open();
    let writing = true;
    const writers = [1, 2, 3].map(async (seed) => {
      const [sql, random] = [await db.session(), seededRandom(seed)];
      const id = () => random.int(1, 6000);
      const statements = [
        () => `update t set n = n + 1 where id in (${id()}, ${id()}, 5000)`,
        () => `update t set id = ${id()} where id = ${id()}`,
        () => `update t set body = rpad('${id()}', 2500, '!') where id = ${id()}`,
        () => `delete from t where id = ${id()}`,
        () => `insert into t values (${id()}, 0, rpad('${id()}', 2500, '?'))`,
      ];
      while (writing) {
        await sql(`${random.pick(statements)()}; ${random.pick(statements)()}`).catch((error) => {
          if (!['23505', '40P01'].includes(error.code)) throw error;
        });
      }
    });
    for (let slices = 0; tap.chunks.at(-1)?.backfilling ?? true; ) {
      const { records } = await tap.read();
      if (records[0]?.op === 'snapshot' && ++slices % 20 === 0) await tap.open();
    }
    writing = false;
    await Promise.all(writers);
    await tap.drain();
    await expectReplica(tap.changes, db.sql, 't');
  });
});
