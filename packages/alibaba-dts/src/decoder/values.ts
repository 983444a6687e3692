import type { Value } from '@tailrace/core';
import {
  asDouble,
  asFloat,
  asInt64,
  asInteger,
  charsetReader,
  columnTypeOf,
  type Declared,
  plainDecimal,
  quoted,
  refuse,
  type ValueReader,
} from '@tailrace/formats/authoring';
import type { Cell } from './record.ts';
import type { Times } from './times.ts';

type Read = (cell: Cell) => Value;

const DECLARE_BYTES = "To take it as it is, declare the column as 'bytes' in the tables option.";
const utf8 = charsetReader('utf8');

const unfit = (cell: Cell, kind: string): never =>
  refuse(
    `it was sent as ${Object.keys(cell)}, which cannot be read as ${kind}`,
    "Declare the column's type in the tables option.",
  );

function textOf(cell: Cell, kind = 'text'): string {
  const { Character } = cell;
  if (Character) {
    if (Character.charset === '') refuse('it names no charset', DECLARE_BYTES);
    return charsetReader(Character.charset)(Character.value);
  }
  if (cell.BinaryObject) return utf8(cell.BinaryObject.value);
  return (cell.TextObject ?? cell.Integer ?? cell.Decimal ?? cell.TextGeometry)?.value ?? unfit(cell, kind);
}

/** A number's text, or the number. MySQL's YEAR comes as a date with no other part. */
function numberOf(cell: Cell, kind: string): string | number {
  const number = cell.Integer ?? cell.Decimal ?? cell.Float;
  if (number) return number.value;
  const parts = cell.DateTime;
  return parts && parts.year !== null && !parts.month && !parts.day ? parts.year : textOf(cell, kind);
}

function bytesOf(cell: Cell): Uint8Array {
  const binary = cell.BinaryObject ?? cell.Character ?? cell.BinaryGeometry;
  // In memory of its own, so that a kept row does not keep a pool of buffers.
  return binary ? new Uint8Array(binary.value) : new TextEncoder().encode(textOf(cell, 'bytes'));
}

function booleanOf(cell: Cell): boolean {
  const text = textOf(cell, 'boolean');
  if (/^(1|t|true)$/i.test(text)) return true;
  return /^(0|f|false)$/i.test(text) ? false : refuse('it is neither true nor false');
}

function int64Of(cell: Cell): bigint {
  const number = numberOf(cell, 'int64');
  if (typeof number === 'string' && number.length > 18 && /^\d{19,20}$/.test(number) && BigInt(number) >= 2n ** 63n) {
    refuse('it does not fit 64 bits with a sign', "Declare the column as 'decimal' in the tables option.");
  }
  return asInt64(number);
}

function decimalOf(cell: Cell, scale: number | undefined): string {
  const text = `${numberOf(cell, 'decimal')}`;
  if (text === '~') refuse('it is "~", and DTS does not say which number that is', "Declare the column as 'text'.");
  return text === 'NaN' || text === 'Infinity' || text === '-Infinity' ? text : plainDecimal(text, scale);
}

function readOf(type: Declared, times: Times): Read {
  const { kind } = type;
  switch (kind) {
    case 'boolean':
      return booleanOf;
    case 'int16':
      return (cell) => asInteger(numberOf(cell, kind), 16);
    case 'int32':
      return (cell) => asInteger(numberOf(cell, kind));
    case 'int64':
      return int64Of;
    case 'float32':
      return (cell) => asFloat(numberOf(cell, kind));
    case 'float64':
      return (cell) => asDouble(numberOf(cell, kind));
    case 'decimal':
      return (cell) => decimalOf(cell, type.scale ?? (type.precision ? 0 : undefined));
    case 'date':
    case 'time':
    case 'timestamp':
    case 'interval':
      return (cell) => times[kind](cell.DateTime ?? unfit(cell, kind));
    case 'timetz':
      return (cell) => times.zonedTime(cell.TimestampWithTimeZone ?? unfit(cell, kind));
    case 'timestamptz':
      return (cell) =>
        cell.Timestamp
          ? times.instant(cell.Timestamp)
          : times.zonedTimestamp(cell.TimestampWithTimeZone ?? unfit(cell, kind));
    case 'bytes':
      return bytesOf;
    case 'enum':
      return (cell) => {
        const label = textOf(cell, kind);
        return type.labels.includes(label) ? label : refuse(`it is none of ${type.labels.map(quoted).join(', ')}`);
      };
    default:
      return (cell) => textOf(cell, kind);
  }
}

/** Reads a `Cell` that holds a value as one type. */
export const readerOf = (type: Declared, times: Times): ValueReader => ({
  type: columnTypeOf(type),
  read: readOf(type, times) as ValueReader['read'],
});
