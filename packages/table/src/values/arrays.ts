import { fail, quoted } from './errors.ts';
import type { Row, Value } from './types.ts';

const MAX_DIMENSIONS = 6;

export const isArray = (value: Value | undefined): value is Row => Array.isArray(value);

/** The length of each dimension. An empty array has none. */
export function dimensionsOf(array: Row): number[] {
  const dimensions: number[] = [];
  for (let level: Value | undefined = array; isArray(level) && level.length > 0; level = level[0]) {
    dimensions.push(level.length);
  }
  return dimensions;
}

export function flatElements(array: Row): Row {
  return isArray(array[0]) ? array.flatMap((inner) => flatElements(inner as Row)) : array;
}

/** Maps every element that is not NULL, keeping the dimensions. */
export function mapElements(array: Row, map: (element: Value) => Value): Row {
  return array.map((element) =>
    element === null ? null : isArray(element) ? mapElements(element, map) : map(element),
  );
}

export function checkDimensionCount(count: number): void {
  if (count > MAX_DIMENSIONS) {
    fail('54000', `number of array dimensions (${count}) exceeds the maximum allowed (${MAX_DIMENSIONS})`);
  }
}

/** Whether the items, each already rectangular, are all elements or all arrays of one shape. */
export function haveOneShape(items: Row): boolean {
  const shapeOf = (item: Value): string => (isArray(item) ? `[${dimensionsOf(item)}]` : '');
  const shape = shapeOf(items[0] ?? null);
  return items.every((item) => shapeOf(item) === shape);
}

const TOKEN = /\s*(?:([{},])|"([^"\\]*(?:\\.[^"\\]*)*)"|((?:[^\s{},"\\]+|\\.|\s+(?=[^\s{},]))+))/sy;

/** Reads `{1,NULL,"a b"}` into nested arrays of the elements' texts. */
export function parseArrayText(text: string): Row {
  const malformed = (): never => fail('22P02', `malformed array literal: ${quoted(text)}`);
  if (/^\s*\[\d+:/.test(text)) fail('0A000', 'arrays with explicit bounds are not supported');
  let at = 0;
  const next = (): RegExpExecArray => {
    TOKEN.lastIndex = at;
    const token = TOKEN.exec(text) ?? malformed();
    at = TOKEN.lastIndex;
    return token;
  };
  const readItems = (depth: number): Row => {
    checkDimensionCount(depth);
    const items: Value[] = [];
    for (;;) {
      const [, mark, inQuotes, bare] = next();
      if (mark === '}' && items.length === 0 && depth === 1) return items;
      if (mark) items.push(mark === '{' ? readItems(depth + 1) : malformed());
      else items.push(bare?.toLowerCase() === 'null' ? null : (inQuotes ?? bare ?? '').replace(/\\(.)/gs, '$1'));
      const after = next()[1];
      if (after === '}') return haveOneShape(items) ? items : malformed();
      if (after !== ',') malformed();
    }
  };
  const array = next()[1] === '{' ? readItems(1) : malformed();
  if (text.slice(at).trim()) malformed();
  return array;
}

export function formatArrayText(array: Row, format: (element: Value) => string): string {
  const items = array.map((element) => {
    if (element === null) return 'NULL';
    if (isArray(element)) return formatArrayText(element, format);
    const text = format(element);
    return /^$|^null$|[{},"\\ \t-\r]/i.test(text) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
  });
  return `{${items.join()}}`;
}
