import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { callbackSink, pipeline } from '@tailrace/core';
import { query, seededRandom, serverForSuite, spawnNode, startKinesis, startPostgres, waitFor } from '@tailrace/dev';
import { postgresStore } from '@tailrace/postgres';
import { build } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { gate } from '../support.ts';
import { aggregate, logger, numbers, producer, setUp, shardId } from './support.ts';

const [kinesis, postgres] = await Promise.all([serverForSuite(startKinesis), serverForSuite(startPostgres)]);
const KEYS = 24;
const keyOf = (number) => `key ${number % KEYS}`;
const byKey = (list) => list.toSorted((a, b) => (a % KEYS) - (b % KEYS));

/** As one file, the script starts in a fraction of the time. */
async function bundleMember() {
  const outfile = fileURLToPath(new URL('../../node_modules/.cache/member.mjs', import.meta.url));
  await build({
    entryPoints: [fileURLToPath(new URL('member.ts', import.meta.url))],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    conditions: ['tailrace-source'],
    external: ['lmdb', 'pg', 'pg-*'],
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  });
  return outfile;
}

describe.skipIf(!kinesis || !postgres)('processes that share a stream', () => {
  test('killed, frozen and added while shards split and merge, write each record once and in order', async () => {
    const [stream, url, script] = await Promise.all([
      kinesis.createStream(undefined, 4),
      postgres.createDatabase(),
      bundleMember(),
    ]);
    await query(url, 'create table seen (place bigserial, key text, n int, pid int)');
    const { put, split, merge } = producer(kinesis, stream);
    const random = seededRandom(5);
    const alive = new Set();
    const expected = [];
    let written = 0;

    function launch() {
      const child = spawnNode([script], { args: [stream, url], env: { AWS_ENDPOINT_URL: kinesis.endpoint } });
      onTestFinished(() => child.kill());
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
    const { stream, source, put, merge, standIn, callsOf } = await setUp(kinesis, 2);
    const url = await postgres.createDatabase();
    const received = [];
    const held = gate();
    let holder = -1;
    async function launch(member) {
      const sink = callbackSink(async (records) => {
        if (member === holder) await held.opened;
        received.push(...records.map((n) => ({ member, n })));
      });
      const define = ({ read, write }) => ({ out: read('in', source()).pipe(write(sink)) });
      const running = await pipeline('shop', define, { logger, store: postgresStore({ url }) }).start();
      onTestFinished(() => running.stop({ timeout: 0 }));
      return running;
    }
    const members = [await launch(0), await launch(1)];
    let written = 0;
    async function write() {
      await put(numbers(written + 1, written + KEYS), keyOf);
      written += KEYS;
    }
    await waitFor('both to read', async () => {
      const before = received.length;
      await write();
      await waitFor('the records', () => new Set(received.map(({ n }) => n)).size === written);
      return new Set(received.slice(before).map(({ member }) => member)).size === 2;
    });

    // The reader of the second shard is not the one that is dealt the only child.
    const inSecond = Number((await kinesis.readStream(stream))[shardId(1)].at(-1).data);
    holder = received.findLast(({ n }) => n === inSecond).member;
    const before = written;
    received.length = 0;
    await write();
    await merge();
    await write();
    const rows = () => query(url, 'select split, checkpoint from tailrace.split_checkpoints order by split');
    await waitFor('one parent to end', async () => (await rows()).some(({ checkpoint }) => checkpoint.position?.ended));
    const lists = callsOf('ListShards').length;
    const caughtUp = members[1 - holder].caughtUp();
    await waitFor('a fresh list', () => callsOf('ListShards').length > lists);
    // Longer than a process takes to look at the others' positions again.
    await sleep(1200);
    expect(callsOf('GetShardIterator').map(({ input }) => input.ShardId)).not.toContain(shardId(2));

    held.open();
    await caughtUp;
    expect(byKey(received.map(({ n }) => n))).toEqual(byKey(numbers(before + 1, written)));

    standIn.onReply = (action, body) => action === 'ListShards' && body.Shards.splice(0, 2);
    await Promise.all(members.map((member) => member.caughtUp()));
    const shardRows = async () => (await rows()).flatMap(({ split }) => split.match(/shardId-\d+/) ?? []);
    await waitFor('the rows to go', async () => (await shardRows()).length === 1);
    expect(await shardRows()).toEqual([shardId(2)]);
  });
});
