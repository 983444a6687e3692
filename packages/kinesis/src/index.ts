export type { KinesisSinkOptions, PartitionKey } from './sink/options.ts';
export { kinesisSink } from './sink/sink.ts';
export type { KinesisMessage, KinesisSourceOptions, Start } from './source/options.ts';
export { kinesisSource } from './source/source.ts';
