import { isUtf8 } from 'node:buffer';
import { MESSAGE_LIMITS } from '@tailrace/core';
import avsc, { type Type } from 'avsc';
import { refuse } from '../values/faults.ts';

// Nulls and empty records take no bytes, so a message's size alone does not bound what it decodes to.
const FREE_VALUES = 100_000;
const VALUES_PER_BYTE = 4;
const PROTO = Buffer.from('__proto__');

class Cursor {
  position: number;
  readonly #bytes: Buffer;
  readonly #allowance: number;
  #values = 0;

  constructor(bytes: Buffer, position: number) {
    this.#bytes = bytes;
    this.position = position;
    this.#allowance = FREE_VALUES + VALUES_PER_BYTE * bytes.length;
  }

  skip(count: number): void {
    if (count < 0) refuse('its Avro has a negative length');
    this.position += count;
    if (this.position > this.#bytes.length) refuse('its Avro ends too early');
  }

  byte(): number {
    this.skip(1);
    return this.#bytes[this.position - 1] as number;
  }

  /** Rounded beyond 2^53, where no length or count is valid anyway. */
  integer(bits: 32 | 64): number {
    const first = this.#bytes[this.position];
    if (first !== undefined && first < 0x80) {
      this.position++;
      return (first >> 1) ^ -(first & 1);
    }
    let zigzag = 0;
    for (let shift = 0, weight = 1; ; shift += 7, weight *= 128) {
      const byte = this.byte();
      if (shift + 7 > bits && byte >> (bits - shift) > 0) refuse(`its Avro has an integer beyond ${bits} bits`);
      zigzag += (byte & 0x7f) * weight;
      if (byte < 0x80) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
  }

  index(choices: number): number {
    const index = this.integer(32);
    return index >= 0 && index < choices ? index : refuse('its Avro picks a branch or symbol that the schema lacks');
  }

  /** Passes a string and returns where it began. */
  string(): number {
    const length = this.integer(64);
    const start = this.position;
    this.skip(length);
    let first = start;
    while (first < this.position && (this.#bytes[first] as number) < 0x80) first++;
    if (first < this.position && !isUtf8(this.#bytes.subarray(first, this.position))) {
      refuse('its Avro has a string that is not UTF-8');
    }
    return start;
  }

  mapKey(): void {
    const start = this.string();
    if (this.position - start !== PROTO.length) return;
    if (PROTO.compare(this.#bytes, start, this.position) === 0) refuse('its Avro has a map key __proto__');
  }

  /** Accounts for a record's fields, or a block's items. */
  count(values: number, depth: number): void {
    this.#values += values;
    if (this.#values > this.#allowance) {
      refuse(`its Avro claims more than the ${this.#allowance} values that a message of its size may hold`);
    }
    if (depth > MESSAGE_LIMITS.depth) refuse(`its Avro is nested more than ${MESSAGE_LIMITS.depth} levels deep`);
  }
}

type Walk = (cursor: Cursor, depth: number) => void;

const PRIMITIVES: Readonly<Record<string, Walk>> = {
  null: () => {},
  boolean: (cursor) => cursor.byte() > 1 && refuse('its Avro has a boolean that is neither 0 nor 1'),
  int: (cursor) => cursor.integer(32),
  long: (cursor) => cursor.integer(64),
  'abstract:long': (cursor) => cursor.integer(64),
  float: (cursor) => cursor.skip(4),
  double: (cursor) => cursor.skip(8),
  bytes: (cursor) => cursor.skip(cursor.integer(64)),
  string: (cursor) => cursor.string(),
};

function blocks(item: Walk): Walk {
  return (cursor, depth) => {
    for (let count = cursor.integer(64); count !== 0; count = cursor.integer(64)) {
      // A negative count is followed by the block's size, which a reader that skips the block goes by.
      const end = count < 0 ? cursor.integer(64) + cursor.position : undefined;
      cursor.count(Math.abs(count), depth);
      for (let left = Math.abs(count); left > 0; left--) item(cursor, depth + 1);
      if (end !== undefined && end !== cursor.position) refuse('its Avro has a block of another size than it states');
    }
  };
}

function compile(type: Type, records: Map<Type, Walk>): Walk {
  const { types } = avsc;
  const known = records.get(type);
  if (known) return known;
  if (type instanceof types.LogicalType) return compile(type.underlyingType, records);
  if (type instanceof types.FixedType) return (cursor) => cursor.skip(type.size);
  if (type instanceof types.EnumType) return (cursor) => cursor.index(type.symbols.length);
  if (type instanceof types.ArrayType) return blocks(compile(type.itemsType, records));
  if (type instanceof types.MapType) {
    const value = compile(type.valuesType, records);
    return blocks((cursor, depth) => {
      cursor.mapKey();
      value(cursor, depth);
    });
  }
  if (type instanceof types.UnwrappedUnionType || type instanceof types.WrappedUnionType) {
    const branches = type.types.map((branch) => compile(branch, records));
    return (cursor, depth) => (branches[cursor.index(branches.length)] as Walk)(cursor, depth);
  }
  if (!(type instanceof types.RecordType)) return PRIMITIVES[type.typeName] as Walk;

  const fields: Walk[] = [];
  const record: Walk = (cursor, depth) => {
    cursor.count(fields.length, depth);
    for (const field of fields) field(cursor, depth + 1);
  };
  records.set(type, record);
  for (const field of type.fields) fields.push(compile(field.type, records));
  return record;
}

/** Checks a datum that begins at `start`, and returns where it ends. */
export type Guard = (bytes: Buffer, start: number) => number;

/** avsc believes any count and depth, so each datum is first walked without building anything. */
export function guardFor(writer: Type): Guard {
  const walk = compile(writer, new Map());
  return (bytes, start) => {
    const cursor = new Cursor(bytes, start);
    walk(cursor, 1);
    return cursor.position;
  };
}
