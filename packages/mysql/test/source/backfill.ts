import { seededRandom } from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openSite } from '../../src/source/site.ts';
import { visibilityOn } from '../../src/source/visibility.ts';
import { brief, database, expectReplica, replica, values } from './rig.ts';

/** Inserts, updates, deletes and moves rows of (id, v) until it is stopped. */
export function keepWriting(sql, seed, rows, tables = ['t'], key = (n) => n) {
  const random = seededRandom(seed);
  const below = (limit) => random.int(0, limit - 1);
  let isStopped = false;
  const done = (async () => {
    for (let n = 0; !isStopped; n++) {
      const [table, a, b] = [tables[below(tables.length)], key(below(rows)), key(below(rows))];
      const statements = [
        `replace into ${table} values (${a}, 'r${n}')`,
        `update ${table} set v = 'u${n}' where id in (${a}, ${b})`,
        `update ignore ${table} set id = ${b} where id = ${a}`,
        `delete from ${table} where id = ${a}`,
      ];
      await sql(statements[below(4)]).catch((error) =>
        error.code === 'ER_LOCK_DEADLOCK' ? undefined : Promise.reject(error),
      );
    }
  })();
  return () => {
    isStopped = true;
    return done;
  };
}

export function backfillUnderWrites(server) {
  it('lets each row enter once under constant writes and restarts, in the order of a collation', async () => {
    const key = (n) => `'${'aBéZ'[n % 4]}${n}'`;
    const { sql, session, tap } = await database(
      server,
      `create table t (id varchar(9) charset latin1 collate latin1_german2_ci primary key, v text);
       insert into t values ${values(0, 2999, (n) => `${key(2 * n)}, repeat('x', 300)`)}`,
    );
    const stops = [
      keepWriting(await session(), 1, 6000, ['t'], key),
      keepWriting(await session(), 2, 6000, ['t'], key),
    ];
    const reader = await tap().open();
    for (let slices = 0; (await reader.read()).backfilling; ) {
      if (reader.chunks.at(-1).records[0]?.op === 'snapshot' && ++slices % 3 === 0) await reader.open();
    }
    await Promise.all(stops.map((stop) => stop()));
    await expectReplica(reader, sql);
  });
}

/** A commit that is in the log, and that nobody can see for a while. */
export function backfillBesideSlowCommit(server) {
  it('does not miss a commit that is logged but not yet visible', async () => {
    const { sql, session, tap } = await database(
      server,
      "create table t (id int primary key, v text); insert into t values (1, 'old')",
    );
    await sql("install plugin rpl_semi_sync_source soname 'semisync_source.so'");
    await sql('set global rpl_semi_sync_source_timeout = 700, global rpl_semi_sync_source_enabled = on');
    const committed = (await session())("update t set v = 'new'");
    const reader = await tap().open();
    await reader.drain();
    await committed;
    await sql('uninstall plugin rpl_semi_sync_source');
    await expectReplica(reader, sql);
  });
}

function backfillBesideXa(server) {
  // The server cannot be held between its log and its engine, so the test says where the commit was logged.
  it('does not count on an XA commit that the engine has yet to make', async () => {
    const { url, sql } = await database(server, 'create table t (id int primary key)');
    const site = await openSite({ url }, { pipeline: 'test', id: 'db' });
    onTestFinished(() => site.connection.destroy());
    const visibility = visibilityOn(site, {});
    const [earlier, commit] = [1, 2].map((offset) => visibility.allBefore({ file: 'log.000001', offset }));
    await sql("xa start x'ff', 'b', 7; insert into t values (1); xa end x'ff', 'b', 7; xa prepare x'ff', 'b', 7");
    const sees = await visibility.now();
    visibility.passedXa("x'ff',x'62',7", commit);
    await sql("xa commit x'ff', 'b', 7");
    expect([sees(earlier), sees(commit), (await visibility.now())(commit)]).toEqual([true, false, true]);
  });

  it('is not held up by an XA transaction that is prepared under a name used before', async () => {
    const { sql, session, tap: unopened } = await database(server, 'create table t (id int primary key)');
    let delay = 1;
    const throttle = { rowsAtOnce: 100, delay: () => delay, spend() {} };
    const [tap, other] = [await unopened({}, { throttle }).open(), await session()];
    const prepare = (id) => `xa start 'x'; insert into t values (${id}); xa end 'x'; xa prepare 'x'`;
    await other(`${prepare(1)}; xa commit 'x'; ${prepare(2)}`);
    await sql('insert into t values (3)');
    const [{ Position }] = await sql('show master status');
    while ((await tap.read()).positions.binlog.cursor.offset < Position);
    delay = 0;
    expect(brief(await tap.drain())).toEqual(['snapshot 1', 'snapshot 3']);
    await other("xa commit 'x'");
    expect(brief(await tap.drain())).toEqual(['insert 2']);
  });
}

