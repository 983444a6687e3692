import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  bundleScript,
  connect,
  query,
  scratchDir,
  seededRandom,
  serverForSuite,
  spawnNode,
  startKinesis,
  startPostgres,
} from '../src/index.ts';

const postgres = await serverForSuite(startPostgres);
const kinesis = await serverForSuite(startKinesis);

const ACCOUNTS = 200;
const EXPECTED_HISTORY = `
  select account, (count(*) over w)::int as count, (sum(amount) over w)::int as total
  from payments window w as (partition by account order by id) order by 1, 2`;

describe.skipIf(!postgres || !kinesis)('a running total into two tables and a stream', () => {
  it('is exact after twenty kills', { timeout: 300_000 }, async () => {
    const [source, first, second] = [
      await postgres.createDatabase(),
      await postgres.createDatabase(),
      await postgres.createDatabase(),
    ];
    const store = scratchDir('store');
    onTestFinished(store.remove);
    await kinesis.createStream('totals', 2);
    await query(
      source,
      `
      create table payments (id bigserial primary key, account text not null, amount bigint not null);
      insert into payments (account, amount) select 'a' || n % ${ACCOUNTS}, n from generate_series(1, 500) n`,
    );
    const script = await bundleScript(new URL('fixtures/running-total.ts', import.meta.url));
    const launch = () =>
      spawnNode([script], {
        args: [store.path, source, first, second],
        env: { AWS_ENDPOINT_URL: kinesis.endpoint },
      });

    const random = seededRandom(20);
    const writer = await connect(source);
    onTestFinished(() => writer.end());
    for (let kill = 0; kill < 20; kill++) {
      const child = launch();
      // The first kills fall into the backfill. Payments wait for its end, so that they are counted in the order of their ids.
      await child.waitForLine(kill === 2 ? 'caught up' : 'started');
      let alive = true;
      const killed = sleep(random.int(0, 350))
        .then(() => child.kill())
        .finally(() => {
          alive = false;
        });
      while (alive && kill >= 2) {
        const payments = `select 'a' || (n * $1::int) % ${ACCOUNTS}, n + $1::int from generate_series(1, $2) n`;
        await writer.query(`insert into payments (account, amount) ${payments}`, [
          random.int(1, 999),
          random.int(1, 5),
        ]);
        await sleep(2);
      }
      expect(await killed, child.output).toEqual({ code: null, signal: 'SIGKILL' });
    }
    const last = launch();
    await last.waitForLine('caught up');
    await last.kill();

    const history = await query(source, EXPECTED_HISTORY);
    const read = (url, table) => query(url, `select account, count::int, total::int from ${table} order by 1, 2`);
    expect(history.length).toBeGreaterThan(600);
    expect(await read(second, 'history')).toEqual(history);
    expect(await read(first, 'latest')).toEqual([...new Map(history.map((row) => [row.account, row])).values()]);

    // A repeat is identical, so it drops out here; a gap or a changed repeat does not.
    const messages = new Set(
      Object.values(await kinesis.readStream('totals'))
        .flat()
        .map(({ data }) => String(data)),
    );
    const streamed = Array.from(messages, (text) => JSON.parse(text));
    const order = [...new Set(history.map(({ account }) => account))];
    expect(order.flatMap((account) => streamed.filter((row) => row.account === account))).toEqual(history);
    expect(streamed).toHaveLength(history.length);
  });
});
