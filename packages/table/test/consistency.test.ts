import { type Change, memoryStore, pipeline, type Store } from '@tailrace/core';
import { memorySink, memoryTables, seededRandom } from '@tailrace/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { tables, type WatchEvent } from '../src/index.ts';
import { quiet } from './support/quiet.ts';
import { ScriptedSource } from './support/scripted-source.ts';
import { over, run, shopTables, times, told } from './support/shop.ts';

describe('with money moving between accounts', () => {
  const LEDGER = {
    credits: { columns: { id: 'int32', account: 'int32', amount: 'decimal' }, key: ['id'] },
    debits: { columns: { id: 'int32', account: 'int32', amount: 'decimal' }, key: ['id'] },
  } as const;

  it.each([1, 2])('credits minus debits is 0 in every result shown or emitted (seed %i)', async (seed) => {
    const random = seededRandom(seed);
    const db = memoryTables(LEDGER, { chunkSize: 3 });
    const definition = over((stream, write) => {
      const balances = tables(stream, { rowsPerStep: 4 }).view(
        'balances',
        `select account, coalesce(c.sum, 0) - coalesce(d.sum, 0) as balance
         from (select account, sum(amount) from credits group by account) c
         full join (select account, sum(amount) from debits group by account) d using (account)`,
      );
      const total = balances.view('total', 'select sum(balance)::float8 as total, count(*) from balances');
      return { balances, total, totals: total.changes.pipe(write()), each: balances.changes.pipe(write()) };
    });
    // So little memory that the larger transactions span epochs.
    const test = await run(definition, db, { seed, memory: 64 * 1024 });
    const cents = (rows: readonly { balance?: unknown }[]) =>
      rows.reduce((sum, row) => sum + Math.round(Number(row.balance) * 100), 0);

    let id = 0;
    for (let turn = 0; turn < 25; turn++) {
      db.transaction(() => {
        const amounts = times(random.pick([1, 2, 120]), () => ({
          id: ++id,
          amount: (random.int(1, 9999) / 100).toFixed(2),
        }));
        for (const table of ['debits', 'credits'] as const) {
          db.insert(table, ...amounts.map((entry) => ({ ...entry, account: random.int(1, 30) })));
        }
      });
      for (let reads = random.int(1, 8); reads > 0; reads--) {
        await new Promise(setImmediate);
        expect(cents(await test.views.balances.rows())).toBe(0);
      }
      if (random.chance(0.25)) await test.crash();
    }
    await test.settle();

    const totals = test
      .output<Change>('totals')
      .records.slice(1)
      .map(({ after }) => after?.total);
    expect(new Set(totals)).toEqual(new Set([0]));
    const commits = test.output<Change>('each').batches;
    expect(commits.length).toBeGreaterThan(3);
    for (const commit of commits) {
      expect(
        cents(commit.map(({ after }) => after ?? { balance: 0 })) -
          cents(commit.map(({ before }) => before ?? { balance: 0 })),
      ).toBe(0);
    }
    expect(await test.views.total.get()).toEqual({ total: 0, count: 30n });
  });
});

