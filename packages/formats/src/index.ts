export { type AvroOptions, type AvroSchema, avro } from './avro/avro.ts';
export type { RegistryOptions } from './avro/registry-options.ts';
export type { DeclaredType, TableOptions } from './changes/declared.ts';
export { type DebeziumAvroOptions, debeziumAvro } from './debezium/avro.ts';
export { type DebeziumJsonOptions, debeziumJson } from './debezium/json.ts';
export type { DebeziumFormat } from './debezium/options.ts';
export type { YugabyteMode } from './debezium/yugabyte.ts';
export { type CanalOptions, canalJson } from './mysql/canal.ts';
export { type MaxwellOptions, maxwellJson } from './mysql/maxwell.ts';
