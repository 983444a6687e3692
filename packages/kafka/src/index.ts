export type { BearerToken, ConnectionOptions, Sasl } from './client/options.ts';
export type * from './envelope.ts';
export type { KafkaSinkOptions, NewTopics, PartitionPolicy, PartitionRule } from './sink/options.ts';
export { kafkaSink } from './sink/sink.ts';
export type { Assignment, KafkaSourceOptions, Start, Time } from './source/options.ts';
export { kafkaSource } from './source/source.ts';
