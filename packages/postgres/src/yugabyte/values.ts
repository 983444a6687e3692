import type { ColumnType } from '@tailrace/core';
import type { ResolvedType } from '../source/types.ts';
import { arrayParser, PARSERS, type Parser } from '../source/values.ts';

const DATE = String.raw`\d{4,7}-\d\d-\d\d`;
const TIME = String.raw`\d\d:\d\d:\d\d(\.\d{1,6})?`;
const INTEGER = /^-?\d{1,19}$/;
const NUMBER = /^(-?(\d+(\.\d+)?(e[+-]\d+)?|Infinity)|NaN)$/;

const moment = (form: string): RegExp => new RegExp(`^(${form}( BC)?|-?infinity)$`);

/** The server's spelling under the session's settings. */
const FORMS: Partial<Record<ColumnType['kind'], RegExp>> = {
  boolean: /^[tf]$/,
  int16: INTEGER,
  int32: INTEGER,
  int64: INTEGER,
  float32: NUMBER,
  float64: NUMBER,
  decimal: NUMBER,
  date: moment(DATE),
  time: new RegExp(`^${TIME}$`),
  timetz: new RegExp(String.raw`^${TIME}[+-]\d\d(:\d\d){0,2}$`),
  timestamp: moment(`${DATE} ${TIME}`),
  timestamptz: moment(String.raw`${DATE} ${TIME}\+00`),
  interval: /^(P[-\d.YMDTHS]+|-?infinity)$/,
  bytes: /^\\x[0-9a-f]*$/,
  uuid: /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/,
  array: /^[[{].*\}$/s,
};

const elementKind = (type: ColumnType): string => (type.kind === 'array' ? elementKind(type.element) : type.kind);

function checked(column: string, type: ColumnType): Parser | undefined {
  const form = FORMS[type.kind];
  const parse = type.kind === 'array' ? arrayParser(checked(column, type.element)) : PARSERS[type.kind];
  if (!form) return parse;
  return (text) => {
    if (!form.test(text) || (type.kind === 'bytes' && text.length % 2 === 1)) {
      throw new Error(`the value of ${column} is not a well-formed ${type.kind}`);
    }
    return parse ? parse(text) : text;
  };
}

/** PostgreSQL's parsers trust the spelling. Here a value in any other form is refused rather than misread. */
export const strictParser = (column: string, { type, parse }: ResolvedType): Parser | undefined =>
  elementKind(type) === 'enum' ? parse : checked(column, type);
