export * from './address.ts';
export * from './position.ts';
export * from './scope.ts';
