export type { KinesisSinkOptions, PartitionKey } from './options.ts';
export { kinesisSink } from './sink.ts';
