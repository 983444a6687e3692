import { bundleScript, query, scratchDir, seededRandom, spawnNode } from '@tailrace/dev';
import { expect, it } from 'vitest';
import { afterTest, range } from './tap.ts';

const ACCOUNTS = 1500;

export function pipelineSuite({ database, postgres }) {
  it('ends with an exact SQL target and view after kills, while collections are added and removed', async () => {
    const { url, db, t, transact } = await database();
    const notes = db.collection('notes');
    const accountOf = (_id, balance) => ({ _id, city: `c${_id % 5}`, balance, tags: [_id] });
    await t.insertMany(range(ACCOUNTS).map((_id) => accountOf(_id, 100)));
    await notes.insertMany(range(600).map((_id) => ({ _id, n: 0 })));
    const [target, script] = await Promise.all([
      postgres.createDatabase(),
      bundleScript(new URL('child.ts', import.meta.url)),
    ]);
    const store = scratchDir('store');
    afterTest(store.remove);

    const random = seededRandom(7);
    let [isWriting, writes] = [true, 0];
    const writing = (async () => {
      for (; isWriting; writes++) {
        const [from, to, _id] = [random.int(0, ACCOUNTS - 1), random.int(0, ACCOUNTS - 1), random.int(0, 700)];
        await transact(async (options) => {
          await t.updateOne({ _id: from }, { $inc: { balance: -7 }, $push: { tags: writes } }, options);
          const gone = await t.findOneAndDelete({ _id: to }, options);
          await t.insertOne(accountOf(to, gone.balance + 7), options);
          if (writes % 3 === 0) await notes.deleteOne({ _id }, options);
          else await notes.updateOne({ _id }, { $inc: { n: 1 } }, { ...options, upsert: true });
        });
      }
    })();
    afterTest(() => {
      isWriting = false;
      return writing;
    });

    let child = null;
    let commands = 0;
    const restart = async () => {
      await child?.kill();
      child = spawnNode([script], { args: [JSON.stringify({ url, target, directory: store.path })] });
      await child.waitForLine('started');
    };
    afterTest(() => child.kill());
    /** Every view that is shown must be at a transaction's end, where the balances add up. */
    const ask = async (command, table = '-') => {
      const line = `${command} ${table} ${commands++}`;
      child.process.stdin.write(`${line}\n`);
      const rows = JSON.parse((await child.waitForLine(`${line} done`)).split(' done ')[1]);
      if (rows.length > 0) expect(rows.reduce((sum, { total }) => sum + Number(total), 0)).toBe(ACCOUNTS * 100);
      return rows;
    };
    const letWritesPass = async () => {
      const goal = writes + random.int(3, 20);
      while (writes < goal) await ask('view');
    };

    await restart();
    await letWritesPass();
    await restart();
    await ask('catch-up');
    for (const command of ['add', 'remove', 'add']) {
      await ask(command, 'notes');
      await letWritesPass();
      await restart();
    }
    await ask('backfill', 't');
    await letWritesPass();
    await restart();
    await letWritesPass();
    isWriting = false;
    await writing;

    const view = await ask('catch-up');
    const cities = [{ $group: { _id: '$city', total: { $sum: '$balance' } } }];
    expect(Object.fromEntries(view.map(({ city, total }) => [city, Number(total)]))).toEqual(
      Object.fromEntries((await t.aggregate(cities).toArray()).map(({ _id, total }) => [_id, total])),
    );
    const copied = async (name, columns) => {
      const [{ schema }] = await query(
        target,
        `select schemaname as schema from pg_tables where tablename = '${name}'`,
      );
      const rows = await query(target, `select _id::int, ${columns} from ${schema}.${name} order by 1`);
      return rows.map(({ _extra, ...row }) => ({ ...row, ..._extra }));
    };
    expect(await copied('t', 'city, balance::int, _extra')).toEqual(await t.find().sort({ _id: 1 }).toArray());
    expect(await copied('notes', '_extra')).toEqual(await notes.find().sort({ _id: 1 }).toArray());
  });
}
