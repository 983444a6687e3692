import { BSON, BSONType } from 'mongodb';
import { driverValue, type Field, fieldsOf, stringOf } from './fields.ts';

/** Paths to leave out, in lower case. An array is no step of a path: the rest applies to each of its items. */
export type Hidden = readonly string[];

const YEAR_10000 = 253_402_300_800_000n;

export const isHidden = (hidden: Hidden, name: string): boolean =>
  hidden.length > 0 && hidden.includes(name.toLowerCase());

export function hiddenBelow(hidden: Hidden, name: string): Hidden {
  if (hidden.length === 0) return hidden;
  const prefix = `${name.toLowerCase()}.`;
  return hidden.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
}

export function documentJson(fields: readonly Field[], hidden: Hidden): string {
  const members = fields
    .filter(({ name }) => !isHidden(hidden, name))
    .map((field) => `${JSON.stringify(field.name)}:${valueJson(field, hiddenBelow(hidden, field.name))}`);
  return `{${members.join(',')}}`;
}

/** Extended JSON: the plain spelling where it keeps both value and type, else the canonical one. */
export function valueJson(field: Field, hidden: Hidden = []): string {
  const { type, bytes } = field;
  switch (type) {
    case BSONType.string:
      return JSON.stringify(stringOf(field));
    case BSONType.int:
      return String(bytes.readInt32LE());
    case BSONType.long:
      return `{"$numberLong":"${bytes.readBigInt64LE()}"}`;
    case BSONType.bool:
      return String(bytes[0] === 1);
    case BSONType.null:
      return 'null';
    case BSONType.undefined:
      return '{"$undefined":true}';
    case BSONType.objectId:
      return `{"$oid":"${bytes.toString('hex')}"}`;
    case BSONType.object:
      return documentJson(fieldsOf(bytes), hidden);
    case BSONType.array:
      return `[${fieldsOf(bytes).map((item) => valueJson(item, hidden))}]`;
    case BSONType.date: {
      const time = bytes.readBigInt64LE();
      if (time < 0n || time >= YEAR_10000) return `{"$date":{"$numberLong":"${time}"}}`;
      return `{"$date":"${new Date(Number(time)).toISOString()}"}`;
    }
    case BSONType.double: {
      const number = bytes.readDoubleLE();
      if (!Number.isFinite(number) || Object.is(number, -0)) break;
      return String(number).replace(/^-?\d+$/, '$&.0');
    }
  }
  return BSON.EJSON.stringify(driverValue(field), { relaxed: false });
}
