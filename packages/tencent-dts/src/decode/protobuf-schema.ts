import protobuf, { type IField, type Type } from 'protobufjs/light.js';

type Fields = Record<string, readonly [id: number, type: string, rule?: 'repeated']>;

// Only the fields that are read. Headers and rows, which are most of a feed, are read field by field instead.
const MESSAGES = {
  Envelope: { version: [1, 'int32'], total: [2, 'uint32'], index: [3, 'uint32'], data: [4, 'bytes'] },
  Event: { begin: [1, 'Begin'], ddl: [4, 'Ddl'], checkpoint: [7, 'Checkpoint'] },
  Begin: { transactionId: [1, 'string'] },
  Ddl: { schemaName: [1, 'string'], sql: [2, 'string'] },
  Checkpoint: { fileName: [3, 'string'], position: [4, 'uint64'] },
  Columns: { columns: [2, 'Column', 'repeated'] },
  Column: { name: [1, 'string'], originalType: [2, 'string'], isKey: [3, 'bool'] },
} as const satisfies Record<string, Fields>;

const root = new protobuf.Root();
for (const [name, fields] of Object.entries<Fields>(MESSAGES)) {
  const described = Object.entries(fields).map(([field, [id, type, rule]]): [string, IField] => [
    field,
    { id, type, ...(rule && { rule }) },
  ]);
  root.add(protobuf.Type.fromJSON(name, { fields: Object.fromEntries(described) }));
}
root.resolveAll();

export const typeNamed = (name: keyof typeof MESSAGES): Type => root.lookupType(name);

export interface Long {
  readonly low: number;
  readonly high: number;
}

export interface Envelope {
  readonly version: number;
  readonly total: number;
  readonly index: number;
  readonly data: Buffer;
}

export interface Event {
  readonly begin: { readonly transactionId: string } | null;
  readonly ddl: { readonly schemaName: string; readonly sql: string } | null;
  readonly checkpoint: { readonly fileName: string; readonly position: Long } | null;
}
