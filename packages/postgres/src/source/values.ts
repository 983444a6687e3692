import type { ColumnType, Value } from '@tailrace/core';
import { parse as parseArray } from 'postgres-array';

/** From the server's text, under the pinned session settings, to the model's form. */
export type Parser = (text: string) => Value;

/** `0044-03-15 BC` is `-000043-03-15`: ISO years count through zero. */
function withIsoYear(text: string): string {
  const beforeChrist = text.charCodeAt(text.length - 1) === 0x43;
  if (!beforeChrist && (text[4] === '-' || text.endsWith('infinity'))) return text;
  const dash = text.indexOf('-');
  const year = beforeChrist ? 1 - Number(text.slice(0, dash)) : Number(text.slice(0, dash));
  const rest = text.slice(dash, beforeChrist ? -3 : undefined);
  return year === 0 ? `0000${rest}` : `${year < 0 ? '-' : '+'}${String(Math.abs(year)).padStart(6, '0')}${rest}`;
}

function parseTimestamp(text: string): string {
  const iso = withIsoYear(text);
  const space = iso.indexOf(' ');
  return space < 0 ? iso : `${iso.slice(0, space)}T${iso.slice(space + 1)}`;
}

function parseTimestamptz(text: string): string {
  const iso = withIsoYear(text);
  const space = iso.indexOf(' ');
  return space < 0 ? iso : `${iso.slice(0, space)}T${iso.slice(space + 1, -'+00'.length)}Z`;
}

/** Faster than `Number`, which leaves compiled code. */
function parseInteger(text: string): number {
  const negative = text.charCodeAt(0) === 0x2d;
  let value = 0;
  for (let i = negative ? 1 : 0; i < text.length; i++) value = value * 10 + text.charCodeAt(i) - 0x30;
  return negative ? -value : value;
}

function parseBytes(text: string): Uint8Array {
  const bytes = new Uint8Array((text.length - 2) / 2);
  Buffer.from(bytes.buffer).write(text.slice(2), 'hex');
  return bytes;
}

/** A kind that is not listed keeps the server's text. */
export const PARSERS: Partial<Record<ColumnType['kind'], Parser>> = {
  boolean: (text) => text === 't',
  int16: parseInteger,
  int32: parseInteger,
  // Through a double is three times as fast, and exact up to 15 digits.
  int64: (text) => BigInt(text.length <= 15 ? parseInteger(text) : text),
  float32: Number,
  float64: Number,
  date: withIsoYear,
  timetz: (text) => (/[+-]\d\d$/.test(text) ? `${text}:00` : text),
  timestamp: parseTimestamp,
  timestamptz: parseTimestamptz,
  bytes: parseBytes,
};

export const arrayParser =
  (element: Parser | undefined): Parser =>
  (text) =>
    element ? parseArray(text, element) : parseArray(text);

/** The way back, for keys. */
export function literalOf(value: Value, type: ColumnType): string {
  if (Object.is(value, -0)) return '-0';
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
  if (Array.isArray(value) && type.kind === 'array') {
    const item = (element: Value): string => {
      if (Array.isArray(element) && type.element.kind !== 'array') return literalOf(element, type);
      return element === null ? 'NULL' : `"${literalOf(element, type.element).replace(/["\\]/g, '\\$&')}"`;
    };
    return `{${value.map(item).join(',')}}`;
  }
  if (type.kind !== 'date' && type.kind !== 'timestamp' && type.kind !== 'timestamptz') return String(value);
  return String(value).replace(/^([+-]?\d+)(.*)$/, (_, digits: string, rest: string) => {
    const year = Number(digits);
    return `${String(year > 0 ? year : 1 - year).padStart(4, '0')}${rest}${year > 0 ? '' : ' BC'}`;
  });
}
