import { flatElements } from '../../values/arrays.ts';
import { fail, quoted } from '../../values/errors.ts';
import { jsonbArray, jsonbObject, jsonElements, jsonMembers, jsonString, jsonTypeOf } from '../../values/json.ts';
import { trimScale } from '../../values/numeric.ts';
import type { Row } from '../../values/types.ts';
import { type Definition, define } from '../catalog.ts';
import { built, indexIn, isScalarJson } from './json.ts';

const isObject = (json: string): boolean => jsonTypeOf(json) === 'object';
const scalarToken = (json: string): string => (jsonTypeOf(json) === 'number' ? trimScale(json) : json);
const asElements = (json: string): string[] => (jsonTypeOf(json) === 'array' ? jsonElements(json) : [json]);
const textsOf = (array: Row): string[] => flatElements(array).filter((item) => typeof item === 'string');

function containsAlike(outer: string, inner: string): boolean {
  if (jsonTypeOf(outer) !== jsonTypeOf(inner)) return false;
  if (isScalarJson(inner)) return scalarToken(outer) === scalarToken(inner);
  if (isObject(inner)) {
    const members = new Map(jsonMembers(outer));
    return jsonMembers(inner).every(
      ([key, value]) => members.has(key) && containsAlike(members.get(key) as string, value),
    );
  }
  const elements = jsonElements(outer);
  const tokens = new Set(elements.map(scalarToken));
  return jsonElements(inner).every(
    (wanted) =>
      tokens.has(scalarToken(wanted)) ||
      (!isScalarJson(wanted) && elements.some((item) => containsAlike(item, wanted))),
  );
}

/** At the top level only, an array also contains its scalars. */
function contains(outer: string, inner: string): boolean {
  return containsAlike(outer, jsonTypeOf(outer) === 'array' && isScalarJson(inner) ? `[${inner}]` : inner);
}

/** An object's keys, or an array's strings. */
function keyTest(json: string): (key: string) => boolean {
  const keys = new Set(
    isObject(json)
      ? jsonMembers(json).map(([key]) => key)
      : asElements(json)
          .filter((item) => item.startsWith('"'))
          .map(jsonString),
  );
  return (key) => keys.has(key);
}

function concatenate(a: string, b: string): string {
  if (isObject(a) && isObject(b)) return jsonbObject([...jsonMembers(a), ...jsonMembers(b)]);
  return built(jsonbArray([...asElements(a), ...asElements(b)]));
}

function withoutKeys(json: string, keys: readonly string[]): string {
  if (isScalarJson(json)) fail('22023', 'cannot delete from scalar');
  const unwanted = new Set(keys);
  if (isObject(json)) return jsonbObject(jsonMembers(json).filter(([key]) => !unwanted.has(key)));
  return jsonbArray(jsonElements(json).filter((item) => !(item.startsWith('"') && unwanted.has(jsonString(item)))));
}

function withoutIndex(json: string, index: number): string {
  if (isScalarJson(json)) fail('22023', 'cannot delete from scalar');
  if (isObject(json)) fail('22023', 'cannot delete from object using integer index');
  const elements = jsonElements(json);
  return index < -elements.length ? json : jsonbArray(elements.toSpliced(index, 1));
}

/** Replaces what is at the path, or removes it if `value` is undefined. Only the last step can be created. */
function edit(json: string, path: Row, depth: number, value: string | undefined, create: boolean): string {
  const step = path[depth] as string | null;
  if (step === null) fail('22004', `path element at position ${depth + 1} is null`);
  if (isScalarJson(json)) return json;
  const isLast = depth === path.length - 1;
  const edited = (old: string | undefined): string | undefined => {
    if (old === undefined) return isLast && create ? value : undefined;
    return isLast ? value : edit(old, path, depth + 1, value, create);
  };
  if (isObject(json)) {
    const members = new Map(jsonMembers(json));
    const replacement = edited(members.get(step));
    if (replacement === undefined) members.delete(step);
    else members.set(step, replacement);
    return jsonbObject(members);
  }
  const index =
    indexIn(step) ?? fail('22P02', `path element at position ${depth + 1} is not an integer: ${quoted(step)}`);
  const elements = jsonElements(json);
  const old = elements.at(index);
  const replacement = edited(old);
  elements.splice(index, old === undefined ? 0 : 1, ...(replacement === undefined ? [] : [replacement]));
  return jsonbArray(elements);
}

function editPath(json: string, path: Row, value: string | undefined, create: boolean): string {
  if (flatElements(path) !== path) fail('2202E', 'wrong number of array subscripts');
  if (isScalarJson(json)) fail('22023', `cannot ${value === undefined ? 'delete' : 'set'} path in scalar`);
  return path.length === 0 || (json.length === 2 && !create) ? json : built(edit(json, path, 0, value, create));
}

function stripNulls(json: string): string {
  if (isScalarJson(json)) return json;
  if (!isObject(json)) return jsonbArray(jsonElements(json).map(stripNulls));
  return jsonbObject(
    jsonMembers(json).flatMap(([key, value]) => (value === 'null' ? [] : [[key, stripNulls(value)] as const])),
  );
}

const set = (json: string, path: Row, value: string, create = true): string => editPath(json, path, value, create);

export const jsonbFunctions: Definition[][] = [
  define('@>(jsonb, jsonb): bool', contains),
  define('<@(jsonb, jsonb): bool', (inner: string, outer: string) => contains(outer, inner)),
  define('?(jsonb, text): bool', (json: string, key: string) => keyTest(json)(key)),
  define('?|(jsonb, text[]): bool', (json: string, keys: Row) => textsOf(keys).some(keyTest(json))),
  define('?&(jsonb, text[]): bool', (json: string, keys: Row) => textsOf(keys).every(keyTest(json))),
  define('||(jsonb, jsonb): jsonb', concatenate),
  define('-(jsonb, text): jsonb', (json: string, key: string) => withoutKeys(json, [key])),
  define('-(jsonb, text[]): jsonb', (json: string, keys: Row) => withoutKeys(json, textsOf(keys))),
  define('-(jsonb, int4): jsonb', withoutIndex),
  define('#-(jsonb, text[]): jsonb', (json: string, path: Row) => editPath(json, path, undefined, false)),
  define('jsonb_set(jsonb, text[], jsonb): jsonb', set),
  define('jsonb_set(jsonb, text[], jsonb, bool): jsonb', set),
  define('jsonb_strip_nulls(jsonb): jsonb', stripNulls),
];
