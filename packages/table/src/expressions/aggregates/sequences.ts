import { checkDimensionCount, dimensionsOf, haveOneShape } from '../../values/arrays.ts';
import { fail } from '../../values/errors.ts';
import { jsonbObject, type Member } from '../../values/json.ts';
import { joinText } from '../../values/text.ts';
import type { Row, SqlType, Value } from '../../values/types.ts';
import { concatenateBytes } from '../functions/binary.ts';
import { built, type JsonKind, jsonPairs, jsonWriter, keyWriter } from '../functions/json.ts';

/** Takes each row's arguments, in order. There is at least one row. */
export type Finisher = (rows: readonly Row[]) => Value;

const firsts = (rows: readonly Row[]): Value[] => rows.map((row) => row[0] as Value);

/** Each value but the first comes after its own row's separator. */
function separated<T>(rows: readonly Row[]): T[] {
  return rows.flatMap(([value, separator], i) => (i > 0 && separator !== null ? [separator, value] : [value])) as T[];
}

export const joinStrings: Finisher = (rows) => joinText(separated<string>(rows), '');
export const joinBytes: Finisher = (rows) => concatenateBytes(separated<Uint8Array>(rows));
export const collectElements: Finisher = firsts;

export const stackArrays: Finisher = (rows) => {
  const arrays = firsts(rows) as (Row | null)[];
  if (arrays[0]?.length === 0) fail('2202E', 'cannot accumulate empty arrays');
  const odd = arrays.find((array) => array === null || !haveOneShape([arrays[0] as Row, array]));
  if (odd === null) fail('22004', 'cannot accumulate null arrays');
  if (odd) fail('2202E', 'cannot accumulate arrays of different dimensionality');
  checkDimensionCount(dimensionsOf(arrays).length);
  return arrays;
};

export function collectJsonArray(kind: JsonKind, type: SqlType, ofRows: boolean): Finisher {
  const write = jsonWriter(type, kind);
  const breaksLines = kind === 'json' && (ofRows || type.kind === 'array');
  return (rows) => {
    const items = firsts(rows).map((value, i) => (breaksLines && i > 0 && value !== null ? '\n ' : '') + write(value));
    return built(`[${joinText(items, ', ')}]`);
  };
}

export function collectJsonObject(kind: JsonKind, keyType: SqlType, valueType: SqlType): Finisher {
  const writeKey = keyWriter(keyType);
  const writeValue = jsonWriter(valueType, kind);
  return (rows) => {
    const members = rows.map(([key = null, value = null]): Member => {
      if (key === null) fail('22023', 'field name must not be null');
      return [writeKey(key), writeValue(value)];
    });
    return built(kind === 'json' ? `{ ${jsonPairs(members)} }` : jsonbObject(members));
  };
}
