import { callbackSink, memoryStore, pipeline, type Running, scanByKey } from '@tailrace/core';
import { waitFor } from '@tailrace/dev';
import { tables } from '@tailrace/table';
import { expect } from 'vitest';
import { postgresSink, postgresSource } from '../../src/index.ts';
import { changeTablesAndKill, create, keepWriting } from './changing-tables.ts';
import { afterTest, brief, database, expectReplica, itWaits } from './tap.ts';

const logger = { debug() {}, info() {}, warn() {}, error() {} };
const collect = (seen) => callbackSink(async (changes) => void seen.push(...changes));
const of = (seen, table) => brief(seen.filter((change) => change.table === `public.${table}`));

async function start(define, store = memoryStore()) {
  const running = await pipeline('test', define, { store, logger }).start();
  afterTest(() => running.stop());
  return running;
}

/** A pipeline into `seen`, which `run` starts again and again on one store. */
function watched({ url }) {
  const [seen, store] = [[], memoryStore()];
  let running: Running | undefined;
  const run = async (tables) => {
    await running?.stop();
    const source = postgresSource({ url, tables });
    running = await start(({ read, write }) => ({ out: read('db', source).pipe(write(collect(seen))) }), store);
    await running.caughtUp();
    return { ...running.sources, running, phases: () => running.status().sources.db.tables };
  };
  return { seen, run };
}

