import { connect, query, serverForSuite, startPostgres } from '@tailrace/dev';
import { compile } from '../../src/expressions/index.ts';
import {
  BindError,
  EvaluationError,
  type SqlType,
  textFormatter,
  typeName,
  type Value,
} from '../../src/values/index.ts';
import { bindText, columnNameAt, type Input, MOODS, readInput } from './evaluate.ts';

export interface Case {
  readonly sql: string;
  readonly inputs?: readonly Input[];
}

/** The type and the value as text, or `error` and the SQLSTATE and message. */
export type Outcome = readonly [type: string, text: string | null];

const SETUP = `
  create type mood as enum (${MOODS.map((mood) => `'${mood}'`)});
  create function attempt(query text) returns text[] language plpgsql as $$
  declare outcome text[];
  begin
    execute 'select array[pg_typeof(v)::text, case when num_nulls(v) = 0 then concat(v) end] from (' || query || ' offset 0) r (v)'
      into outcome;
    return outcome;
  exception when others then
    return array['error', sqlstate || ' ' || sqlerrm];
  end $$`;

export const literal = (text: string | null) => (text === null ? 'null' : `'${text.replaceAll("'", "''")}'`);

/** `offset 0` keeps the planner from folding the columns' values into the expression. */
function queryOf({ sql, inputs = [] }: Case): string {
  const columns = inputs.map(([type, text], i) => `${literal(text)}::${type} as ${columnNameAt(i)}`);
  return `select ${sql} from (select ${columns} offset 0) t`;
}

export function outcomeOf(run: () => readonly [SqlType, Value]): Outcome {
  try {
    const [type, value] = run();
    return [typeName(type).replace('enum', 'mood'), value === null ? null : textFormatter(type)(value)];
  } catch (error) {
    if (!(error instanceof BindError || error instanceof EvaluationError)) throw error;
    return [
      'error',
      `${error.code} ${error.message.replace(' or is not supported', '').replace(/\benum\b(?!:)/g, 'mood')}`,
    ];
  }
}

function ourOutcome({ sql, inputs = [] }: Case): Outcome {
  return outcomeOf(() => {
    const expr = bindText(
      sql,
      inputs.map(([type]) => type),
    );
    return [expr.type, compile(expr)(inputs.map(readInput))];
  });
}

/** These messages give the cause in other words than PostgreSQL's; the SQLSTATE must still agree. */
const OWN_WORDS =
  /^(2201B|42846 .*could not convert|42809|22021|22023 (invalid (base64|symbol)|unexpected "="|interval time zone)|22008 (date|time) (field value )?out of range: -?\d|22008 timestamp out of range|22007 invalid value)/;

const comparable = ([type, text]: Outcome) =>
  `${type}: ${type === 'error' && OWN_WORDS.test(text ?? '') ? text?.slice(0, 5) : JSON.stringify(text)}`;

export const agree = (ours: Outcome, theirs: Outcome) => comparable(ours) === comparable(theirs);

export async function startOracle() {
  const server = await serverForSuite(startPostgres);
  if (!server) return undefined;
  await query(server.url, `create database oracle template template0 lc_collate 'C' lc_ctype 'C.UTF-8'`);
  const url = server.url.replace(/postgres$/, 'oracle');
  await query(url, SETUP);

  async function ask(queries: readonly string[]): Promise<Outcome[]> {
    const client = await connect(url);
    try {
      const sql = 'select attempt(q) from unnest($1::text[]) with ordinality as t (q, n) order by n';
      return (await client.query(sql, [queries])).rows.map((row) => row.attempt);
    } finally {
      await client.end();
    }
  }

  /** One line for each case in which the two answers differ. */
  async function differences(
    cases: readonly Case[],
    same: (ours: Outcome, theirs: Outcome, test: Case) => boolean = agree,
  ) {
    if (cases.length === 0) throw new Error('There is nothing to compare');
    const answers = await ask(cases.map(queryOf));
    return cases.flatMap((test, i) => {
      const [ours, theirs] = [ourOutcome(test), answers[i] as Outcome];
      if (same(ours, theirs, test)) return [];
      return `${test.sql} with ${JSON.stringify(test.inputs ?? [])} gave ${JSON.stringify(ours)}, not ${JSON.stringify(theirs)}`;
    });
  }

  return { ask, differences };
}

export type Oracle = NonNullable<Awaited<ReturnType<typeof startOracle>>>;

/** SCALAR_SEED and SCALAR_ROUNDS widen a search by hand. */
export const SEED = Number(process.env.SCALAR_SEED ?? 1);
export const ROUNDS = Number(process.env.SCALAR_ROUNDS ?? 1);