describe('a view', () => {
  async function counting(source: ScriptedSource) {
    source.announcesBackfill = true;
    const definition = over((stream, write) => {
      const db = tables(stream);
      const view = db.view('v', 'select count(*) from items');
      return { db, view, out: view.changes.pipe(write()) };
    });
    return run(definition, source);
  }

  it('shows nothing until a backfill is complete, and its readers wait', async () => {
    const source = new ScriptedSource({ id: 'int32' });
    source.send([source.insert({ id: 1 })], { backfilling: true });
    const test = await counting(source);
    const answers: unknown[] = [];
    const reads = [test.views.view.rows(), test.views.db.query('select count(*) from items')];
    for (const read of reads) void read.then((rows) => answers.push(rows));
    await test.advance(10);
    expect([answers, test.output('out').records, await test.views.view.status()]).toEqual([
      [],
      [],
      { state: 'building' },
    ]);

    source.send([source.insert({ id: 2 })]);
    expect(await Promise.all(reads)).toEqual([[{ count: 2n }], [{ count: 2n }]]);
  });

  it('goes on showing its last result through a repeated backfill, and then emits only the difference', async () => {
    const source = new ScriptedSource({ id: 'int32' });
    source.send([source.insert({ id: 1 }), source.insert({ id: 2 })]);
    const test = await counting(source);
    source.send([source.change({ op: 'truncate' }), source.insert({ id: 1 })], { backfilling: true });
    await test.settle();
    await test.crash();
    expect(await test.views.view.rows()).toEqual([{ count: 2n }]);
    source.send([source.insert({ id: 2 }), source.insert({ id: 3 })]);
    await test.settle();
    expect(told(test.output<Change>('out').records)).toEqual(['insert 2', 'update 3']);
  });

  it.each([1, 2, 3, 4])(
    'hands a sink a truncate as one transaction, even when killed half-way (seed %i)',
    async (seed) => {
      const db = shopTables();
      db.insert('public.users', ...times(200, (id) => ({ id, city: 'Oslo' })));
      const definition = over((stream, write) => {
        const view = tables(stream, { rowsPerStep: 10 }).view('v', 'select city from users');
        return { view, out: view.changes.pipe(write()) };
      });
      const test = await run(definition, db, { seed });
      db.transaction(() => {
        db.truncate('public.users');
        db.insert('public.users', { id: 5, city: 'Oslo' }, { id: 6, city: 'Rome' });
      });
      for (let kills = 0; kills < 12; kills++) {
        for (let turns = 0; turns < 6; turns++) await new Promise(setImmediate);
        await test.crash();
      }
      await test.settle();
      expect(test.output('out').batches.map((batch) => batch.length)).toEqual([200, 200]);
      expect(await test.views.view.rows()).toEqual([{ city: 'Oslo' }, { city: 'Rome' }]);
    },
  );

  it('feeds another tables(), which never sees part of its difference', async () => {
    const db = shopTables();
    db.insert('public.users', ...times(50, (id) => ({ id })));
    const definition = over((stream, write) => {
      const ids = tables(stream, { rowsPerStep: 4 }).view('ids', 'select id from users');
      const count = tables(ids.changes, { id: 'counts' }).view('count', 'select count(*) from ids');
      return { out: count.changes.pipe(write()) };
    });
    const test = await run(definition, db);
    db.truncate('public.users');
    await test.settle();
    expect(told(test.output<Change>('out').records).slice(-2)).toEqual([expect.stringMatching(/ 50$/), 'update 0']);
    expect(test.output('out').records.length).toBeLessThanOrEqual(3);
  });
});

describe('watch()', () => {
  async function watched() {
    const db = shopTables();
    db.insert('public.orders', { id: 1, total: 1 });
    const test = await run(
      over((stream) => ({ view: tables(stream).view('v', 'select id, 10 / total as n from orders order by id') })),
      db,
    );
    const commit = async (work: () => void) => {
      work();
      await test.settle();
    };
    return { db, test, commit };
  }
  const brief = ({ value }: IteratorResult<WatchEvent>) =>
    value.type === 'changes' ? told(value.changes) : value.type === 'rows' ? value.rows : value.error.code;

  it('gives the rows, each committed change, a failure, and the rows again on recovery', async () => {
    const { db, test, commit } = await watched();
    const watcher = test.views.view.watch();
    expect(brief(await watcher.next())).toEqual([{ id: 1, n: 10 }]);
    await commit(() => db.insert('public.orders', { id: 2, total: 5 }));
    await commit(() => db.delete('public.orders', { id: 1 }));
    expect([brief(await watcher.next()), brief(await watcher.next())]).toEqual([['insert 2,2'], ['delete 1,10']]);
    await commit(() => db.update('public.orders', { id: 2 }, { total: 0 }));
    expect(brief(await watcher.next())).toBe('22012');
    const next = watcher.next();
    await commit(() => db.update('public.orders', { id: 2 }, { total: 2 }));
    expect(brief(await next)).toEqual([{ id: 2, n: 5 }]);
  });

  it('resets a watcher that falls behind', async () => {
    const { db, test, commit } = await watched();
    const watcher = test.views.view.watch({ buffer: 2 });
    await watcher.next();
    for (const id of [2, 3, 4, 5]) await commit(() => db.insert('public.orders', { id, total: 1 }));
    expect(brief(await watcher.next())).toEqual(times(5, (at) => ({ id: at + 1, n: 10 })));
    await commit(() => db.delete('public.orders', { id: 5 }));
    expect(brief(await watcher.next())).toEqual(['delete 5,10']);
  });

  it('ends on its signal, on return() and with the run', async () => {
    const { test } = await watched();
    const stop = new AbortController();
    const watchers = [test.views.view.watch({ signal: stop.signal }), test.views.view.watch(), test.views.view.watch()];
    for (const watcher of watchers) await watcher.next();
    const [aborted, returned, stopped] = watchers.map((watcher) => watcher.next());
    stop.abort();
    await watchers[1]?.return?.();
    expect([(await aborted)?.done, (await returned)?.done]).toEqual([true, true]);
    await test.stop();
    expect((await stopped)?.done).toBe(true);
    await expect(test.views.view.rows()).rejects.toThrow();
  });
});

