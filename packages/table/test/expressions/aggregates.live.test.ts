import { seededRandom } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { type Aggregate, column, compile, resolveAggregate } from '../../src/expressions/index.ts';
import { decodeRow, encodeRow, type Row, type Value, valueKey } from '../../src/values/index.ts';
import { readInput, typeOf } from './evaluate.ts';
import { agree, literal, type Oracle, type Outcome, outcomeOf, ROUNDS, SEED, startOracle } from './oracle.ts';
import { SAMPLES } from './samples.ts';

const oracle = (await startOracle()) as Oracle;

const TYPES = Object.keys(SAMPLES);
const NUMBERS = ['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'];
const each = (names: string, types: readonly string[]) =>
  names.split(' ').flatMap((name) => types.map((type) => [name, ...type.split(' ')]));
const CALLS = [
  ...each('sum avg', [...NUMBERS, 'numeric', 'numeric', 'interval', 'time', 'text']),
  ...each('variance var_pop stddev stddev_pop', NUMBERS),
  ...each('bool_and bool_or every', ['bool', 'int4']),
  ...each('count min max array_agg json_agg jsonb_agg', TYPES).filter(
    ([name, type]) => !(/^m/.test(name ?? '') && type === 'json'),
  ),
  ...each('string_agg', ['text text', 'varchar text', 'bpchar text', 'bytea bytea', 'int4 text']),
  ...each('json_object_agg jsonb_object_agg', ['text numeric', 'int4 jsonb', 'date text[]', 'bool json']),
] as [name: string, ...types: string[]][];

/** PostgreSQL rounds at each step of a float sum, so only values whose sums are exact can be compared. */
const EXACT_FLOATS = ['0', '-0', '1', '-2.5', '0.25', '1024', '3', '7.75', 'NaN', 'Infinity', '-Infinity'];

/** Adds everything, takes `removed` back, and stores the state after each step. */
function resultOf(aggregate: Aggregate, kept: Row[], removed: Row[]): Value {
  const args = aggregate.args.map((arg) => compile(arg));
  const argsOf = (row: Row) => args.map((arg) => arg(row));
  if (aggregate.strategy === 'sequence') return aggregate.finish(kept.map(argsOf));
  if (aggregate.strategy === 'extreme') {
    const key = valueKey(aggregate.type, { descending: aggregate.descending, nullsFirst: false });
    return kept.map((row) => argsOf(row)[0] as Value).sort((a, b) => (key(a) < key(b) ? -1 : 1))[0] ?? null;
  }
  let state = aggregate.create();
  for (const [rows, weight] of [
    [removed, -1],
    [removed, 3],
    [kept, 1],
    [removed, -2],
  ] as const) {
    for (const row of rows) {
      aggregate.add(state, argsOf(row)[0] as Value, weight);
      state = decodeRow(encodeRow(state));
    }
  }
  return aggregate.result(state);
}

function same(name: string, type: string, ours: Outcome, theirs: Outcome): boolean {
  if (agree(ours, theirs)) return true;
  if (ours[0] !== theirs[0] || ours[0] === 'error' || ours[1] === null) return false;
  if (/^(var|stddev)/.test(name) && type.startsWith('float'))
    return Math.abs(Number(ours[1]) / Number(theirs[1]) - 1) < 1e-12;
  // Of two equal values, such as 1.0 and 1.00, either is the least.
  const keyOf = ([, text]: Outcome) => valueKey(typeOf(type))(readInput([type, text]));
  return /^m/.test(name) && keyOf(ours) === keyOf(theirs);
}

describe.skipIf(!oracle)('aggregates, beside PostgreSQL', () => {
  it('gives the result of a fresh query after inserts, deletes and restarts', async () => {
    const random = seededRandom(SEED);
    const cases = CALLS.flatMap(([name, ...types]) =>
      Array.from({ length: 8 * ROUNDS }, () => {
        const pick = (type: string) =>
          random.pick(type.startsWith('float') ? EXACT_FLOATS : (SAMPLES[type] as string[]));
        const rows = () =>
          Array.from({ length: random.int(0, 4) }, () =>
            types.map((type) => (random.chance(0.12) ? null : pick(type))),
          );
        return { name, types, kept: rows(), removed: rows() };
      }),
    );
    const queries = cases.map(({ name, types, kept }) => {
      const tuples = [types.map(() => null), ...kept].map(
        (row, n) => `(${n}, ${row.map((text, i) => `${literal(text)}::${types[i]}`)})`,
      );
      const columns = types.map((_, i) => `column${i + 2}`);
      return `select ${name}(${columns} order by column1) from (values ${tuples}) t where column1 > 0`;
    });
    const answers = await oracle.ask(queries);
    const differences = cases.flatMap(({ name, types, kept, removed }, n) => {
      const read = (row: (string | null)[]) => row.map((text, i) => readInput([types[i] as string, text]));
      const ours = outcomeOf(() => {
        const aggregate = resolveAggregate(
          name,
          types.map((type, i) => column(i, typeOf(type))),
        );
        return [aggregate.type, resultOf(aggregate, kept.map(read), removed.map(read))];
      });
      if (same(name, types[0] as string, ours, answers[n] as Outcome)) return [];
      return `${name}(${types}) with ${JSON.stringify(kept)} gave ${JSON.stringify(ours)}, not ${JSON.stringify(answers[n])}`;
    });
    expect(differences).toEqual([]);
  });
});
