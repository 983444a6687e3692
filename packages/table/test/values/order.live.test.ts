import { describe, expect, it } from 'vitest';
import { equality } from '../../src/values/compare.ts';
import { comparator, valueKey } from '../../src/values/index.ts';
import { readInput, typeOf } from '../expressions/evaluate.ts';
import { literal, type Oracle, startOracle } from '../expressions/oracle.ts';
import { SAMPLES } from '../expressions/samples.ts';

const oracle = (await startOracle()) as Oracle;
const order = (a: string, b: string) => (a < b ? -1 : a > b ? 1 : 0);

describe.skipIf(!oracle)('the order of values, beside PostgreSQL', () => {
  it.each(Object.keys(SAMPLES).filter((name) => name !== 'json'))(
    'is the same for keys and comparisons of %s',
    async (name) => {
      const type = typeOf(name);
      const texts = [...(SAMPLES[name] as string[]), null];
      const values = texts.map((text) => readInput([name, text]));
      const rows = texts.map((text, n) => `(${n}, ${literal(text)}::${name})`);
      const clauses = {
        asc: {},
        desc: { descending: true },
        'asc nulls first': { nullsFirst: true },
        'desc nulls last': { descending: true, nullsFirst: false },
      };
      const answers = await oracle.ask(
        Object.keys(clauses).map(
          (clause) =>
            `select json_agg(rank order by n) from (select n, rank() over (order by v ${clause}) from (values ${rows}) t (n, v)) r`,
        ),
      );
      const ranks: number[][] = answers.map(([, json]) => JSON.parse(json as string));
      const table = <T>(items: T[], compare: (a: T, b: T) => unknown) =>
        items.map((a) => items.map((b) => compare(a, b)).join());

      for (const [i, options] of Object.values(clauses).entries()) {
        const keys = values.map(valueKey(type, options));
        expect(table(keys, order)).toEqual(table(ranks[i] as number[], (a, b) => Math.sign(a - b)));
        expect(keys.filter((key) => keys.some((other) => other !== key && other.startsWith(key)))).toEqual([]);
        expect(keys.filter((key) => /[^\0-\xff]|^[\0\xff]/.test(key))).toEqual([]);
      }
      const [present, ascending] = [values.slice(0, -1), (ranks[0] as number[]).slice(0, -1)];
      expect(table(present, (a, b) => Math.sign(comparator(type)(a, b)))).toEqual(
        table(ascending, (a, b) => Math.sign(a - b)),
      );
      expect(table(present, equality(type))).toEqual(table(ascending, (a, b) => a === b));
    },
  );
});
