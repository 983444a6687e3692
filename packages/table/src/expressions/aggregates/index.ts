import { toFloat4 } from '../../values/numbers.ts';
import { baseType, isComparable, type Row, type SqlType, types, type Value } from '../../values/types.ts';
import { byName, type Signature, signatures, typeAt } from '../catalog.ts';
import type { Expr } from '../tree.ts';
import { atBindTime, resolveCall } from '../typing.ts';
import { isWholeRow } from '../whole-rows.ts';
import type { Accumulator } from './accumulator.ts';
import {
  bigintSum,
  booleanAccumulator,
  counter,
  integerAverage,
  integerSum,
  intervalAccumulator,
  numericAverage,
  numericSpread,
  numericSum,
} from './exact.ts';
import { floatAverage, floatSpread, floatSum, ofFloat4 } from './floating.ts';
import {
  collectElements,
  collectJsonArray,
  collectJsonObject,
  type Finisher,
  joinBytes,
  joinStrings,
  stackArrays,
} from './sequences.ts';

type Strategy = {
  /** Whether rows whose first argument is NULL can be dropped before anything else. */
  readonly skipsNulls: boolean;
} & (
  | ({ readonly strategy: 'accumulate' } & Accumulator)
  /** The first value in this order, or NULL. */
  | { readonly strategy: 'extreme'; readonly descending: boolean }
  /** Needs every row's arguments, in order and with repeats. */
  | { readonly strategy: 'sequence'; finish(rows: Iterable<Row>): Value }
);

export type Aggregate = Strategy & {
  readonly name: string;
  /** The arguments, converted to the types that the aggregate takes. */
  readonly args: readonly Expr[];
  readonly type: SqlType;
};

type Definition = Signature & { build(args: readonly Expr[]): Strategy };

function accumulating(signature: string, accumulator: Accumulator): Definition[] {
  return signatures(signature).map((parsed) => ({
    ...parsed,
    build: (args) => ({ strategy: 'accumulate', skipsNulls: args.length > 0, ...accumulator }),
  }));
}

function sequence(signature: string, prepare: (args: readonly Expr[]) => Finisher, skipsNulls = false): Definition[] {
  const build = (args: readonly Expr[]): Strategy => {
    const finisher = prepare(args);
    const finish = (given: Iterable<Row>): Value => {
      const rows = [...given].filter((row) => !skipsNulls || row[0] !== null);
      return rows.length > 0 ? finisher(rows) : null;
    };
    return { strategy: 'sequence', skipsNulls, finish };
  };
  return signatures(signature).map((parsed) => ({ ...parsed, build }));
}

const SPREADS = {
  var_pop: { sample: false, root: false },
  'var_samp|variance': { sample: true, root: false },
  stddev_pop: { sample: false, root: true },
  'stddev_samp|stddev': { sample: true, root: true },
};
const INTEGERS = ['int2', 'int4', 'int8'];

const definitions = byName(
  [
    accumulating('count(): int8', counter(true)),
    accumulating('count(any): int8', counter(false)),
    accumulating('sum(int2): int8', integerSum),
    accumulating('sum(int4): int8', integerSum),
    accumulating('sum(int8): numeric', bigintSum),
    accumulating('sum(numeric): numeric', numericSum),
    accumulating('sum(float4): float4', ofFloat4(floatSum(toFloat4))),
    accumulating('sum(float8): float8', floatSum(Number)),
    accumulating('sum(interval): interval', intervalAccumulator(false)),
    ...INTEGERS.map((type) => accumulating(`avg(${type}): numeric`, integerAverage)),
    accumulating('avg(float4): float8', ofFloat4(floatAverage)),
    accumulating('avg(float8): float8', floatAverage),
    accumulating('avg(numeric): numeric', numericAverage),
    accumulating('avg(interval): interval', intervalAccumulator(true)),
    accumulating('bool_and|every(bool): bool', booleanAccumulator(false)),
    accumulating('bool_or(bool): bool', booleanAccumulator(true)),
    ...Object.entries(SPREADS).flatMap(([name, spread]) => [
      ...[...INTEGERS, 'numeric'].map((type) => accumulating(`${name}(${type}): numeric`, numericSpread(spread))),
      accumulating(`${name}(float4): float8`, ofFloat4(floatSpread(spread))),
      accumulating(`${name}(float8): float8`, floatSpread(spread)),
    ]),
    sequence('string_agg(text, text): text', () => joinStrings, true),
    sequence('string_agg(bytea, bytea): bytea', () => joinBytes, true),
    sequence('array_agg(T): T[]', () => collectElements),
    sequence('array_agg(T[]): T[]', () => stackArrays),
    ...(['json', 'jsonb'] as const).flatMap((kind) => [
      sequence(`${kind}_agg(any): ${kind}`, (args) => collectJsonArray(kind, typeAt(args, 0), isWholeRow(args[0]))),
      sequence(`${kind}_object_agg(any, any): ${kind}`, (args) =>
        collectJsonObject(kind, typeAt(args, 0), typeAt(args, 1)),
      ),
    ]),
  ].flat(),
);

const isExtreme = (name: string): boolean => name === 'min' || name === 'max';

export const isAggregateName = (name: string): boolean => isExtreme(name) || definitions.has(name);

/** PostgreSQL orders these types, yet has no `min` or `max` for them. */
const WITHOUT_EXTREMES = new Set(['bool', 'uuid', 'jsonb', 'bytea']);

function extremeDefinitions(name: string, given: SqlType): Definition[] {
  const type = given.kind === 'unknown' || given.kind === 'varchar' ? types.text : baseType(given);
  const build = (): Strategy => ({ strategy: 'extreme', skipsNulls: true, descending: name === 'max' });
  const usable = isComparable(type) && !WITHOUT_EXTREMES.has(type.kind) ? type : types.text;
  return [{ name, parameters: [usable], variadic: false, result: usable, build }];
}

/** `given` is empty for `count(*)`. */
export function resolveAggregate(name: string, given: readonly Expr[], location?: number): Aggregate {
  const candidates = isExtreme(name) ? extremeDefinitions(name, typeAt(given, 0)) : (definitions.get(name) ?? []);
  const { signature, args, result } = resolveCall(name, candidates, given, location);
  return { ...atBindTime(location, () => signature.build(args)), name, args, type: result };
}