export function backfillTests(server, isMariadb) {
  describe('a backfill', () => {
    backfillUnderWrites(server);
    if (isMariadb) backfillBesideXa(server);
    else backfillBesideSlowCommit(server);

    it('pages through a key of any type', async () => {
      const keys = [
        ["enum('z', 'y', 'a')", (n) => 1 + (n % 3)],
        ["set('z', 'a')", (n) => n % 4],
        ['float', (n) => n / 10],
        ['time(2)', (n) => `sec_to_time(${n * 1000.25 - 200_000})`],
        ['datetime(1)', (n) => `'2019-00-0${n % 3} 00:00:00.${n % 10}'`],
        ['timestamp(1)', (n) => `from_unixtime(${1e9 + n / 10})`],
        ['varbinary(4)', (n) => `x'ff${(n % 256).toString(16).padStart(2, '0')}'`],
        ['bit(9)', (n) => n],
        ['bigint unsigned', (n) => 2n ** 64n - BigInt(n)],
        ['decimal(40,20)', (n) => `1.${String(n).padStart(20, '0')}`],
        ['varchar(9)', (n) => `'${n % 2 ? 'a' : 'B'}\\'\\\\${n % 50}'`],
        ...(isMariadb
          ? [
              ['uuid', () => 'uuid()'],
              ['inet6', (n) => `'${n}::'`],
            ]
          : []),
      ];
      const setup = keys.map(
        ([type, literal], i) => `create table k${i} (k ${type} not null, n int, v int, primary key (k, n));
          insert into k${i} values ${values(1, 300, (n) => `${literal(n)}, ${n}, 0`)}`,
      );
      const { sql, tap, name } = await database(server, `set sql_mode = ''; ${setup.join(';')}`);
      const reader = await tap({ tables: ['k*'] }).open();
      for (const _ of keys) {
        let [first] = await reader.next();
        while (
          first.op !== 'snapshot' ||
          reader.changes.some((c) => c.table === first.table && c.version < first.version)
        ) {
          [first] = await reader.next();
        }
        await sql(`update ${first.table} set v = 1`);
      }
      await reader.drain();
      for (const i of keys.keys()) {
        const rows = replica(reader.changes.filter(({ table }) => table === `${name}.k${i}`));
        expect([rows.length, rows.every(({ v }) => v === 1)], keys[i][0]).toEqual([300, true]);
      }
    });

    it('neither waits for an open transaction nor takes parents after their children', async () => {
      const { session, started } = await database(
        server,
        `create table z (id int primary key); create table a (id int primary key, foreign key (id) references z (id));
         insert into z values (1); insert into a values (1)`,
      );
      const writer = await session();
      await writer('begin; delete from a; insert into z values (2)');
      const tap = await started({ tables: ['a', 'z'] });
      expect(tap.changes.map(({ table }) => table.at(-1))).toEqual(['z', 'a']);
      await writer('commit');
      expect(brief(await tap.drain())).toEqual(['delete 1', 'insert 2']);
    });

    it('goes on through a migration, and opens with truncate after a reset', async () => {
      const { sql, tap } = await database(
        server,
        `create table t (id int primary key, a int); insert into t values ${values(1, 3000, (n) => `${n}, 1`)}`,
      );
      const reader = await tap({}, { afterReset: true }).open();
      expect(brief(await reader.next())).toEqual(['truncate']);
      await reader.next();
      await sql('alter table t drop a, add b int default 2');
      await expectReplica(reader, sql);
    });
  });
}
