export type { SourceControls } from './memory/log.ts';
export * from './memory/sink.ts';
export { type MemorySource, type MemorySourceOptions, memorySource } from './memory/source.ts';
export type { RowIn, TableDefinition } from './memory/table-definition.ts';
export { type MemoryTables, type MemoryTablesOptions, memoryTables } from './memory/tables.ts';
export * from './random.ts';
export { type PipelineTest, type TestOptions, testPipeline } from './test-pipeline.ts';
