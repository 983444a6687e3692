import type { Value } from '@tailrace/core';
import { Decimal } from 'decimal.js';
import { Binary, BSONType, Decimal128, UUID } from 'mongodb';
import type { FieldType } from '../options.ts';
import { type Field, stringOf } from './fields.ts';
import { type Hidden, valueJson } from './json.ts';

/** Gives undefined for a value that the type cannot hold exactly. */
type Reader = (field: Field, hidden: Hidden) => Value | undefined;

function withoutExponent(numeral: string): string {
  const [, fraction = '', exponent] = /(?:\.(\d+))?e([+-]\d+)$/i.exec(numeral) ?? [];
  return exponent ? new Decimal(numeral).toFixed(Math.max(0, fraction.length - Number(exponent))) : numeral;
}

function decimalOf({ type, bytes }: Field): string | undefined {
  if (type === BSONType.decimal) return withoutExponent(new Decimal128(bytes).toString());
  if (type === BSONType.double) return withoutExponent(String(bytes.readDoubleLE()));
  if (type === BSONType.long) return String(bytes.readBigInt64LE());
  return type === BSONType.int ? String(bytes.readInt32LE()) : undefined;
}

/** Drivers and shells choose a number's BSON type freely, so it is the value that counts. */
function integerOf(field: Field): bigint | undefined {
  if (field.type === BSONType.double) {
    const number = field.bytes.readDoubleLE();
    return Number.isInteger(number) ? BigInt(number) : undefined;
  }
  const digits = /^(-?\d+)(\.0+)?$/.exec(decimalOf(field) ?? '')?.[1];
  return digits === undefined ? undefined : BigInt(digits);
}

function integerOfBits(bits: number, field: Field): bigint | undefined {
  const integer = integerOf(field);
  return integer !== undefined && BigInt.asIntN(bits, integer) === integer ? integer : undefined;
}

const binaryOf = ({ type, bytes }: Field, subtype: number): Buffer | undefined =>
  type === BSONType.binData && bytes[4] === subtype ? bytes.subarray(5) : undefined;

export const READERS: Readonly<Record<FieldType, Reader>> = {
  text: (field) => (field.type === BSONType.string ? stringOf(field) : undefined),
  objectId: ({ type, bytes }) => (type === BSONType.objectId ? bytes.toString('hex') : undefined),
  boolean: ({ type, bytes }) => (type === BSONType.bool ? bytes[0] === 1 : undefined),
  int32(field) {
    if (field.type === BSONType.int) return field.bytes.readInt32LE();
    const integer = integerOfBits(32, field);
    return integer === undefined ? undefined : Number(integer);
  },
  int64: (field) => integerOfBits(64, field),
  float64(field) {
    if (field.type === BSONType.double) return field.bytes.readDoubleLE();
    const integer = integerOfBits(64, field);
    return integer !== undefined && BigInt(Number(integer)) === integer ? Number(integer) : undefined;
  },
  decimal: decimalOf,
  timestamptz({ type, bytes }) {
    if (type !== BSONType.date) return undefined;
    const date = new Date(Number(bytes.readBigInt64LE()));
    return Number.isNaN(date.getTime()) ? undefined : isoText(date);
  },
  uuid(field) {
    const bytes = binaryOf(field, Binary.SUBTYPE_UUID);
    return bytes?.length === 16 ? new UUID(bytes).toHexString() : undefined;
  },
  bytes(field) {
    const bytes = binaryOf(field, Binary.SUBTYPE_DEFAULT);
    return bytes && new Uint8Array(bytes);
  },
  json: valueJson,
};

export const isoText = (date: Date): string => date.toISOString().replace(/\.?0*Z$/, 'Z');

const READS_AS_ANOTHER_TYPE = /^(?:[\da-f]{24}|-?\d+|true|false|null)$|^["{]|\0/;

/** Any `_id` as text, with no two alike: the number 7 is `7`, and the string is `"7"`. */
export function idText(id: Field): string {
  if (id.type === BSONType.objectId) return id.bytes.toString('hex');
  if (id.type === BSONType.string) {
    const text = stringOf(id);
    return READS_AS_ANOTHER_TYPE.test(text) ? JSON.stringify(text) : text;
  }
  const integer = integerOf(id);
  if (integer !== undefined) return String(integer);
  return id.type === BSONType.double ? `{"$numberDouble":"${id.bytes.readDoubleLE()}"}` : valueJson(id);
}
