/**
 * A value in the form that core's `ColumnType` documents, and in one canonical spelling: no leading zeros in a
 * `numeric`, `timestamptz` in UTC, `jsonb` as PostgreSQL prints it, `uuid` in lower case. SQL's NULL is `null`.
 */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];

export type Row = readonly Value[];

const DISPLAY_NAMES = {
  bool: 'boolean',
  int2: 'smallint',
  int4: 'integer',
  int8: 'bigint',
  numeric: 'numeric',
  float4: 'real',
  float8: 'double precision',
  text: 'text',
  varchar: 'character varying',
  bpchar: 'character',
  bytea: 'bytea',
  uuid: 'uuid',
  date: 'date',
  time: 'time without time zone',
  timetz: 'time with time zone',
  timestamp: 'timestamp without time zone',
  timestamptz: 'timestamp with time zone',
  interval: 'interval',
  json: 'json',
  jsonb: 'jsonb',
  enum: 'enum',
  array: 'array',
  /** A source's type that has no common form. It can be selected, counted and cast to text. */
  other: 'other',
  /** A quoted literal or NULL whose type the context has yet to decide. */
  unknown: 'unknown',
} as const;

export type TypeKind = keyof typeof DISPLAY_NAMES;

/** Plain data. Kinds are named as in PostgreSQL's catalog. */
export interface SqlType {
  readonly kind: TypeKind;
  /** Digits of a `numeric`, or fractional digits of a time, timestamp or interval. */
  readonly precision?: number;
  readonly scale?: number;
  /** For `varchar` and `bpchar`. */
  readonly length?: number;
  /** For `interval`: the smallest field kept, as in `interval '3' month`. */
  readonly field?: 'year' | 'month' | 'day' | 'hour' | 'minute';
  /** For `enum`, in order. */
  readonly labels?: readonly string[];
  /** For `array`. */
  readonly element?: SqlType;
  /** For `other`: the source's own type. */
  readonly native?: { readonly dialect: string; readonly name: string };
}

export type ScalarKind = Exclude<TypeKind, 'array' | 'enum'>;

/** Each scalar type without modifiers: `types.int4`. */
export const types = Object.fromEntries(Object.keys(DISPLAY_NAMES).map((kind) => [kind, { kind }])) as Readonly<
  Record<ScalarKind, SqlType>
>;

export function isScalarKind(name: string): name is ScalarKind {
  return Object.hasOwn(DISPLAY_NAMES, name) && name !== 'array' && name !== 'enum';
}

/** As in PostgreSQL, the number of dimensions is no part of an array's type. */
export function arrayOf(element: SqlType): SqlType {
  return element.kind === 'array' ? element : { kind: 'array', element };
}

export function elementOf(type: SqlType): SqlType {
  return type.element ?? type;
}

/** The type without its length, precision or scale. */
export function baseType(type: SqlType): SqlType {
  if (type.kind === 'array') return arrayOf(baseType(elementOf(type)));
  return type.kind === 'enum' || type.kind === 'other' ? type : types[type.kind];
}

export function hasModifier(type: SqlType): boolean {
  const { precision, length, field } = elementOf(type);
  return (precision ?? length ?? field) !== undefined;
}

/** The name that PostgreSQL's messages use, without modifiers. */
export function typeName(type: SqlType): string {
  if (type.kind === 'array') return `${typeName(elementOf(type))}[]`;
  return type.native?.name ?? DISPLAY_NAMES[type.kind];
}

/** Equal for two types exactly when they are the same, modifiers included. */
export function typeKey(type: SqlType): string {
  if (type.kind === 'array') return `${typeKey(elementOf(type))}[]`;
  if (type.kind === 'enum') return `enum${JSON.stringify(type.labels)}`;
  const modifiers = [type.precision, type.scale, type.length, type.field, type.native?.name].filter(
    (modifier) => modifier !== undefined,
  );
  return modifiers.length > 0 ? `${type.kind}(${modifiers.join()})` : type.kind;
}

/** Whether two types are the same, modifiers aside. */
export function sameType(a: SqlType, b: SqlType): boolean {
  return a.kind === b.kind && typeKey(baseType(a)) === typeKey(baseType(b));
}

export function isText({ kind }: SqlType): boolean {
  return kind === 'text' || kind === 'varchar' || kind === 'bpchar';
}

/** Whether values can be compared, and so grouped, joined and sorted. */
export function isComparable(type: SqlType): boolean {
  const { kind } = elementOf(type);
  return kind !== 'json' && kind !== 'other';
}

/** Whether equal values are always spelled alike. Not so for `1.0` and `1.00`, `0` and `-0`, `1 day` and `24 hours`. */
export function equalMeansIdentical(type: SqlType): boolean {
  return !['numeric', 'float4', 'float8', 'interval', 'bpchar', 'jsonb'].includes(elementOf(type).kind);
}
