export * from './backfill.ts';
export type * from './slice.ts';
export * from './table-patterns.ts';
