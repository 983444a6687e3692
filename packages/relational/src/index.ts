export * from './apply/edit.ts';
export * from './apply/steps.ts';
export * from './backfill/index.ts';
export * from './tables/index.ts';
