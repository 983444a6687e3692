import { setTimeout as sleep } from 'node:timers/promises';
import {
  bundleScript,
  query,
  seededRandom,
  serverForSuite,
  spawnNode,
  startKafka,
  startPostgres,
  waitFor,
} from '@tailrace/dev';
import { memorySource } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { peersOf, range, rigFor } from './support.ts';

const postgres = await serverForSuite(startPostgres);
const kafka = await serverForSuite(() => startKafka({ nodes: 3 }));

const KEYS = 60;
const patient = { timeout: 150_000, interval: 200 };

describe.skipIf(!kafka || !postgres)('three brokers', () => {
  it('gets each record into PostgreSQL once, in order per key, while processes and a broker come and go', async (t) => {
    const random = seededRandom(Number(process.env.SEED ?? 1));
    const topic = await peersOf(kafka).topic({ partitions: 12 });
    const url = await postgres.createDatabase();
    await query(url, 'create table events (arrival bigserial, key int, n int)');
    const stored = async () => Number((await query(url, 'select count(*) from events'))[0].count);

    // The records reach the topic through the exactly-once sink, so that it meets the broker's restart too.
    const source = memorySource();
    const feeder = await rigFor(kafka, t).writing(source, { topic }).start();
    let sent = 0;
    const feed = setInterval(() => source.transaction(range(KEYS).map((key) => ({ key, n: sent++ }))), 100);
    t.onTestFinished(() => clearInterval(feed));

    const script = await bundleScript(new URL('fixtures/share.ts', import.meta.url));
    const spawn = () => {
      const child = spawnNode([script], { args: [kafka.endpoint, topic, url] });
      t.onTestFinished(() => child.kill());
      return child;
    };
    const workers = range(3).map(spawn);
    const allWrite = () =>
      waitFor(
        'every process to write',
        () => {
          for (const { process, output } of workers) expect(process.exitCode, output).toBeNull();
          return workers.every(({ lines }) => lines.includes('writing'));
        },
        patient,
      );
    const pick = () => Math.floor(random.next() * workers.length);
    const troubles = {
      kill: () => workers.splice(pick(), 1, spawn())[0].kill(),
      add: () => workers.push(spawn()),
      async freeze() {
        const { process } = workers[pick()];
        process.kill('SIGSTOP');
        // Past the session timeout, so that it wakes up believing in partitions that are another's.
        await sleep(4000 + random.next() * 1000);
        process.kill('SIGCONT');
      },
    };

    await allWrite();
    const node = Math.floor(random.next() * 3);
    const restart = kafka.crash(node).then(() => kafka.start(node));
    const ahead = ['freeze', 'kill', 'add', 'kill', 'freeze'];
    while (ahead.length > 0) {
      const [trouble] = ahead.splice(Math.floor(random.next() * ahead.length), 1);
      const before = await stored();
      await troubles[trouble]();
      await waitFor(`progress after the ${trouble}`, async () => (await stored()) > before, patient);
      await sleep(random.next() * 1000);
    }
    await restart;
    await allWrite();
    clearInterval(feed);
    await feeder.caughtUp();

    // One that is told to stop first waits for the whole topic, whoever reads it.
    const [last] = workers;
    expect(await last.kill('SIGTERM'), last.output).toEqual({ code: 0, signal: null });
    const rows = await query(url, 'select n from events order by key, arrival');
    const expected = range(KEYS).flatMap((key) => range(sent / KEYS).map((round) => round * KEYS + key));
    expect(rows.map(({ n }) => n)).toEqual(expected);
  }, 400_000);
});
