import { alibabaDtsAvro } from '@tailrace/alibaba-dts';
import type { Change } from '@tailrace/core';
import kafkajs from 'kafkajs';

type Login = Record<'brokers' | 'topic' | 'group' | 'username' | 'password', string>;

export async function consumeWithKafkajs(dts: Login, consume: (change: Change) => Promise<void>) {
  const { brokers, topic, group, username, password } = dts;
  const sasl = { mechanism: 'plain', username: `${username}-${group}`, password } as const;
  const kafka = new kafkajs.Kafka({ brokers: [brokers], sasl, logLevel: kafkajs.logLevel.WARN });
  const consumer = kafka.consumer({ groupId: group, maxWaitTimeInMs: 500 });
  const decoder = alibabaDtsAvro();

  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    autoCommit: false,
    async eachMessage({ partition, message }) {
      const { record, changes } = decoder.read(message);
      for (const change of changes) await consume(change);
      if (record?.operation !== 'COMMIT' && record?.operation !== 'HEARTBEAT') return;
      const offset = `${BigInt(message.offset) + 1n}`;
      await consumer.commitOffsets([{ topic, partition, offset, metadata: `${record.sourceTimestamp}` }]);
    },
  });
  return consumer;
}
