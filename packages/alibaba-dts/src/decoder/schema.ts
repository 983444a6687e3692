export const OPERATIONS = [
  ...['INSERT', 'UPDATE', 'DELETE', 'DDL', 'BEGIN', 'COMMIT', 'ROLLBACK', 'ABORT', 'HEARTBEAT', 'CHECKPOINT'],
  ...['COMMAND', 'FILL', 'FINISH', 'CONTROL', 'RDB', 'NOOP', 'INIT'],
] as const;

export const SOURCE_TYPES = [
  ...['MySQL', 'Oracle', 'SQLServer', 'PostgreSQL', 'MongoDB', 'Redis', 'DB2', 'PPAS', 'DRDS', 'HBASE', 'HDFS'],
  ...['FILE', 'OTHER'],
] as const;

export const recordOf = (name: string, fields: Record<string, unknown>): object => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});
const enumOf = (name: string, symbols: readonly string[]): object => ({ type: 'enum', name, symbols });
const listOf = (items: unknown): unknown[] => ['null', 'string', { type: 'array', items }];

const PART = ['null', 'int'];
const branchesWith = (label: unknown) => ({
  Integer: { precision: 'int', value: 'string' },
  Character: { charset: label, value: 'bytes' },
  Decimal: { value: 'string', precision: 'int', scale: 'int' },
  Float: { value: 'double', precision: 'int', scale: 'int' },
  Timestamp: { timestamp: 'long', millis: 'int' },
  DateTime: { year: PART, month: PART, day: PART, hour: PART, minute: PART, second: PART, millis: PART },
  TimestampWithTimeZone: { value: 'DateTime', timezone: label },
  BinaryGeometry: { type: label, value: 'bytes' },
  TextGeometry: { type: label, value: 'string' },
  BinaryObject: { type: label, value: 'bytes' },
  TextObject: { type: label, value: 'string' },
});

/** The fields of both schema versions, in their order on the wire. `label` is the type of the strings that recur. */
export const commonFields = (label: unknown): Record<string, unknown> => ({
  version: 'int',
  id: 'long',
  sourceTimestamp: 'long',
  sourcePosition: 'string',
  safeSourcePosition: 'string',
  sourceTxid: label,
  source: recordOf('Source', { sourceType: enumOf('SourceType', SOURCE_TYPES), version: 'string' }),
  operation: enumOf('Operation', OPERATIONS),
  objectName: ['null', label],
  processTimestamps: ['null', { type: 'array', items: 'long' }],
  tags: { type: 'map', values: 'string' },
  fields: listOf(recordOf('Field', { name: label, dataTypeNumber: 'int' })),
  beforeImages: listOf([
    'null',
    ...Object.entries(branchesWith(label)).map(([name, fields]) => recordOf(name, fields)),
    enumOf('EmptyObject', ['NULL', 'NONE']),
  ]),
  afterImages: listOf(['null', ...Object.keys(branchesWith(label)), 'EmptyObject']),
});

/** The newer Avro schema, without its namespace. With it and any Avro library, a test can make messages. */
export const alibabaDtsSchema: object = recordOf('Record', { ...commonFields('string'), bornTimestamp: 'long' });
