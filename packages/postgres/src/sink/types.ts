import type { ColumnType } from '@tailrace/core';

const PLAIN_TYPES = {
  boolean: 'boolean',
  int16: 'smallint',
  int32: 'integer',
  int64: 'bigint',
  float32: 'real',
  float64: 'double precision',
  date: 'date',
  time: 'time without time zone',
  timetz: 'time with time zone',
  timestamp: 'timestamp without time zone',
  timestamptz: 'timestamp with time zone',
  interval: 'interval',
  bytes: 'bytea',
  json: 'json',
  uuid: 'uuid',
  enum: 'text',
  other: 'text',
  unknown: 'text',
};

// A schema may have come over the network, so only a type's name gets into a statement. A `reg` type names an object
// that the target need not have.
const WORD = '(?: (?:varying|precision|with|without|time|zone|year|month|day|hour|minute|second|to))*';
const TYPE_NAME = new RegExp(String.raw`^(?!reg)(?:[a-z_\d]+|"char")${WORD}(?:\(\d+(?:,-?\d+)?\))?${WORD}(?:\[\])?$`);

/** The type for a new column, spelled as `format_type` would. */
export function sqlTypeOf(type: ColumnType): string {
  if (type.native?.dialect.startsWith('postgres') && TYPE_NAME.test(type.native.name)) return type.native.name;
  switch (type.kind) {
    case 'decimal':
      return type.precision ? `numeric(${Number(type.precision)},${Number(type.scale ?? 0)})` : 'numeric';
    case 'text':
      return type.length && type.length <= 10_485_760 ? `character varying(${Number(type.length)})` : 'text';
    case 'array':
      return `${sqlTypeOf(type.element).replace(/\[\]$/, '')}[]`;
    default:
      return PLAIN_TYPES[type.kind];
  }
}

const INTEGER_DIGITS: Readonly<Record<string, number>> = { smallint: 5, integer: 10, bigint: 19 };

function parts(type: string): { base: string; size: number; scale: number } {
  const [, size, scale] = /\((\d+)(?:,(-?\d+))?\)/.exec(type) ?? [];
  return { base: type.replace(/\(.*\)/, ''), size: Number(size ?? Infinity), scale: Number(scale ?? 0) };
}

/** Whether every value of type `narrow` is also one of type `wide`. */
export function holds(wide: string, narrow: string): boolean {
  if (wide === narrow) return true;
  if (wide.endsWith('[]') && narrow.endsWith('[]')) return holds(wide.slice(0, -2), narrow.slice(0, -2));
  const [a, b] = [parts(wide), parts(narrow)];
  const digits = INTEGER_DIGITS[narrow];
  if (wide === 'text' || wide === 'character varying') return true;
  if (a.base === 'numeric' && digits) return a.scale >= 0 && a.size - a.scale >= digits;
  if (wide === 'double precision') return ['smallint', 'integer', 'real'].includes(narrow);
  if (digits) return (INTEGER_DIGITS[wide] ?? 0) > digits;
  if (a.base !== b.base) return false;
  return a.size === Infinity || (a.scale >= b.scale && a.size - a.scale >= b.size - b.scale);
}
