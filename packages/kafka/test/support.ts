import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { callbackSink, memoryStore, pipeline } from '@tailrace/core';
import { waitFor } from '@tailrace/dev';
import { kafkaSink, kafkaSource } from '@tailrace/kafka';
import kafkajs from 'kafkajs';
import { batchesIn } from '../src/client/batches.ts';
import { Cluster, partitionsOf } from '../src/client/cluster.ts';
import { headOf } from '../src/source/head.ts';

export const quiet = { debug() {}, info() {}, warn() {}, error() {} };

let serial = 0;
export const fresh = (stem) => `${stem}-${++serial}`;
export const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It should have failed')),
    (error) => error,
  );

/** Plays the runtime for one reader. */
export function openReader({ onTestFinished }, source, context = {}) {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  const names = { pipeline: 'test', id: 'in', logger: quiet, signal: controller.signal };
  return source.open({ ...names, positions: {}, afterReset: false, replay: 0, splits: {}, ...context });
}

/** Other clients' view of a cluster: kafkajs's own producer and admin, and kcat for reading. */
export function peersOf({ brokers }) {
  const client = new kafkajs.Kafka({
    brokers,
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 20_000,
    retry: { retries: 30, initialRetryTime: 20, maxRetryTime: 500 },
  });
  const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
  const using = async (connection, work) => {
    await connection.connect();
    return work(connection).finally(() => connection.disconnect());
  };
  const admin = (work) => using(client.admin(), work);
  const producer = (options, work) => using(client.producer({ createPartitioner, ...options }), work);

  const inspecting = (work) =>
    Cluster.use({ brokers, tls: false, clientId: 'test' }, new AbortController().signal, work);
  const settled = (topic) =>
    inspecting(async (cluster) =>
      headOf(cluster, partitionsOf(await waitFor('the topic', async () => (await cluster.describe([topic]))[0]))),
    );

  async function kcat(args, input = '') {
    const running = promisify(execFile)('kcat', ['-b', brokers.join(), '-q', ...args], { maxBuffer: 2 ** 28 });
    running.child.stdin.end(input);
    return (await running).stdout;
  }

  return {
    admin,
    producer,
    kcat,
    async topic({ name = fresh('topic'), partitions = 1, config = {} } = {}) {
      const configEntries = Object.entries(config).map(([setting, value]) => ({ name: setting, value: `${value}` }));
      const topics = [{ topic: name, numPartitions: partitions, configEntries }];
      await admin((it) => it.createTopics({ topics, waitForLeaders: false, timeout: 30_000 }));
      // Until every partition answers, kafkajs's producer would send some messages twice.
      await settled(name);
      return name;
    },
    async replace(name) {
      await admin((it) => it.deleteTopics({ topics: [name], timeout: 30_000 }));
      await waitFor('the deletion', async () => !(await admin((it) => it.listTopics())).includes(name));
      await this.topic({ name });
    },
    /** A number stands for a message with that value. */
    send: (topic, messages, options = {}) =>
      producer({}, (it) =>
        it.send({
          topic,
          messages: messages.map((message) => (typeof message === 'number' ? { value: `${message}` } : message)),
          ...options,
        }),
      ),
    /** The committed messages, by partition and offset. */
    async read(topic) {
      // A commit returns just before its markers are written, and kcat would stop short of them.
      await settled(topic);
      const output = await kcat(['-C', '-t', topic, '-e', '-J', '-X', 'fetch.wait.max.ms=10']);
      const messages = output
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
      return messages.sort((a, b) => a.partition - b.partition || a.offset - b.offset);
    },
    /** The batches with records in a one-node cluster's first partition, as they are stored. */
    async batches(topic) {
      const maxBytes = 2 ** 24;
      const request = {
        maxBytes,
        maxWaitTime: 0,
        topics: [{ topic, partitions: [{ partition: 0, fetchOffset: '0', maxBytes }] }],
      };
      const [fetched] = await inspecting((cluster) => cluster.toAny('fetch', (link) => link.fetch(request)));
      return batchesIn(fetched).filter(({ isVisible }) => isVisible);
    },
    async committed(groupId, topic) {
      const [{ partitions }] = await admin((it) => it.fetchOffsets({ groupId, topics: [topic] }));
      return partitions.sort((a, b) => a.partition - b.partition).map(({ offset }) => Number(offset));
    },
  };
}

/** Pipelines that stop with their test. */
export function rigFor({ brokers }, { onTestFinished }) {
  function define(build, { name = fresh('pipeline'), ...options } = {}) {
    const retry = { startTimeout: 40_000, maxDelay: 500 };
    const definition = pipeline(name, build, { store: memoryStore(), logger: quiet, retry, ...options });
    return {
      name,
      definition,
      async start() {
        const running = await definition.start();
        running.done.catch(() => {});
        onTestFinished(() => running.stop({ timeout: 0 }));
        return running;
      },
      /** Runs until it has caught up. */
      async pass() {
        const running = await this.start();
        await running.caughtUp().finally(() => running.stop());
        await running.done;
      },
    };
  }
  return {
    define,
    reading(source, { onRecords = async () => {}, ...options } = {}) {
      const records = [];
      const sink = callbackSink(async (batch) => {
        await onRecords(batch);
        for (const record of batch) records.push(record);
      });
      const build = ({ read, write }) => ({ out: read('in', kafkaSource({ brokers, ...source })).pipe(write(sink)) });
      return { ...define(build, options), records };
    },
    writing: (source, sink, options) =>
      define(({ read, write }) => ({ out: read('in', source).pipe(write(kafkaSink({ brokers, ...sink }))) }), options),
  };
}
