import { seededRandom } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import type { Definition } from '../../src/expressions/catalog.ts';
import { builtIns } from '../../src/expressions/functions/index.ts';
import { typeKey } from '../../src/values/index.ts';
import { columnNameAt, type Input } from './evaluate.ts';
import { agree, type Case, literal, type Oracle, type Outcome, ROUNDS, SEED, startOracle } from './oracle.ts';
import { meaningfulTexts, SAMPLES } from './samples.ts';

const oracle = (await startOracle()) as Oracle;
const TYPES = Object.keys(SAMPLES);
const samplesOf = (type: string) => SAMPLES[type] as readonly string[];

function callOf(name: string, args: readonly string[]): string {
  if (/^\w/.test(name)) return `"${name}"(${args.join(', ')})`;
  return args.length === 1 ? `${name} ${args[0]}` : `${args[0]} ${name} ${args[1]}`;
}

function casesOf({ name, parameters, variadic }: Definition, seed: number): Case[] {
  const random = seededRandom(seed);
  const declared = parameters.map((parameter) => (typeof parameter === 'string' ? parameter : typeKey(parameter)));
  const signature = `${name}(${declared})`;
  return Array.from({ length: 20 * ROUNDS }, () => {
    const element = random.pick(['int4', 'numeric', 'text']);
    const given = variadic ? [...declared.slice(0, -1), ...Array(random.int(0, 3)).fill(declared.at(-1))] : declared;
    const inputs = given.map((parameter: string, i): Input => {
      const anyType = random.pick(TYPES.filter((type) => parameter === 'any' || !type.endsWith('[]')));
      const type = /^(any|scalar)$/.test(parameter) ? anyType : parameter.replace('T', element);
      // Just under the size limit, PostgreSQL would build a gigabyte before failing.
      const isCount = type === 'int4' && /^(repeat|[lr]pad)$/.test(name);
      const texts =
        (type === 'text' && meaningfulTexts(signature, i)) || samplesOf(type).filter((n) => !isCount || n.length < 5);
      return [type, random.chance(0.04) ? null : random.pick(texts)];
    });
    return {
      sql: callOf(
        name,
        inputs.map((_, i) => columnNameAt(i)),
      ),
      inputs,
    };
  });
}

/** V8's maths library and C's may differ in the last bit. */
function agreeClosely(ours: Outcome, theirs: Outcome, { sql }: Case): boolean {
  const isInexact =
    ours[0] === 'double precision' && /\^|"(a?(sin|cos|tan)|atan2|cbrt|exp|ln|log|log10|pow|power)"/.test(sql);
  return agree(ours, theirs) || (isInexact && Math.abs(Number(ours[1]) / Number(theirs[1]) - 1) < 1e-15);
}

/** What the manual lists as refused, and PostgreSQL does. */
const REFUSED = /^(0A000 to_char\(\) of|54000 a result with more than)/;

/** PostgreSQL 15 overflows on these without noticing. */
const SERVER_FAULT =
  /^"age".*infinity|^"right".*-2147483648|^"make_interval".*(214748364|e308|922337|1e1[45]|1e23)|^"width_bucket".*(2147483647|1e20|e308|890\.123)/;

/** With two faults in one call, either may be reported. */
const hasTwoFaults = (ours: Outcome, theirs: Outcome, { sql }: Case) =>
  /build_object|regexp_|date_trunc"\(a, b, c/.test(sql) && ours[0] === 'error' && theirs[0] === 'error';

describe.skipIf(!oracle)('built-in functions and operators, beside PostgreSQL', () => {
  it('gives the same value, type or error for every overload on edge values', async () => {
    // These parse a format, and have cases of their own.
    const overloads = [...builtIns.values()]
      .flat()
      .filter(({ name, parameters }) => !/^to_(date|timestamp)$/.test(name) || parameters.length === 1);
    const cases = overloads
      .flatMap((overload, i) => casesOf(overload, SEED * 1000 + i))
      .filter(({ sql, inputs }) => !SERVER_FAULT.test(sql + inputs));
    const same = (ours: Outcome, theirs: Outcome, test: Case) =>
      agreeClosely(ours, theirs, test) || hasTwoFaults(ours, theirs, test) || REFUSED.test(ours[1] ?? '');
    expect(await oracle.differences(cases, same)).toEqual([]);
  });

  it('casts between any two types as PostgreSQL does, or refuses as it does', async () => {
    const random = seededRandom(SEED);
    const modified = [
      'numeric(5,2)',
      'numeric(2,-1)',
      'varchar(2)',
      'char(3)',
      'timestamp(0)',
      'timestamptz(3)',
      'time(1)',
      'interval(0)',
      'interval day',
      'interval year',
      'interval hour to minute',
      'numeric(3,1)[]',
    ];
    const targets = [...TYPES.filter((type) => type !== 'mood'), ...modified];
    const pairs = TYPES.flatMap((from) => targets.map((to) => ({ from, sql: `a::${to}`, to })));
    const answers = await oracle.ask(pairs.map(({ from, to }) => `select null::${from}::${to}`));
    const cases = pairs.flatMap(({ from, sql, to }, i) => {
      const isParsed = /text$|char$/.test(from) && !/text$|char/.test(to);
      const texts = answers[i]?.[0] === 'error' || isParsed ? [random.pick(samplesOf(from))] : samplesOf(from);
      return texts.map((text): Case => ({ sql, inputs: [[from, text]] }));
    });
    expect(await oracle.differences(cases)).toEqual([]);
  });

  it('resolves operators and common types for any two types or a bare literal', async () => {
    const random = seededRandom(SEED);
    const forms = [
      '$1 = $2',
      '$1 < $2',
      '$1 + $2',
      '$1 - $2',
      '$1 * $2',
      '$1 || $2',
      'coalesce($1, $2)',
      'nullif($1, $2)',
    ];
    const isRelated = (a: string, b: string) =>
      [/int|numeric|float/, /text|char/, /date|time|interval|int4/].some((family) => family.test(a) && family.test(b));
    const cases = forms.flatMap((form) =>
      TYPES.flatMap((left) => {
        const input = (type: string): Input => [type, random.pick(samplesOf(type))];
        const others = TYPES.filter((right) => right === left || isRelated(left, right) || random.chance(0.1 * ROUNDS));
        const bare = literal(random.pick(samplesOf(left)));
        const fill = (a: string, b: string) => form.replace('$1', () => a).replace('$2', () => b);
        return [
          ...others.map((right) => ({ sql: fill('a', 'b'), inputs: [input(left), input(right)] })),
          { sql: fill('a', bare), inputs: [input(left)] },
          { sql: fill(bare, 'a'), inputs: [input(left)] },
        ];
      }),
    );
    // A date is no interval; PostgreSQL gets further into some before it finds out.
    const isBadInterval = ([type, text]: Outcome) => type === 'error' && /^(22007|22015) .*interval/.test(text ?? '');
    const same = (ours: Outcome, theirs: Outcome) =>
      agree(ours, theirs) || (isBadInterval(ours) && isBadInterval(theirs));
    expect(await oracle.differences(cases, same)).toEqual([]);
  });
});
