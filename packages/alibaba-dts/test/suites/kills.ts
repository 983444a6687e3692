import { bundleScript, query, scratchDir, spawnNode, waitFor } from '@tailrace/dev';
import { expect, it } from 'vitest';
import { bankOf } from '../support/bank.ts';
import { FILLER, newInstance, postgres, range } from '../support/service.ts';

const script = await bundleScript(new URL('../fixtures/bank.ts', import.meta.url));
const VIEW = 'select city, count(*) as accounts, sum(balance) as total from bank.accounts group by city';

async function stageOf({ onTestFinished }, seed) {
  const bank = bankOf(seed);
  const [instance, url] = await Promise.all([newInstance(bank.opening), postgres.createDatabase()]);
  const [home, children] = [scratchDir('alibaba-dts'), []];
  onTestFinished(() => Promise.all(children.map((child) => child.kill())).then(() => home.remove()));

  /** Waits for the target, and checks at each look that it shows whole transactions. */
  const reach = (step) =>
    waitFor(
      `step ${step}`,
      async () => {
        const failed = children.find(({ process }) => process.exitCode !== null);
        if (failed) throw new Error(failed.output);
        if (!(await query(url, "select to_regclass('bank.ledger') as found"))[0].found) return false;
        const sql = 'select sum(balance)::int as total, (select max(step)::int from bank.ledger) from bank.accounts';
        const [{ total, max }] = await query(url, sql);
        expect(total).toBe(0);
        return max >= step;
      },
      { timeout: 90_000 },
    );

  return {
    bank,
    instance,
    url,
    reach,
    start({ view, store = 'one', ...more }) {
      const input = { dts: { ...instance.options, ...more }, url, view, directory: `${home.path}/${store}` };
      children.push(spawnNode([script], { args: [JSON.stringify(input)] }));
      return children.at(-1);
    },
    async expectExact() {
      await reach(bank.steps());
      expect(await query(url, 'select id::text, city, balance::text from bank.accounts a order by a.id')).toEqual(
        bank.rows(),
      );
      const steps = await query(url, 'select step::int from bank.ledger order by step');
      expect(steps.map(({ step }) => step)).toEqual(range(bank.steps()));
    },
  };
}

it('leaves a SQL target and a view exact after kills, and after a new cluster sends the feed again', async (t) => {
  const { bank, instance, url, reach, start, expectExact } = await stageOf(t, 1);
  const feed = [...bank.opening];
  let sent = feed.length;
  for (const round of range(3)) {
    const child = start({ view: VIEW });
    feed.push(...bank.transfers(110));
    // The kill comes while slices arrive, and the feed ends inside a transaction.
    const sending = (async () => {
      await child.waitForLine('started');
      while (sent < feed.length - 4) {
        const from = sent;
        sent = Math.min(from + 53, feed.length - 4);
        await instance.send(feed.slice(from, sent));
      }
    })();
    await reach(bank.steps() - 60);
    await Promise.all([child.kill(), sending]);
    if (round === 2)
      await instance.switchCluster(
        range(7).map(() => FILLER),
        feed.slice(0, sent),
      );
  }
  start({ view: VIEW });
  await instance.send(feed.slice(sent));
  await expectExact();
  const difference = `(table totals except all (${VIEW})) union all ((${VIEW}) except all table totals)`;
  await waitFor('the view', async () => (await query(url, difference)).length === 0);
  expect((await query(url, 'table totals')).length).toBeGreaterThan(1);
});

it('lets a standby take over from a killed member, and leaves the target exact', async (t) => {
  const { bank, instance, reach, start, expectExact } = await stageOf(t, 2);
  const members = ['one', 'two'].map((store) => start({ mode: 'subscribe', sessionTimeout: 3000, store }));
  await Promise.all(members.map((member) => member.waitForLine('started')));
  await instance.send(bank.transfers(40));
  await reach(40);

  const countOf = (member) => Number(member.lines.at(-1).slice('read '.length)) || 0;
  const [before, last] = [members.map(countOf), bank.transfers(41)];
  await instance.send(last.slice(0, -2));
  await reach(80);
  const active = await waitFor('a count', () => members.find((member, at) => countOf(member) > before[at]));
  await active.kill();
  await instance.send(last.slice(-2), bank.transfers(40));
  await expectExact();
  // The target holds the position, so the group's checkpoint stays as the vendor's SDK reads it.
  expect((await instance.checkpoint()).metadata).toMatch(/^\d{10}$/);
});
