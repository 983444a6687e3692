import type { FuncCall } from 'libpg-query';
import { fail } from '../values/errors.ts';
import { jsonElements, jsonMembers, jsonTypeOf } from '../values/json.ts';
import { nameOf } from '../values/type-names.ts';
import type { Row } from '../values/types.ts';
import { bind } from './bind.ts';
import { byName, type Definition, define } from './catalog.ts';
import { asText, type JsonKind } from './functions/json.ts';
import { bindBuiltIn } from './operators.ts';
import type { Scope } from './scope.ts';
import { call, type Expr } from './tree.ts';
import { resolveCall } from './typing.ts';

const MAX_SERIES_LENGTH = 1_000_000n;

export interface SetFunction {
  /** An array of one dimension, with an element for each row. */
  readonly elements: Expr;
  /** The column's name, if it is not the function's or its alias. */
  readonly name: string | undefined;
}

function series(start: bigint, stop: bigint, step = 1n): bigint[] {
  if (step === 0n) fail('22023', 'step size cannot equal zero');
  if (step > 0n ? start > stop : start < stop) return [];
  const length = (stop - start) / step + 1n;
  if (length > MAX_SERIES_LENGTH) fail('54000', `a series may have at most ${MAX_SERIES_LENGTH} values`);
  return Array.from({ length: Number(length) }, (_, at) => start + BigInt(at) * step);
}

const smallSeries = (start: number, stop: number, step = 1): number[] =>
  series(BigInt(start), BigInt(stop), BigInt(step)).map(Number);

function jsonSets(kind: JsonKind): Definition[] {
  const expecting = (type: string, json: string): string =>
    jsonTypeOf(json) === type ? json : fail('22023', `cannot expand JSON that is not an ${type}`);
  const elements = (json: string): string[] => jsonElements(expecting('array', json));
  return [
    ...define(`${kind}_array_elements(${kind}): ${kind}[]`, elements),
    ...define(`${kind}_array_elements_text(${kind}): text[]`, (json: string) => elements(json).map(asText)),
    ...define(`${kind}_object_keys(${kind}): text[]`, (json: string) =>
      jsonMembers(expecting('object', json)).map(([key]) => key),
    ),
  ];
}

const flatten = (array: Row): Row => (Array.isArray(array[0]) ? flatten(array.flat()) : array);

const SET_FUNCTIONS = byName([
  ...define('unnest(T[]): T[]', flatten),
  ...define('generate_series(int4, int4): int4[]', smallSeries),
  ...define('generate_series(int4, int4, int4): int4[]', smallSeries),
  ...define('generate_series(int8, int8): int8[]', series),
  ...define('generate_series(int8, int8, int8): int8[]', series),
  ...jsonSets('json'),
  ...jsonSets('jsonb'),
]);

/** A function in FROM that returns a set, as one that returns an array. */
export function bindSetFunction(
  { funcname, args: nodes = [], location }: FuncCall,
  scope: Scope,
): SetFunction | undefined {
  const name = nameOf(funcname);
  const given = nodes.map((node) => bind(node, scope));
  if (name === 'string_to_table' || name === 'regexp_split_to_table') {
    return { elements: bindBuiltIn(name.replace('table', 'array'), given, location), name: undefined };
  }
  const signatures = SET_FUNCTIONS.get(name);
  if (!signatures) return undefined;
  const { signature, args, result } = resolveCall(name, signatures, given, location);
  return {
    elements: { ...call(name, args, result), routine: signature },
    name: name.includes('_elements') ? 'value' : undefined,
  };
}
