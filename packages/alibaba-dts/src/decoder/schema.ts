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
const BRANCHES = {
  Integer: { precision: 'int', value: 'string' },
  Character: { charset: 'string', value: 'bytes' },
  Decimal: { value: 'string', precision: 'int', scale: 'int' },
  Float: { value: 'double', precision: 'int', scale: 'int' },
  Timestamp: { timestamp: 'long', millis: 'int' },
  DateTime: { year: PART, month: PART, day: PART, hour: PART, minute: PART, second: PART, millis: PART },
  TimestampWithTimeZone: { value: 'DateTime', timezone: 'string' },
  BinaryGeometry: { type: 'string', value: 'bytes' },
  TextGeometry: { type: 'string', value: 'string' },
  BinaryObject: { type: 'string', value: 'bytes' },
  TextObject: { type: 'string', value: 'string' },
};

/** The fields of both schema versions, in their order on the wire. */
export const COMMON_FIELDS = {
  version: 'int',
  id: 'long',
  sourceTimestamp: 'long',
  sourcePosition: 'string',
  safeSourcePosition: 'string',
  sourceTxid: 'string',
  source: recordOf('Source', { sourceType: enumOf('SourceType', SOURCE_TYPES), version: 'string' }),
  operation: enumOf('Operation', OPERATIONS),
  objectName: ['null', 'string'],
  processTimestamps: ['null', { type: 'array', items: 'long' }],
  tags: { type: 'map', values: 'string' },
  fields: listOf(recordOf('Field', { name: 'string', dataTypeNumber: 'int' })),
  beforeImages: listOf([
    'null',
    ...Object.entries(BRANCHES).map(([name, fields]) => recordOf(name, fields)),
    enumOf('EmptyObject', ['NULL', 'NONE']),
  ]),
  afterImages: listOf(['null', ...Object.keys(BRANCHES), 'EmptyObject']),
};

/** The newer Avro schema, without its namespace. With it and any Avro library, a test can make messages. */
export const alibabaDtsSchema: object = recordOf('Record', { ...COMMON_FIELDS, bornTimestamp: 'long' });
