import { setTimeout as sleep } from 'node:timers/promises';
import { batch, json, memoryStore } from '@tailrace/core';
import { bundleScript, spawnNode, waitFor } from '@tailrace/dev';
import { kafkaSink, kafkaSource } from '@tailrace/kafka';
import { memorySink, memorySource } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { AT } from '../../src/client/batches.ts';
import { brokers, faultyPath, kafka, peers, rig } from '../broker.ts';
import { failureOf, fresh, range } from '../support.ts';

const numbersIn = async (topic) => (await peers.read(topic)).map(({ payload }) => JSON.parse(payload));

/** The start of a request's header. */
const request = (apiKey, version) => Buffer.of(0, apiKey, 0, version, 0, 0);
const [PRODUCE, END_TRANSACTION] = [request(0, 7), request(26, 1)];

it.for(['exactly-once', 'at-least-once'])(
  'keeps 50 sends in order and single when replies are lost, %s',
  async (guarantee, t) => {
    const [topic, { proxy, reach }, source] = [await peers.topic(), await faultyPath(t), memorySource()];
    const sink = kafkaSink({ brokers, topic, guarantee, reach });
    const running = await rig(t)
      .define(({ read, write }) => ({ out: read('in', source).pipe(batch({ records: 1 }), write(sink)) }))
      .start();
    const losses = proxy.dropReplyAfter('"n":10}').then(() => proxy.dropReplyAfter(PRODUCE, { skip: 5 }));
    for (const n of range(50)) source.push({ n });
    await Promise.all([losses, running.caughtUp()]);
    expect((await numbersIn(topic)).map(({ n }) => n)).toEqual(range(50));
  },
);

it("writes once when a commit's reply is lost, and goes on under an epoch that a late repeat cannot touch", async (t) => {
  const [topic, { proxy, reach }, source] = [await peers.topic(), await faultyPath(t), memorySource([1])];
  const running = await rig(t).writing(source, { topic, reach }).start();
  await running.caughtUp();
  const lost = proxy.dropReplyAfter(END_TRANSACTION);
  source.push(2);
  await lost;
  source.push(3);
  await running.caughtUp();
  expect(await numbersIn(topic)).toEqual([1, 2, 3]);
  const epochs = (await peers.batches(topic)).map(({ bytes }) => bytes.readInt16BE(AT.producerEpoch));
  expect(epochs.at(-1)).toBeGreaterThan(epochs[0]);
});

it('stops a process that another has taken over from, and leaves the successor undisturbed', async (t) => {
  const [topic, name, source] = [await peers.topic(), fresh('pipeline'), memorySource([1])];
  const warnings = [];
  const logger = { debug() {}, info() {}, error() {}, warn: (message) => warnings.push(message) };
  const old = await rig(t).writing(source, { topic }, { name }).start();
  await old.caughtUp();
  const successor = await rig(t).writing(source, { topic }, { name, logger }).start();
  source.push(2);
  expect((await failureOf(old.done)).kind).toBe('fenced');
  source.push(3);
  await successor.caughtUp();
  expect(await numbersIn(topic)).toEqual([1, 2, 3]);
  expect(warnings.filter((warning) => warning.includes('EPOCH'))).toEqual([]);
});

it('writes a source transaction that spans epochs as one, or says that it does not fit the timeout', async (t) => {
  const [topic, source] = [await peers.topic(), memorySource([], { chunkSize: 10 })];
  source.transaction(range(600));
  const same = { name: fresh('pipeline'), store: memoryStore(), memory: 65_536 };
  const slow = { encode: (n) => sleep(n === 590 ? 3500 : 0, json().encode(n)) };
  const error = await failureOf(rig(t).writing(source, { topic, format: slow, transactionTimeout: 1500 }, same).pass());
  expect(error).toMatchObject({
    kind: 'config',
    message: expect.stringMatching(/more than 1500 ms.*transactionTimeout/),
  });
  expect(await numbersIn(topic)).toEqual([]);
  await rig(t).writing(source, { topic }, same).pass();
  expect(await numbersIn(topic)).toEqual(range(600));
});

