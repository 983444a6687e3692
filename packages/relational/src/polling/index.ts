export type * from './dialect.ts';
export { type PollingOptions, type PollingTableOptions, pollingShape } from './options.ts';
export { pollingSource } from './source.ts';
