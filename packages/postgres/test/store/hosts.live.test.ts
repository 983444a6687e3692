import { setTimeout as sleep } from 'node:timers/promises';
import { bundleScript, query, serverForSuite, spawnNode, startPostgres, waitFor } from '@tailrace/dev';
import { describe, expect, onTestFinished, test } from 'vitest';

const postgres = await serverForSuite(() => startPostgres({ settings: { wal_sender_timeout: '3s' } }));
const script = await bundleScript(new URL('host.ts', import.meta.url));
/** Longer than any test, so that a takeover cannot be owed to a lapse. */
const AN_HOUR = 3_600_000;

/** Source, target and store share one database. */
async function shop(name, leaseTimeout) {
  const url = await postgres.createDatabase();
  await query(url, 'create table payments (id serial primary key, amount int)');
  let paid = 0;
  async function pay() {
    await query(url, 'insert into payments (amount) select 1 from generate_series(1, 100)');
    paid += 100;
  }
  return {
    url,
    pay,
    async host(state) {
      const child = spawnNode([script], { args: [name, url, String(leaseTimeout)] });
      onTestFinished(() => child.kill());
      await child.waitForLine(state);
      return child;
    },
    /** A last, distinct payment shows when the total is complete. */
    async expectExactTotal() {
      await query(url, 'insert into payments (amount) values (1000000)');
      paid += 1_000_000;
      const total = async () => (await query(url, 'select state from totals').catch(() => []))[0]?.state;
      await waitFor('the last payment', async () => Math.floor((await total()) / 1e6) >= Math.floor(paid / 1e6));
      expect(await total()).toBe(paid);
    },
  };
}

describe.skipIf(!postgres)('several hosts', () => {
  test('a standby takes over at once from a host that stops, and from one that dies', async () => {
    const { host, pay, expectExactTotal } = await shop('deploy', AN_HOUR);
    let active = await host('running');
    for (const [signal, exit] of [
      ['SIGTERM', { code: 0 }],
      ['SIGKILL', { signal: 'SIGKILL' }],
    ]) {
      const standby = await host('standby');
      await expectExactTotal();
      expect(standby.lines).not.toContain('running');
      await pay();
      expect(await active.kill(signal)).toMatchObject(exit);
      await pay();
      await standby.waitForLine('running');
      active = standby;
    }
    await expectExactTotal();
  });

  test('a standby takes over from a frozen host, which stops as fenced when it wakes', async () => {
    const { host, pay, expectExactTotal } = await shop('freeze', 3000);
    const first = await host('running');
    const second = await host('standby');
    await pay();
    first.process.kill('SIGSTOP');
    await pay();
    await second.waitForLine('running');
    await expectExactTotal();
    first.process.kill('SIGCONT');
    expect(await first.waitForLine('ended')).toBe('ended as fenced');
    await expectExactTotal();
  });

  test("a host rides out a server restart, and stays quiet on the source's own server when idle", async () => {
    const { url, host, pay, expectExactTotal } = await shop('quiet', 15_000);
    await host('running');
    await host('standby');
    await pay();
    await postgres.restart();
    await pay();
    await expectExactTotal();

    const transactionId = async () => (await query(url, 'select pg_current_xact_id()::text::int as id'))[0].id;
    const before = await transactionId();
    await sleep(4000);
    expect((await transactionId()) - before).toBeLessThan(20);
  });
});