describe('with the store in view', () => {
  /** Counts the keys that are read and written, and can hold commits up. */
  function meteredStore() {
    const meter = { touched: 0, gate: Promise.resolve() };
    const inner = memoryStore();
    const store: Store = {
      name: inner.name,
      async open(context) {
        const session = await inner.open(context);
        return {
          close: () => session.close(),
          get(key) {
            meter.touched++;
            return session.get(key);
          },
          *range(range) {
            for (const entry of session.range(range)) {
              meter.touched++;
              yield entry;
            }
          },
          async commit(writes) {
            meter.touched += [...writes].length;
            await meter.gate;
            await session.commit(writes);
          },
        };
      },
    };
    return { meter, store };
  }

  async function start(sql: string, db: ReturnType<typeof shopTables>) {
    const { meter, store } = meteredStore();
    const sink = memorySink<Change>();
    const running = await pipeline(
      'shop',
      ({ read, write }) => {
        const view = tables(read('db', db), { cacheSize: 0 }).view('v', sql);
        return { view, out: view.changes.pipe(write(sink)) };
      },
      { store, logger: quiet },
    ).start();
    onTestFinished(() => running.stop({ timeout: 0 }));
    await running.caughtUp();
    return { meter, running, sink };
  }

  it('neither a reader nor a sink sees a result before it is committed', async () => {
    const db = shopTables();
    const { meter, running, sink } = await start('select id from users', db);
    const watcher = running.views.view.watch();
    await watcher.next();
    let commit = () => {};
    meter.gate = new Promise((resolve) => {
      commit = resolve;
    });
    const seen: unknown[] = [];
    const before = meter.touched;
    db.insert('public.users', { id: 1 });
    await expect.poll(() => meter.touched).toBeGreaterThan(before + 3);
    const reads = [running.views.view.rows(), watcher.next()].map((read) => read.then((value) => seen.push(value)));
    for (let turns = 0; turns < 20; turns++) await new Promise(setImmediate);
    expect([seen, sink.records]).toEqual([[], []]);
    commit();
    await Promise.all(reads);
    expect(seen).toContainEqual([{ id: 1 }]);
  });

  it.each([
    'select u.city, sum(o.total), min(o.total), count(distinct o.total) from orders o join users u on u.id = o.user_id group by 1',
    'select u.id, count(o.id) from users u left join orders o on o.user_id = u.id group by u.id',
    'select id from orders order by total desc, id limit 5',
    'select * from (select id, rank() over (partition by user_id order by total desc) from orders) r where rank <= 3',
    'select id from orders where total > (select avg(total) from orders)',
    'select id from orders o where total = (select max(total) from orders where user_id = o.user_id)',
    'select id from orders where id not in (select total from orders where total > 10)',
    'select total from orders except select id from users',
  ])('one changed row of 3,000 touches few keys: %s', async (sql) => {
    const db = shopTables(1000);
    db.insert('public.users', { id: 0, city: 'Oslo' }, { id: 1, city: 'Rome' });
    db.insert('public.orders', ...times(3000, (id) => ({ id, user_id: id % 2, total: id })));
    const { meter, running } = await start(sql, db);
    expect(meter.touched).toBeGreaterThan(3000);
    meter.touched = 0;
    db.update('public.orders', { id: 2999 }, { total: 9000 });
    await running.caughtUp();
    expect(meter.touched).toBeLessThan(200);
  });
});
