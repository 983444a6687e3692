export * from './compile-row.ts';
export * from './edits.ts';
export * from './options.ts';
export * from './problems.ts';
export * from './selection.ts';