it('finds its checkpoint behind those of others, and refuses a topic that would lose it', async (t) => {
  const [topic, source] = [await peers.topic(), memorySource([1])];
  const checkpointTopic = await peers.topic({ config: { 'cleanup.policy': 'compact' } });
  const name = fresh('pipeline');
  await rig(t).writing(source, { topic, checkpointTopic }, { name }).pass();
  await peers.send(
    checkpointTopic,
    range(500).map((n) => ({ key: `other.${n}`, value: '{}' })),
  );
  source.push(2);
  await rig(t).writing(source, { topic, checkpointTopic }, { name }).pass();
  expect(await numbersIn(topic)).toEqual([1, 2]);

  await peers.send(checkpointTopic, [{ key: `${name}.out`, value: '{"format":2}' }]);
  expect((await failureOf(rig(t).writing(source, { topic, checkpointTopic }, { name }).start())).kind).toBe('store');
  const error = await failureOf(
    rig(t)
      .writing(source, { topic, checkpointTopic: await peers.topic() })
      .start(),
  );
  expect(error.message).toContain('cleanup.policy');
});

it('names the record when the size limit is lowered while it runs', async (t) => {
  const [topic, source, deadLetter] = [await peers.topic(), memorySource([1]), memorySink()];
  const running = await rig(t).writing(source, { topic }, { deadLetter }).start();
  await running.caughtUp();
  const resources = [{ type: 2, name: topic, configEntries: [{ name: 'max.message.bytes', value: '500' }] }];
  await peers.admin((admin) => admin.alterConfigs({ resources }));
  await waitFor('the new limit', async () => {
    source.push('x'.repeat(600));
    await running.caughtUp();
    return deadLetter.records.length > 0;
  });
  expect(deadLetter.records[0].error).toContain('is 500');
});

it('copies a topic with its keys, headers, times and tombstones', async (t) => {
  const [from, topic] = [await peers.topic(), await peers.topic()];
  const timestamp = Date.now() - 5000;
  await peers.send(from, [
    { key: 'a', value: '1', headers: { h: ['x', 'y'] }, timestamp },
    { key: 'a', value: null },
    2,
  ]);
  await rig(t)
    .writing(kafkaSource({ brokers, topics: from, envelope: 'bytes' }), { topic, envelope: true })
    .pass();
  const contents = async (name) =>
    (await peers.read(name)).map(({ key, payload, headers, ts }) => ({ key, payload, headers, ts }));
  expect(await contents(topic)).toEqual(await contents(from));
  expect(await contents(topic)).toHaveLength(3);
});

it('keeps the order of headers, those without a value, and times that are far apart', async (t) => {
  const topic = await peers.topic({ config: { 'retention.ms': -1 } });
  const headers = [
    ['b', 'x'],
    ['2', null],
    ['b', 'é'],
    ['1', ''],
  ];
  const times = ['2020-01-01T00:00:00.000Z', '1970-01-01T00:00:00.000Z', '1999-12-31T23:59:59.999Z'];
  await rig(t)
    .writing(memorySource(times.map((time) => ({ value: 1, headers, time }))), { topic, envelope: true })
    .pass();
  const lines = await peers.kcat(['-C', '-t', topic, '-c', '3', '-f', '%T %h\n']);
  expect(lines).toBe(times.map((time) => `${Date.parse(time)} b=x,2=NULL,b=é,1=\n`).join(''));
});

it('copies a topic exactly once through kills, with no local disk', async (t) => {
  const [from, to] = [await peers.topic({ partitions: 3 }), await peers.topic({ partitions: 3 })];
  const count = 3000;
  await peers.send(
    from,
    range(count).map((n) => ({ key: `${n % 7}`, value: JSON.stringify({ key: n % 7, n }) })),
  );
  const script = await bundleScript(new URL('../fixtures/copy.ts', import.meta.url));
  for (const dieAt of [700, 1900, -1]) {
    const child = spawnNode([script], {
      args: [kafka.endpoint, from, to, `${dieAt}`],
    });
    t.onTestFinished(() => child.kill());
    expect(await child.exited, child.output).toEqual(
      dieAt < 0 ? { code: 0, signal: null } : { code: null, signal: 'SIGKILL' },
    );
  }
  expect(await numbersIn(to)).toEqual(await numbersIn(from));
  const withAborted = await peers.kcat(['-C', '-t', to, '-e', '-X', 'isolation.level=read_uncommitted']);
  expect(withAborted.trim().split('\n').length).toBeGreaterThan(count);
});
