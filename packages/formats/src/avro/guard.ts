import avsc, { type Type } from 'avsc';
import { Cursor } from './cursor.ts';

type Walk = (cursor: Cursor, depth: number) => void;

const PRIMITIVES: Readonly<Record<string, Walk>> = {
  null: () => {},
  boolean: (cursor) => cursor.boolean(),
  int: (cursor) => cursor.integer(32),
  long: (cursor) => cursor.integer(64),
  'abstract:long': (cursor) => cursor.integer(64),
  float: (cursor) => cursor.skip(4),
  double: (cursor) => cursor.skip(8),
  bytes: (cursor) => cursor.sized(),
  string: (cursor) => cursor.string(),
};

function blocks(item: Walk): Walk {
  return (cursor, depth) => cursor.blocks(depth, item, undefined);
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
