export { type AlibabaDtsAvro, type AlibabaDtsAvroOptions, alibabaDtsAvro, type DtsMessage } from './decoder/format.ts';
export type { Assumptions } from './decoder/options.ts';
export type { Cell, DtsRecord } from './decoder/record.ts';
export { alibabaDtsSchema } from './decoder/schema.ts';
export { alibabaDtsCheckpoint } from './source/checkpoints.ts';
export type { AlibabaDtsSourceOptions, AlibabaDtsStart } from './source/options.ts';
export { alibabaDtsSource } from './source/source.ts';
