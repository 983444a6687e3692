import { checkDimensionCount, dimensionsOf, flatElements, haveOneShape, isArray } from '../../values/arrays.ts';
import { fail } from '../../values/errors.ts';
import { valueKey } from '../../values/keys.ts';
import { joinText } from '../../values/text.ts';
import { textFormatter } from '../../values/text-forms.ts';
import { arrayOf, elementOf, isComparable, type Row, type SqlType, typeName, type Value } from '../../values/types.ts';
import { type Definition, define, definePrepared, takingNulls, typeAt } from '../catalog.ts';
import { call, type Expr, type Implementation } from '../tree.ts';

const MAX_ELEMENTS = 2 ** 22;

function stack(...arrays: Value[]): Row {
  const rows = arrays.map((array) => array ?? []);
  if (!haveOneShape(rows))
    fail('2202E', 'multidimensional arrays must have array expressions with matching dimensions');
  checkDimensionCount(dimensionsOf(rows).length);
  return flatElements(rows).length > 0 ? rows : [];
}

/** `ARRAY[...]`, over items that all have the type `itemType`. */
export function arrayConstructor(items: readonly Expr[], itemType: SqlType): Expr {
  const build = itemType.kind === 'array' ? stack : (...values: Value[]) => values;
  return { ...call('array', items, arrayOf(itemType)), routine: { prepare: () => build, takesNulls: true } };
}

function subscript(array: Row, ...indices: number[]): Value {
  const found = indices.reduce<Value | undefined>((level, index) => (isArray(level) ? level[index - 1] : null), array);
  return found === undefined || isArray(found) ? null : found;
}

function slice(array: Value, ...[low, high = 0, ...inner]: number[]): Value {
  if (low === undefined) return array;
  if (!isArray(array)) return [];
  const items = array.slice(Math.max(low - 1, 0), Math.max(high, 0)).map((item) => slice(item, ...inner));
  return flatElements(items).length > 0 ? items : [];
}

export function arraySubscript(array: Expr, indices: readonly Expr[]): Expr {
  return { ...call('subscript', [array, ...indices], elementOf(array.type)), routine: { prepare: () => subscript } };
}

/** `bounds` has a lower and an upper bound for each dimension. */
export function arraySlice(array: Expr, bounds: readonly Expr[]): Expr {
  return { ...call('slice', [array, ...bounds], array.type), routine: { prepare: () => slice } };
}

function concatenate(a: Row | null, b: Row | null): Row | null {
  if (!a?.length || !b?.length) return a?.length ? a : (b ?? a);
  const extra = dimensionsOf(a).length - dimensionsOf(b).length;
  const items = [...(extra < 0 ? [a] : a), ...(extra > 0 ? [b] : b)];
  if (!haveOneShape(items)) fail('2202E', 'cannot concatenate incompatible arrays');
  if (flatElements(items).length > MAX_ELEMENTS)
    fail('54000', `array size exceeds the maximum allowed (${MAX_ELEMENTS})`);
  return items;
}

function flat(array: Row, code: string, problem: string): Row {
  return isArray(array[0]) ? fail(code, problem) : array;
}

const extendable = (array: Row | null): Row =>
  flat(array ?? [], '22000', 'argument must be empty or one-dimensional array');
const searchable = (array: Row): Row =>
  flat(array, '0A000', 'searching for elements in multidimensional arrays is not supported');

/** For functions that compare elements. Unlike `=`, keys take one NULL for another. */
function comparing(signature: string, build: (key: (value: Value) => string) => Implementation): Definition[] {
  return definePrepared(signature, (args) => {
    const element = elementOf(typeAt(args, 0));
    if (!isComparable(element)) fail('42883', `could not identify an equality operator for type ${typeName(element)}`);
    return build(valueKey(element));
  });
}

function memberTest(array: Row, key: (value: Value) => string): (value: Value) => boolean {
  const keys = new Set(flatElements(array).map(key));
  return (value) => value !== null && keys.has(key(value));
}

function positions(array: Row, wanted: Value, key: (value: Value) => string): number[] {
  const wantedKey = key(wanted);
  return searchable(array).flatMap((item, i) => (key(item) === wantedKey ? [i + 1] : []));
}

function splitText(text: string | null, separator: string | null, nullText: string | null = null): Row | null {
  if (!text) return text === null ? null : [];
  const parts = separator === null ? [...text] : separator ? text.split(separator) : [text];
  return parts.map((part) => (part === nullText ? null : part));
}

function arrayToString(args: readonly Expr[]): Implementation {
  const format = textFormatter(elementOf(typeAt(args, 0)));
  return (array: Row | null, separator: string | null, nullText: string | null = null) => {
    if (array === null || separator === null) return null;
    const texts = flatElements(array).map((item) => (item === null ? nullText : format(item)));
    return joinText(
      texts.filter((text) => text !== null),
      separator,
    );
  };
}

const lengthOf = (array: Row, dimension: number): number | null => dimensionsOf(array)[dimension - 1] ?? null;

export const arrayFunctions: Definition[][] = [
  define('array_length|array_upper(T[], int4): int4', lengthOf),
  define('array_lower(T[], int4): int4', (array: Row, dimension: number) => lengthOf(array, dimension) && 1),
  define('array_ndims(T[]): int4', (array: Row) => dimensionsOf(array).length || null),
  define('cardinality(T[]): int4', (array: Row) => flatElements(array).length),
  comparing('@>(T[], T[]): bool', (key) => (a: Row, b: Row) => flatElements(b).every(memberTest(a, key))),
  comparing('<@(T[], T[]): bool', (key) => (a: Row, b: Row) => flatElements(a).every(memberTest(b, key))),
  comparing('&&(T[], T[]): bool', (key) => (a: Row, b: Row) => flatElements(a).some(memberTest(b, key))),
  ...[
    define('|||array_cat(T[], T[]): T[]', concatenate),
    define('|||array_append(T[], T): T[]', (array: Row | null, item: Value) => [...extendable(array), item]),
    define('|||array_prepend(T, T[]): T[]', (item: Value, array: Row | null) => [item, ...extendable(array)]),
    comparing(
      'array_position(T[], T): int4',
      (key) => (array: Row | null, wanted: Value) => array && (positions(array, wanted, key)[0] ?? null),
    ),
    comparing(
      'array_positions(T[], T): int4[]',
      (key) => (array: Row | null, wanted: Value) => array && positions(array, wanted, key),
    ),
    comparing(
      'array_remove(T[], T): T[]',
      (key) => (array: Row | null, unwanted: Value) =>
        array &&
        flat(array, '0A000', 'removing elements from multidimensional arrays is not supported').filter(
          (item) => key(item) !== key(unwanted),
        ),
    ),
    comparing('array_replace(T[], T, T): T[]', (key) => (array: Row | null, from: Value, to: Value) => {
      const replace = (item: Value): Value => (isArray(item) ? item.map(replace) : key(item) === key(from) ? to : item);
      return array && replace(array);
    }),
    definePrepared('array_to_string(T[], text): text', arrayToString),
    definePrepared('array_to_string(T[], text, text): text', arrayToString),
    define('string_to_array(text, text): text[]', splitText),
    define('string_to_array(text, text, text): text[]', splitText),
  ].map(takingNulls),
];
