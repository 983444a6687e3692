import { type Random, seededRandom } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { columnName } from '../../src/expressions/index.ts';
import { columnNameAt, type Input, parseExpression } from './evaluate.ts';
import { type Case, literal, type Oracle, ROUNDS, SEED, startOracle } from './oracle.ts';
import { SAMPLES } from './samples.ts';
import { EXPRESSIONS, SPELLINGS } from './written-cases.ts';

const oracle = (await startOracle()) as Oracle;

const COLUMN_TYPES = ['int4', 'numeric', 'text', 'date', 'int4[]', 'jsonb'];
const ROWS = [
  ['2', '1.50', 'abc', '2024-02-29', '{1,2,3}', '{"a": [1, "x"], "n": 2.5}'],
  ['0', '-7', '', '2023-12-31', '{7,NULL}', '[]'],
  [null, null, null, null, null, null],
].map((row) => row.map((text, i): Input => [COLUMN_TYPES[i] as string, text]));

/** N is a number, B a condition, S a string, T a date or timestamp, and I an interval. */
const GRAMMAR: Record<string, { types: string[]; forms: string }> = {
  N: {
    types: ['int2', 'int4', 'int8', 'numeric', 'numeric', 'float4', 'float8'],
    forms: `N + N; N - N; N * N; N / N; - N; abs(N); N::numeric % N::numeric; round(N::numeric, 2); floor(N); N::int8; N::numeric(12, 3);
      coalesce(N, N); nullif(N, N); greatest(N, N); case when B then N else N end; length(S); extract(year from T); extract(epoch from I)`,
  },
  B: {
    types: ['bool'],
    forms: `N < N; N = N; S <= S; S = S; T > T; I >= I; B and B; B or B; not B; N is null; B is not true; N between N and N;
      N in (N, N, N); S not in (S, S); S is distinct from S`,
  },
  S: {
    types: ['text', 'varchar', 'bpchar'],
    forms: `S || S; S || N; upper(S); trim(S); left(S, 2); replace(S, S, S); N::text; T::text; I::text; coalesce(S, S); least(S, S);
      case when B then S end; concat(N, B)`,
  },
  T: {
    types: ['date', 'timestamp', 'timestamptz'],
    forms: `T + I; T - I; T::date; date_trunc('week', T); coalesce(T, T); least(T, T)`,
  },
  I: { types: ['interval'], forms: 'I + I; - I; I * 1.5; I / 7; T::timestamp - T; justify_interval(I)' },
};

function randomCase(random: Random): Case {
  const inputs: Input[] = [];
  const expand = (symbol: string, depth: number): string => {
    const { types, forms } = GRAMMAR[symbol] as (typeof GRAMMAR)[string];
    if (depth > 0 && inputs.length < 12 && random.chance(0.8)) {
      return `(${random.pick(forms.split(/;\s*/)).replace(/\b[NBSTI]\b/g, (inner) => expand(inner, depth - 1))})`;
    }
    const type = random.pick(types);
    const text = random.chance(0.08) ? null : random.pick(SAMPLES[type] as string[]);
    return random.chance(0.25) ? `(${literal(text)}::${type})` : columnNameAt(inputs.push([type, text]) - 1);
  };
  return { sql: expand(random.pick(['N', 'N', 'B', 'B', 'S', 'T', 'I']), 3), inputs };
}

describe.skipIf(!oracle)('the expression language, beside PostgreSQL', () => {
  it('reads each spelling of a value, or refuses it in the same words', async () => {
    const cases = Object.entries(SPELLINGS).flatMap(([type, texts]) =>
      texts.map((text) => ({ sql: `${literal(text)}::${type}` })),
    );
    expect(await oracle.differences(cases)).toEqual([]);
  });

  it('agrees on each construct', async () => {
    expect(await oracle.differences(EXPRESSIONS.flatMap((sql) => ROWS.map((inputs) => ({ sql, inputs }))))).toEqual([]);
  });

  it('agrees on random nested expressions', async () => {
    const random = seededRandom(SEED);
    const cases = Array.from({ length: 3000 * ROUNDS }, () => randomCase(random));
    expect(await oracle.differences(cases)).toEqual([]);
  });

  it('names result columns alike', async () => {
    const others = [
      'a',
      't.a',
      'a::text',
      '(select 1 as one)',
      'exists (select)',
      'count(*)',
      'case when true then 1 else a end',
    ];
    const all = [...others, ...EXPRESSIONS];
    const columns = COLUMN_TYPES.map((type, i) => `null::${type} as ${columnNameAt(i)}`);
    const answers = await oracle.ask(
      all.map((sql) => `select json_object_keys(to_json(q)) from (select ${sql} from (select ${columns}) t) q`),
    );
    const named = all.flatMap((sql, i) => (answers[i]?.[0] === 'error' ? [] : [[sql, answers[i]?.[1]] as const]));
    expect(named.length).toBeGreaterThan(100);
    expect(named.map(([sql]) => [sql, columnName(parseExpression(sql))])).toEqual(named);
  });
});
