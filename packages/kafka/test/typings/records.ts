import { type Change, type Connectors, json, type Source, type Stream } from '@tailrace/core';
import { type BinaryKafkaMessage, type KafkaMessage, kafkaSink, kafkaSource } from '@tailrace/kafka';
import { expectTypeOf } from 'vitest';

interface Order {
  id: bigint;
  city: string;
}

declare const write: Connectors['write'];
declare const changes: Stream<Change<Order>>;
declare const orders: Stream<Order>;
declare const messages: Stream<KafkaMessage<Order>>;
const [brokers, topics, topic] = ['localhost:9092', ['orders'], 'orders'];
const format = json<Order>();

expectTypeOf(kafkaSource({ brokers, topics })).toEqualTypeOf<Source<unknown>>();
expectTypeOf(kafkaSource<Order>({ brokers, topics })).toEqualTypeOf<Source<Order>>();
expectTypeOf(kafkaSource({ brokers, assign: [{ topic }], format })).toEqualTypeOf<Source<Order>>();
expectTypeOf(kafkaSource({ brokers, topics, format, envelope: true })).toEqualTypeOf<Source<KafkaMessage<Order>>>();
expectTypeOf(kafkaSource<Order>({ brokers, topics, envelope: 'bytes' })).toEqualTypeOf<
  Source<BinaryKafkaMessage<Order>>
>();

changes.pipe(write(kafkaSink({ brokers, topic: (change) => change.table, partitionBy: { columns: ['city'] } })));
changes.pipe(write(kafkaSink({ brokers, topic, partitionBy: [{ tables: 'sales.*', by: 'table' }] })));
orders.pipe(write(kafkaSink({ brokers, topic, key: 'id', format, guarantee: 'at-least-once' })));
orders.pipe(write(kafkaSink({ brokers, topic, key: (order) => order.id, headers: ({ city }) => ({ city }) })));
orders.pipe(write(kafkaSink({ brokers, topic, key: (order) => order.id, guarantee: 'at-least-once' })));
messages.pipe(write(kafkaSink({ brokers, topic: (message) => `${message.topic}.copy`, envelope: true, format })));

const madeEarlier = kafkaSink({ brokers, topic, key: 'id' });
orders.pipe(write(madeEarlier));

// @ts-expect-error: one or the other
kafkaSource({ brokers, topics, assign: [{ topic }] });
// @ts-expect-error: no such column
changes.pipe(write(kafkaSink({ brokers, topic, partitionBy: { columns: ['town'] } })));
// @ts-expect-error: no such field
orders.pipe(write(kafkaSink({ brokers, topic, key: (order) => order.town })));
// @ts-expect-error: an order has no value
orders.pipe(write(kafkaSink({ brokers, topic, envelope: true })));
