import { seededRandom } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { tables } from '../src/index.ts';
import { Bags } from '../src/state/bags.ts';
import { RedoLog } from '../src/state/redo-log.ts';
import { ScratchState } from '../src/state/scratch-state.ts';
import { numberKey } from '../src/state/space.ts';
import { Storage } from '../src/state/storage.ts';
import { over, run, shopTables, times } from './support/shop.ts';

it.each([0, 300_000, 1_000_000, 2 ** 27])('logged values survive eviction and restarts with a cache of %i', (size) => {
  const random = seededRandom(size);
  const state = new ScratchState();
  const keysIn = (from, to) => [...state.range({ from, to })].length;
  const open = () => {
    RedoLog.recover(state);
    const storage = new Storage(state, size);
    return { storage, bags: new Bags(storage, 'j', { mayLag: true }) };
  };
  let { storage, bags } = open();
  const totals = times(1500, () => 0);
  let longestLog = 0;
  for (let epoch = 0; epoch < 150; epoch++) {
    for (const at of times(random.pick([1, 30, 400]), () => random.int(0, totals.length - 1))) {
      const bag = bags.get(numberKey(at));
      if (bag.total !== totals[at]) expect.fail(`key ${at} has ${bag.total}, not ${totals[at]}, in epoch ${epoch}`);
      const weight = bag.total > 0 && random.chance(0.4) ? -bag.total : 1;
      bags.add(bag, 'row', weight);
      totals[at] += weight;
    }
    storage.writeBack();
    longestLog = Math.max(longestLog, keysIn('\x01', '\x02'));
    if (random.chance(0.1)) ({ storage, bags } = open());
  }

  ({ bags } = open());
  expect(totals.map((_, at) => bags.get(numberKey(at)).total)).toEqual(totals);
  expect([keysIn('\x01', '\x02'), keysIn('j', 'k')]).toEqual([0, totals.filter(Boolean).length]);
  expect(longestLog > 0).toBe(size > 0);
  expect(longestLog).toBeLessThanOrEqual(size / 3 / 4096);
});

it('a join whose rows are only in the log goes on after a crash', async () => {
  const db = shopTables(1000);
  db.insert('public.users', ...times(900, (id) => ({ id, city: 'a' })));
  db.insert('public.orders', ...times(900, (id) => ({ id, user_id: id, total: 1 })));
  const sql = 'select city, sum(total)::int from users u join orders o on o.user_id = u.id group by 1 order by 1';
  const test = await run(
    over((changes) => ({ view: tables(changes).view('v', sql) })),
    db,
  );
  await test.crash();
  db.transaction(() => {
    for (let id = 0; id < 900; id += 3) db.update('public.users', { id }, { city: 'b' });
  });
  await test.settle();
  expect(await test.views.view.rows()).toEqual([
    { city: 'a', sum: 600 },
    { city: 'b', sum: 300 },
  ]);
});
