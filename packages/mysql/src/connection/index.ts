export * from './connect.ts';
export * from './errors.ts';
export * from './names.ts';
export * from './options.ts';
export * from './server.ts';
export * from './types.ts';
