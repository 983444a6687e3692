import { TailraceError } from '@tailrace/core';
import { isMembers, type Members, memberOf } from '../values/carriers.ts';
import { quoted } from '../values/faults.ts';
import { avroName, type ConnectSchema, DECIMAL, PRECISION, parameters } from './connect.ts';

// Between Connect's schemas and Avro's, by the conventions of Confluent's Avro converter.

const AVRO_TYPES: Readonly<Record<string, string>> = { int16: 'int', int32: 'int', int64: 'long' };

/** The converter's choice for a decimal that has no precision. */
const DEFAULT_PRECISION = 64;

function checkedFieldName(name: string, struct: string): string {
  if (/^[A-Za-z_]\w*$/.test(name) && name !== '__proto__') return name;
  throw new TailraceError('schema', `Avro does not allow the name of column ${quoted(name)} in ${struct}`, {
    remedy: 'Rename it with mapRows(), to letters, digits and underscores.',
  });
}

function avroField(node: ConnectSchema, struct: string, defined: Set<string>): object {
  const name = checkedFieldName(node.field ?? '', struct);
  const hasDefault = node.optional || node.default !== undefined;
  return { name, type: avroUnion(node, defined), ...(hasDefault && { default: node.default ?? null }) };
}

function avroUnion(node: ConnectSchema, defined: Set<string>): unknown {
  const type = toAvro(node, defined);
  if (!node.optional) return type;
  // A default belongs to the first branch.
  return node.default === undefined ? ['null', type] : [type, 'null'];
}

export function toAvro(node: ConnectSchema, defined = new Set<string>()): unknown {
  const { type, name, items, fields } = node;
  const attributes = {
    'connect.doc': node.doc,
    'connect.version': node.version,
    'connect.parameters': node.parameters,
    'connect.default': node.default,
    'connect.name': fields ? avroName(name ?? '') : name,
  };
  if (items) return { type: 'array', items: avroUnion(items, defined) };
  if (fields) {
    const full = avroName(name ?? '');
    if (defined.has(full)) return full;
    defined.add(full);
    const dot = full.lastIndexOf('.');
    const members = fields.map((field) => avroField(field, full, defined));
    return { type: 'record', name: full.slice(dot + 1), namespace: full.slice(0, dot), fields: members, ...attributes };
  }
  const carrier = AVRO_TYPES[type] ?? type;
  if (type === 'int16') return { type: carrier, ...attributes, 'connect.type': type };
  if (name !== DECIMAL) return name ? { type: carrier, ...attributes } : carrier;
  const scale = Number(node.parameters?.scale);
  const precision = Number(node.parameters?.[PRECISION] ?? DEFAULT_PRECISION);
  return { type: carrier, scale, precision, ...attributes, logicalType: 'decimal' };
}

const CONNECT_TYPES: Readonly<Record<string, string>> = {
  int: 'int32',
  long: 'int64',
  fixed: 'bytes',
  enum: 'string',
  record: 'struct',
  error: 'struct',
};

const LOGICAL_NAMES: Readonly<Record<string, string>> = {
  decimal: DECIMAL,
  uuid: 'io.debezium.data.Uuid',
  date: 'io.debezium.time.Date',
  'time-millis': 'io.debezium.time.Time',
  'time-micros': 'io.debezium.time.MicroTime',
  'timestamp-millis': 'io.debezium.time.Timestamp',
  'timestamp-micros': 'io.debezium.time.MicroTimestamp',
};

const textOf = (raw: unknown): string | undefined => (typeof raw === 'string' ? raw : undefined);

function parametersOf(schema: Members): Record<string, string> | undefined {
  const own = parameters.safeParse(schema['connect.parameters']).data;
  if (own || schema.logicalType !== 'decimal') return own;
  return { scale: String(schema.scale ?? 0), [PRECISION]: String(schema.precision) };
}

/** Reads schemas that avsc has found valid. */
class AvroSchemas {
  readonly #named = new Map<string, ConnectSchema>();

  toConnect(schema: unknown, namespace: string): ConnectSchema {
    if (Array.isArray(schema)) {
      const branches = schema.filter((branch) => branch !== 'null').map((branch) => this.toConnect(branch, namespace));
      // A union of several types is no column's; it passes as JSON.
      return {
        ...(branches.length === 1 ? (branches[0] as ConnectSchema) : { type: 'map' }),
        optional: schema.includes('null'),
      };
    }
    if (isMembers(schema)) return this.#definition(schema, namespace);
    const name = String(schema);
    return (
      this.#named.get(`${namespace}.${name}`) ??
      this.#named.get(name) ?? { type: memberOf(CONNECT_TYPES, name) ?? name }
    );
  }

  #definition(schema: Members, enclosing: string): ConnectSchema {
    const type = String(schema.type);
    const own = textOf(schema.name) ?? '';
    const full = (own.includes('.') ? own : `${textOf(schema.namespace) ?? enclosing}.${own}`).replace(/^\./, '');
    const namespace = own ? full.slice(0, Math.max(full.lastIndexOf('.'), 0)) : enclosing;
    const logical = memberOf(LOGICAL_NAMES, String(schema.logicalType));
    const head = {
      type: textOf(schema['connect.type']) ?? memberOf(CONNECT_TYPES, type) ?? type,
      name: textOf(schema['connect.name']) ?? logical ?? (own ? full : undefined),
      parameters: parametersOf(schema),
    };
    // A record that holds itself sees this much of itself.
    if (own) this.#named.set(full, head);
    if (type === 'array') return { ...head, items: this.toConnect(schema.items, namespace) };
    if (type === 'map') this.toConnect(schema.values, namespace);
    if (head.type !== 'struct' || !Array.isArray(schema.fields)) return head;
    const fields = schema.fields.map((field: Members) => ({
      ...this.toConnect(field.type, namespace),
      field: String(field.name),
    }));
    const struct = { ...head, fields };
    this.#named.set(full, struct);
    return struct;
  }
}

/** The Connect schema of the last Avro schema. Those before it define names that it uses. */
export function fromAvro(schemas: readonly unknown[]): ConnectSchema {
  const context = new AvroSchemas();
  return schemas.map((schema) => context.toConnect(schema, '')).at(-1) as ConnectSchema;
}
