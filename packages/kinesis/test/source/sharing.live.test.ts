import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { callbackSink, pipeline } from '@tailrace/core';
import {
  bundleScript,
  query,
  seededRandom,
  serverForSuite,
  spawnNode,
  startKinesis,
  startPostgres,
  waitFor,
} from '@tailrace/dev';
import { postgresStore } from '@tailrace/postgres';
import { describe, expect, test } from 'vitest';
import { afterTest } from '../after-test.ts';
import { gate } from '../support.ts';
import { aggregate, logger, numbers, producer, setUp, shardId } from './support.ts';

const [kinesis, postgres] = await Promise.all([serverForSuite(startKinesis), serverForSuite(startPostgres)]);
const KEYS = 64;
const partOf = (key) => createHash('md5').update(key).digest()[0] >> 2;
// One key in each 64th of the hash range, so that even the narrowest shard gets records.
const candidates = numbers(1, 1000).map((number) => `key ${number}`);
const keys = numbers(0, KEYS - 1).map((part) => candidates.find((key) => partOf(key) === part));
const keyOf = (number) => keys[number % KEYS];
const byKey = (list) => list.toSorted((a, b) => (a % KEYS) - (b % KEYS));

describe.skipIf(!kinesis || !postgres).concurrent('processes that share a stream', () => {
  test('killed, frozen and added while shards split and merge, write each record once and in order', async () => {
    const [stream, url, script] = await Promise.all([
      kinesis.createStream(undefined, 4),
      postgres.createDatabase(),
      bundleScript(new URL('member.ts', import.meta.url)),
    ]);
    await query(url, 'create table seen (place bigserial, key text, n int, pid int)');
    const { put, split, merge } = producer(kinesis, stream);
    const random = seededRandom(5);
    const alive = new Set();
    const expected = [];
    let written = 0;

    function launch() {
      const child = spawnNode([script], { args: [stream, url], env: { AWS_ENDPOINT_URL: kinesis.endpoint } });
      afterTest(() => child.kill());
      alive.add(child);
      return child;
    }
    async function write() {
      await put(numbers(written + 1, written + KEYS), keyOf);
      const bundled = [1, 2, 3].map((round) => written + round * KEYS + 1);
      const parts = bundled.map((number) => ({ key: 0, data: Buffer.from(String(number)) }));
      await put([aggregate({ keys: [keyOf(bundled[0])], parts })], () => keyOf(bundled[0]));
      expected.push(...numbers(written + 1, written + KEYS), ...bundled);
      written += 4 * KEYS;
    }
    const count = async (condition) => (await query(url, `select count(*)::int from seen where ${condition}`))[0].count;
    async function writeUntil(what, isDone) {
      const probe = async () => {
        for (const { process, output } of alive) if (process.exitCode !== null) throw new Error(output);
        await write();
        return isDone();
      };
      await waitFor(what, probe, { interval: random.int(40, 120) });
    }
    /** Keeps writing until each of these has delivered something that was written after this call. */
    function untilAtWork(...children) {
      const from = written;
      const haveWritten = () =>
        Promise.all(children.map(({ process }) => count(`n > ${from} and pid = ${process.pid}`)));
      return writeUntil('the processes to deliver', async () => (await haveWritten()).every(Boolean));
    }
    function untilAllKeysMove() {
      const [first, last] = [written + 1, written + KEYS];
      return writeUntil('every key to move', async () => (await count(`n between ${first} and ${last}`)) >= KEYS);
    }
    async function kill(child) {
      alive.delete(child);
      await child.kill();
    }

    await write();
    const [first, second] = [launch(), launch()];
    await untilAtWork(first, second);
    await split(random.int(0, 3));
    const third = launch();
    await untilAtWork(third);

    // Its shards close while it is frozen, so others must finish them before anyone begins their children.
    second.process.kill('SIGSTOP');
    await write();
    await merge(0);
    await write();
    await merge(1);
    await split(0);
    await untilAllKeysMove();
    second.process.kill('SIGCONT');
    await untilAtWork(second);

    await split(random.int(0, 3));
    await write();
    await kill(random.pick([first, second, third]));
    await merge(random.int(0, 2));
    await untilAtWork(launch());
    await kill(random.pick([...alive]));
    await untilAllKeysMove();

    await waitFor('every record', async () => (await count('true')) >= expected.length);
    const seen = await query(url, 'select n from seen order by place');
    expect(byKey(seen.map(({ n }) => n))).toEqual(byKey(expected));
  }, 120_000);

  test("a child waits until another process has delivered its parent, and expired shards' rows are removed", async () => {
    const { source, put, split, standIn, callsOf } = await setUp(kinesis, 2);
    const url = await postgres.createDatabase();
    const received = [];
    const held = gate();
    const isInFirst = (n) => n % KEYS < KEYS / 2;
    let heldAfter = Infinity;
    async function launch(member) {
      const sink = callbackSink(async (records) => {
        if (records.some((n) => n > heldAfter && isInFirst(n))) await held.opened;
        received.push(...records.map((n) => ({ member, n })));
      });
      const define = ({ read, write }) => ({ out: read('in', source()).pipe(write(sink)) });
      const running = await pipeline('shop', define, { logger, store: postgresStore({ url }) }).start();
      afterTest(() => running.stop({ timeout: 0 }));
      return running;
    }
    const members = [await launch(0), await launch(1)];
    let written = 0;
    async function write() {
      await put(numbers(written + 1, written + KEYS), keyOf);
      written += KEYS;
    }
    await waitFor('each to read one shard alone', async () => {
      const before = received.length;
      await write();
      await waitFor('the records', () => new Set(received.map(({ n }) => n)).size === written);
      const round = received.slice(before);
      const distinct = (toLabel) => new Set(round.map(toLabel)).size;
      return distinct(({ member }) => member) === 2 && distinct(({ member, n }) => `${member} ${isInFirst(n)}`) === 2;
    });

    // The reader of the first shard is held up, and the other would be dealt one of its children.
    const other = received.findLast(({ n }) => !isInFirst(n)).member;
    heldAfter = written;
    await write();
    await split();
    await write();
    const lists = callsOf('ListShards').length;
    const caughtUp = members[other].caughtUp();
    await waitFor('a fresh list', () => callsOf('ListShards').length > lists);
    // Longer than a process takes to look at the others' positions again.
    await sleep(1200);
    const begun = callsOf('GetShardIterator').map(({ input }) => input.ShardId);
    expect(new Set(begun)).toEqual(new Set([shardId(0), shardId(1)]));

    held.open();
    await caughtUp;
    // A shard that changes hands can repeat records into a sink without transactions.
    expect(byKey([...new Set(received.map(({ n }) => n))])).toEqual(byKey(numbers(1, written)));

    standIn.onReply = (action, body) => action === 'ListShards' && body.Shards.splice(0, 1);
    await Promise.all(members.map((member) => member.caughtUp()));
    const rows = () => query(url, 'select split from tailrace.split_checkpoints order by split');
    const shardRows = async () => (await rows()).flatMap((row) => row.split.match(/shardId-\d+/) ?? []);
    await waitFor('the rows to go', async () => (await shardRows()).length === 3);
    expect(await shardRows()).toEqual([1, 2, 3].map(shardId));
  });
});