export function subscriptionTests(server) {
  itWaits('adds, removes, re-adds and repairs a table while it runs', async () => {
    const db = await database(server, create(2, 't', 'a', 'b'));
    const { seen, run } = watched(db);
    const { db: source, running, phases } = await run(['t']);
    const after = async (call, sql) => {
      await call;
      await db.sql(sql);
      await running.caughtUp();
      return seen.splice(0);
    };
    seen.length = 0;

    expect(brief(await after(source.add(' A '), ''))).toEqual(['snapshot 1', 'snapshot 2']);
    expect(await after(source.add('public.a'), '')).toEqual([]);
    const fresh = source.add('b', { backfill: false, exclude: ['body'] });
    expect((await after(fresh, `update b set body = 'x' where id = 1`)).map(({ after }) => after)).toEqual([{ id: 1 }]);
    expect(brief(await after(source.remove('a'), 'delete from a where id = 1; delete from t where id = 2'))).toEqual([
      'delete 2',
    ]);
    expect(await db.sql('select tablename as name from pg_publication_tables order by 1')).toEqual([
      { name: 'b' },
      { name: 't' },
    ]);
    expect(brief(await after(source.add('a'), ''))).toEqual(['truncate', 'snapshot 2']);
    expect(brief(await after(source.backfill('b'), ''))).toEqual(['truncate', 'snapshot 1', 'snapshot 2']);
    await source.remove('t');
    expect(phases()).toEqual({
      'public.a': { phase: 'streaming' },
      'public.b': { phase: 'streaming' },
      'public.t': { phase: 'removed' },
    });
  });

  itWaits('loses nothing of a table that is added while a transaction has written to it', async () => {
    const db = await database(server, create(1, 't', 'a'));
    const { seen, run } = watched(db);
    const { db: source, running } = await run(['t']);
    const open = await db.session();
    await open('begin; insert into a values (2)');
    const adding = source.add('a');
    const isPublishedOrWaiting = `select from pg_publication_rel where prrelid = 'a'::regclass
      union all select from pg_locks where not granted and relation = 'a'::regclass`;
    await waitFor('the publication', async () => (await db.sql(isPublishedOrWaiting)).length);
    await open('insert into a values (3); commit');
    await adding;
    await running.caughtUp();
    await db.sql('insert into a values (4)');
    await running.caughtUp();
    await expectReplica(seen, db.sql, 'a');
  });

  itWaits('keeps a live change through restarts, until the code is edited on the same table', async () => {
    const db = await database(server, create(1, 't', 'a', 'b', 'gone'));
    const { seen, run } = watched(db);
    const written = async (tables) => {
      const { running } = await run(tables);
      seen.length = 0;
      await db.sql(`update t set body = 'x'; update a set body = 'x'; update b set body = 'x'`);
      await running.caughtUp();
      return seen.map(({ table }) => table.slice('public.'.length));
    };
    const { db: source } = await run(['t', 'a']);
    await Promise.all([source.remove('a'), source.add('b'), source.add('gone')]);
    await db.sql('drop table gone');

    expect(await written(['t', 'a'])).toEqual(['t', 'b']);
    expect(await written(['t', 'b'])).toEqual(['t', 'b']);
    expect(await written(['t', 'a'])).toEqual(['t', 'a']);
  });

  itWaits('refuses a change that cannot work, and goes on as it was', async () => {
    const db = await database(
      server,
      `${create(1, 't', 'secret')} create table loose (n int); alter table loose replica identity full`,
    );
    const sink = postgresSink({ url: db.url, tables: (name) => `${name}_copy` });
    const source = postgresSource({ url: db.url, tables: ['t', '!secret'] });
    const running = await start(({ read, write }) => ({ out: read('db', source).pipe(write(sink)) }));
    const control = running.sources.db;
    await running.caughtUp();
    await expect(control.add('nowhere')).rejects.toThrow(/source "db".*there is no table nowhere/);
    await expect(control.add('secret')).rejects.toThrow(/leave out public.secret/);
    await expect(control.add('loose')).rejects.toThrow(/no key.*backfill: false/s);
    await expect(control.add('loose', { backfill: false, exclude: ['m'] })).rejects.toThrow(/column "m"/);
    await expect(control.add('t', { exclude: ['body'] })).rejects.toThrow(/is read already/);
    await expect(control.add('t_copy')).rejects.toThrow(/its own output/);
    await expect(control.backfill('loose')).rejects.toThrow(/does not read public.loose/);
    await expect(control.remove('t')).rejects.toThrow(/no table would be left/);
    await control.add('loose', { backfill: false });
    await expect(control.backfill('loose')).rejects.toThrow(/no key/);
    await db.sql('insert into t values (2)');
    await running.caughtUp();
    expect(await db.sql('select id from t_copy order by id')).toEqual([{ id: 1 }, { id: 2 }]);
  });

  itWaits(
    'streams the other tables while a change waits for a lock, and a backfill is held or locked out',
    async () => {
      const db = await database(server, `${create(0, 't')} ${create(3000, 'a')} ${create(1, 'b')} analyze a`);
      const { seen, run } = watched(db);
      const { db: source, running, phases } = await run(['t']);
      const streams = async (id) => {
        await db.sql(`insert into t values (${id})`);
        await waitFor(`row ${id}`, () => of(seen, 't').includes(`insert ${id}`), { timeout: 10_000 });
      };
      const isBlocked = async () =>
        (await db.sql(`select from pg_locks where not granted and relation = 'a'::regclass`)).length;
      const locker = await db.session();

      await source.configure({ throttle: { rowsPerSecond: 0 } });
      await locker('begin; lock a in share update exclusive mode');
      const adding = source.add('a');
      await waitFor('the change to wait', isBlocked);
      await streams(1);
      await locker('commit');
      await adding;
      await source.add('b');
      await streams(2);
      expect(phases()).toMatchObject({
        'public.t': { phase: 'streaming' },
        'public.a': { phase: 'backfilling', rows: 0, estimatedRows: 3000 },
        'public.b': { phase: 'waiting' },
      });

      await source.configure({ throttle: { rowsPerSecond: 40 } });
      await waitFor('some rows', () => of(seen, 'a').length >= 20);
      await locker('begin; lock a');
      await waitFor('the backfill to wait', isBlocked);
      await streams(3);
      await waitFor('the progress', () => phases()['public.a'].rows === of(seen, 'a').length);
      expect(of(seen, 'a').length).toBeLessThan(1000);
      await locker('commit');
      await source.configure({ throttle: null });
      await running.caughtUp();
      await expectReplica(seen, db.sql, 'a');
    },
  );

  itWaits('keeps a view going through the backfill of another table, and lets nothing be taken from it', async () => {
    const db = await database(server, create(2, 't', 'a', 'b'));
    const running = await start(({ read }) => ({
      rows: tables(read('db', postgresSource({ url: db.url, tables: ['t', 'b'] }))).view(
        'rows',
        'select count(*) from t',
      ),
    }));
    const [source, view] = [running.sources.db, running.views.rows];
    const count = async () => (await view.rows())[0].count;
    await running.caughtUp();
    await expect(source.remove('t')).rejects.toThrow(/would go wrong without public.t/);
    await expect(source.configure({ deliver: 'schema' })).rejects.toThrow(/would go wrong without its snapshot/);
    await source.remove('b');
    await source.configure({ throttle: { rowsPerSecond: 0 } });
    await source.add('a');
    await db.sql('insert into t values (3)');
    await waitFor('the view to move', async () => (await count()) === 3n, { timeout: 10_000 });

    await source.backfill('t');
    await db.sql('insert into t values (4)');
    expect(await count()).toBe(3n);
    await source.configure({ throttle: null });
    await running.caughtUp();
    expect(await count()).toBe(4n);
  });

  itWaits('delivers the chosen operations, and loses none to a backfill whose rows are not wanted', async () => {
    const db = await database(server, create(2, 't', 'a'));
    const { seen, run } = watched(db);
    const { db: source, running } = await run(['t']);
    const delivers = async (deliver, sql) => {
      await source.configure({ deliver });
      seen.length = 0;
      await db.sql(sql);
      await running.caughtUp();
      return brief(seen);
    };
    const migrate = (n) => `alter table t add c${n} int; insert into t values (${n}); delete from t where id = ${n}`;
    expect(await delivers('schema', migrate(3))).toEqual(['ddl']);
    expect(await delivers('rows', migrate(4))).toEqual(['insert 4', 'delete 4']);
    await source.configure({ throttle: { rowsPerSecond: 0 } });
    await source.add('a');
    expect(await delivers(['insert'], 'insert into a values (0); delete from a')).toEqual(['insert 0']);
    await expect(source.backfill('a')).rejects.toThrow(/would not be delivered/);
  });

  itWaits('gives an added output each row once, while the older one gets every change', async () => {
    const db = await database(server, create(600, 't'));
    const [old, added, counts, store] = [[], [], [], memoryStore()];
    const source = postgresSource({ url: db.url, tables: ['t'] });
    const first = await start(({ read, write }) => ({ old: read('db', source).pipe(write(collect(old))) }), store);
    await first.caughtUp();
    await first.stop();

    const stopWriting = await keepWriting(db, ['t'], 900, 3);
    const step = (count, { op }) => count + ({ snapshot: 1, insert: 1, delete: -1 }[op] ?? 0);
    const second = await start(({ read, write }) => {
      const changes = read('db', source, { throttle: { rowsPerSecond: 400 } });
      const count = scanByKey({ id: 'count', key: () => 'rows', seed: 0, step });
      return {
        old: changes.pipe(write(collect(old))),
        added: changes.pipe(write(collect(added), { start: 'backfill' })),
        counts: changes.pipe(count, write(collect(counts), { start: 'backfill' })),
      };
    }, store);
    await second.caughtUp();
    await stopWriting();
    await second.caughtUp();

    await expectReplica(old, db.sql, 't');
    await expectReplica(added, db.sql, 't');
    const isLogged = ({ op }) => op !== 'snapshot';
    expect(added.filter(isLogged).length).toBeLessThan(old.filter(isLogged).length);
    expect(counts.at(-1).state).toBe((await db.sql('select from t')).length);
  });

  for (const strategy of ['direct', 'staged']) {
    itWaits(`ends equal to the source when killed at random as tables come and go, with ${strategy} commits`, () =>
      changeTablesAndKill(server, strategy === 'staged'),
    );
  }
}
