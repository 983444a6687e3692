export type { ConnectionOptions } from './connection/options.ts';
