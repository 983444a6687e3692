import { isDeepStrictEqual } from 'node:util';
import type { ColumnType } from './schema.ts';

/** Whether two values are the same, bytes and arrays by content. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || a === null) return Object.is(a, b);
  if (a instanceof Uint8Array && b instanceof Uint8Array) return Buffer.compare(a, b) === 0;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => sameValue(item, b[i]));
  return isDeepStrictEqual(a, b);
}

/** The column type for a value that has no declared one. Every number is `float64`, since the next may be a fraction. */
export function typeOfValue(value: unknown): ColumnType {
  if (value === null || value === undefined) return { kind: 'unknown' };
  if (typeof value === 'boolean') return { kind: 'boolean' };
  if (typeof value === 'number') return { kind: 'float64' };
  if (typeof value === 'bigint') return { kind: 'int64' };
  if (typeof value === 'string') return { kind: 'text' };
  if (value instanceof Uint8Array) return { kind: 'bytes' };
  return { kind: value instanceof Date ? 'timestamptz' : 'json' };
}

const DATE = String.raw`[+-]?\d{4,}-\d\d-\d\d`;
const TIME = String.raw`\d\d:\d\d:\d\d(\.\d+)?`;
const OFFSET = String.raw`(Z|[+-]\d\d(:\d\d){0,2})`;
const STRING_FORMS: Partial<Record<ColumnType['kind'], RegExp>> = {
  decimal: /^(-?\d+(\.\d+)?|NaN|-?Infinity)$/,
  date: new RegExp(`^(${DATE}|-?infinity)$`),
  time: new RegExp(`^${TIME}$`),
  timetz: new RegExp(`^${TIME}${OFFSET}$`),
  timestamp: new RegExp(`^(${DATE}T${TIME}|-?infinity)$`),
  timestamptz: new RegExp(`^(${DATE}T${TIME}${OFFSET}|-?infinity)$`),
  interval: /^(P[-\d.YMWDTHS]+|-?infinity)$/,
  uuid: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i,
};

const isIntegerBelow = (value: unknown, limit: number): boolean =>
  Number.isInteger(value) && (value as number) >= -limit && (value as number) < limit;

/** Whether a value has the form of a type's kind. Lengths and precisions are not checked. */
export function fitsType(value: unknown, type: ColumnType): boolean {
  if (value === null) return true;
  switch (type.kind) {
    case 'unknown':
      return false;
    case 'boolean':
      return typeof value === 'boolean';
    case 'int16':
      return isIntegerBelow(value, 2 ** 15);
    case 'int32':
      return isIntegerBelow(value, 2 ** 31);
    case 'int64':
      return typeof value === 'bigint';
    case 'float32':
    case 'float64':
      return typeof value === 'number';
    case 'bytes':
      return value instanceof Uint8Array;
    case 'json':
      return typeof value === 'string' || typeOfValue(value).kind === 'json';
    case 'enum':
      return type.labels.includes(value as string);
    case 'array':
      return Array.isArray(value) && value.every((item) => fitsType(item, Array.isArray(item) ? type : type.element));
    default:
      if (value instanceof Date) return type.kind === 'timestamptz';
      return typeof value === 'string' && (STRING_FORMS[type.kind]?.test(value) ?? true);
  }
}
