import { kafkaSink, kafkaSource } from '@tailrace/kafka';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { brokers, peers } from '../broker.ts';

const timeout = 45_000;

describe.each([
  ['a source in a group', (topic) => ({ topics: topic })],
  ['a source of assigned partitions', (topic) => ({ assign: [{ topic }] })],
])('%s', (_, optionsFor) => {
  const setUp = async () => {
    const topic = await peers.topic();
    return { source: kafkaSource({ brokers, ...optionsFor(topic) }), produce: (numbers) => peers.send(topic, numbers) };
  };
  for (const { name, run } of sourceChecks({ setUp, numberOf: Number, timeout })) it(name, run);
});

describe.each(['exactly-once', 'at-least-once'])('a sink that writes %s', (guarantee) => {
  const transactional = guarantee === 'exactly-once';
  const setUp = async () => {
    const topic = await peers.topic({ config: { 'max.message.bytes': 5000 } });
    const stored = async () => (await peers.read(topic)).map(({ payload }) => Number(payload));
    return { sink: kafkaSink({ brokers, topic, guarantee }), stored };
  };
  // A successor fences a frozen writer at once, so it need not wait for any timeout.
  const subject = { setUp, record: Number, badRecord: 'x'.repeat(5000), transactional, timeout };
  for (const { name, run } of sinkChecks({ ...subject, ...(transactional && { lockTimeout: 100 }) })) it(name, run);
});
