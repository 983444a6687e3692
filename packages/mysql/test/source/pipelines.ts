import { setTimeout as sleep } from 'node:timers/promises';
import { callbackSink, memoryStore, pipeline } from '@tailrace/core';
import { bundleScript, query, scratchDir, seededRandom, spawnNode, waitFor } from '@tailrace/dev';
import { mysqlSource } from '@tailrace/mysql';
import { postgresSource } from '@tailrace/postgres';
import { tables } from '@tailrace/table';
import { describe, expect, it, onTestFinished } from 'vitest';
import { keepWriting } from './backfill.ts';
import { brief, database, expectSameRows, replica, values } from './rig.ts';

const filled = (table, rows) => `create table ${table} (id int primary key, v varchar(300));
  insert into ${table} values ${values(0, rows - 1, (n) => `${2 * n}, repeat('x', 200)`)};`;

async function start(build) {
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const subject = pipeline('test', build, { store: memoryStore(), logger, idleCheckpointInterval: 20 });
  const running = await subject.start();
  onTestFinished(() => running.stop());
  return running;
}

export function pipelineTests(server, postgres, isMariadb) {
  describe.skipIf(!postgres)('in a pipeline', () => {
    it('ends equal to its tables through kills, while one is added, removed and added again under writes', async () => {
      const { url, sql, session, name } = await database(server, filled('t', 8000) + filled('u', 2000));
      const target = await postgres.createDatabase();
      await query(target, 'create table history (n serial, id text, name text, op text, key int, old int)');
      const directory = scratchDir('mysql-kills');
      onTestFinished(directory.remove);
      const script = await bundleScript(new URL('child.ts', import.meta.url));
      // With a second output, commits are staged; without, they are direct.
      const options = { url, target, directory: directory.path, keepsHistory: isMariadb };
      const launch = (isLast) => spawnNode([script], { args: [JSON.stringify({ ...options, isLast })] });

      const stop = keepWriting(await session(), 3, 4000, ['t', 'u']);
      const random = seededRandom(Number(process.env.SEED ?? 1));
      for (const moment of ['started', 'added', 'removed', 'added']) {
        const child = launch(false);
        await child.waitForLine(moment);
        await sleep(random.int(0, 120));
        await child.kill();
      }
      await stop();
      const last = launch(true);
      expect((await last.exited).code, last.output).toBe(0);

      for (const table of ['t', 'u']) {
        const rows = await sql(`select * from ${table}`);
        expectSameRows(await query(target, `select * from ${name}.${table}`), rows);
      }
      if (!isMariadb) return;
      const history = await query(target, 'select * from history where name = $1 order by n', [`${name}.t`]);
      const changes = history.map(({ n, id, op, key, old }) => ({
        id,
        op,
        version: String(n).padStart(9, '0'),
        key: { id: key },
        oldKey: old === null ? undefined : { id: old },
        after: op === 'delete' ? null : { id: key },
      }));
      expectSameRows(replica(changes), await sql('select id from t'));
    }, 60_000);

    it('streams the other tables while a backfill is held, and repairs a table or takes only some of its changes', async () => {
      const { url, sql, name } = await database(server, filled('t', 1) + filled('u', 2) + filled('w', 1));
      const seen = [];
      const running = await start(({ read, write }) => ({
        out: read('db', mysqlSource({ url, tables: ['t'] })).pipe(
          write(callbackSink(async (changes) => void seen.push(...changes))),
        ),
      }));
      const taken = () => running.caughtUp().then(() => brief(seen.splice(0)));
      expect(await taken()).toEqual(['snapshot 0']);
      const { db } = running.sources;
      await db.configure({ throttle: { rowsPerSecond: 0 } });
      await db.add('U');
      await sql("insert into u values (7, ''); insert into t values (8, '')");
      await waitFor('the other table', () => seen.length > 0);
      expect(seen.splice(0)).toMatchObject([{ table: `${name}.t`, op: 'insert' }]);
      await db.configure({ throttle: null });
      expect(await taken()).toEqual(['snapshot 0', 'snapshot 2', 'snapshot 7']);
      await db.add('w', { backfill: false });
      await db.backfill('t');
      expect(await taken()).toEqual(['truncate', 'snapshot 0', 'snapshot 8']);
      await sql('delete from w');
      expect(await taken()).toEqual(['delete 0']);
      await db.configure({ throttle: { rowsPerSecond: 0 } });
      await db.backfill('u');
      await db.configure({ deliver: ['update'] });
      await sql("update u set v = 'new' where id = 2; delete from u where id = 0");
      expect((await taken()).filter((change) => change !== 'truncate')).toEqual(['update 2']);
      await expect(db.add('nowhere')).rejects.toThrow(/nowhere/);
    });

    it('stops a view at a date that is on no day, unless that is read as NULL', async () => {
      const { url } = await database(
        server,
        `set sql_mode = 'ALLOW_INVALID_DATES'; create table t (id int primary key, day date, spent time);
         insert into t values (1, '0000-00-00', '100:00:00'), (2, '2019-02-30', null), (3, '2020-01-01', null)`,
      );
      const rowsWith = async (zeroDates) => {
        const source = mysqlSource({ url, tables: ['t'], zeroDates });
        const running = await start(({ read }) => ({
          next: tables(read('db', source)).view('next', 'select min(day + 1) as day from t'),
        }));
        await running.caughtUp();
        return running.views.next.rows();
      };
      expect(await rowsWith('null')).toEqual([{ day: '2020-01-02' }]);
      await expect(rowsWith('keep')).rejects.toThrow(/column "day" of .*0000-00-00 is on no day.*zeroDates/s);
    });

    it('joins with a PostgreSQL table as one database would', async () => {
      const ORDERS = 'create table orders (id bigint primary key, user_id int, total decimal(12, 2), placed date)';
      const { url, sql } = await database(server, ORDERS);
      const crm = await postgres.createDatabase();
      await query(crm, `create table users (id int primary key, city text); ${ORDERS}`);
      const random = seededRandom(7);
      // PostgreSQL gets a copy of every statement on orders, for the reference.
      async function write(rounds) {
        const [id, user] = [() => random.int(1, 200), () => random.int(1, 30)];
        const orders = Array.from({ length: rounds }, (_, i) => {
          const n = id();
          return [
            `delete from orders where id = ${n}; insert into orders values (${n}, ${user()}, ${id()}.${user()}, '2024-02-${random.int(10, 29)}')`,
            `update orders set user_id = ${user()}, total = total + 0.01 where id % 20 = ${n % 20}`,
            `delete from orders where id = ${n}`,
          ][i % 5 < 3 ? 0 : (i % 5) - 2];
        }).join(';');
        const users = Array.from(
          { length: 20 },
          () =>
            `insert into users values (${user()}, 'City ${user() % 6}') on conflict (id) do update set city = excluded.city`,
        );
        await Promise.all([
          sql(orders),
          query(crm, `${orders}; ${users.join(';')}; delete from users where id = ${user()}`),
        ]);
      }
      const JOIN = `select u.city, count(*) as orders, sum(o.total) as total, max(o.id) as latest
        from orders o join users u on u.id = o.user_id where o.placed > '2024-02-12' group by u.city`;
      await write(100);
      const running = await start(({ read }) => ({
        revenue: tables(
          read('crm', postgresSource({ url: crm, tables: ['users'] })),
          read('sales', mysqlSource({ url, tables: ['orders'] })),
        ).view('revenue', JOIN),
      }));
      for (let round = 0; round < 3; round++) {
        await write(100);
        await running.caughtUp();
        const rows = (await running.views.revenue.rows()).map((row) => ({
          ...row,
          orders: `${row.orders}`,
          latest: `${row.latest}`,
        }));
        expect(rows.length).toBeGreaterThan(3);
        expectSameRows(rows, await query(crm, JOIN));
      }
    });
  });
}
