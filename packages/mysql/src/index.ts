export type { ConnectionOptions } from './connection/options.ts';
export type { MysqlSourceOptions } from './source/options.ts';
export { mysqlSource } from './source/source.ts';
