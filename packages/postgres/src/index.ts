export type { ConnectionOptions } from './connection/options.ts';
export type { PostgresSinkOptions } from './sink/options.ts';
export { postgresSink } from './sink/sink.ts';
export type { PostgresSourceOptions, TableOptions } from './source/options.ts';
export { postgresSource } from './source/source.ts';
export { type PostgresStoreOptions, postgresStore } from './store/store.ts';
export type { YugabyteSourceOptions, YugabyteTableOptions } from './yugabyte/options.ts';
export { yugabyteSource } from './yugabyte/source.ts';
