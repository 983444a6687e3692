export type { ConnectionOptions } from './connection/options.ts';
export type { PostgresSinkOptions } from './sink/options.ts';
export { postgresSink } from './sink/sink.ts';
