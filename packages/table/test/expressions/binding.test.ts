import { describe, expect, it } from 'vitest';
import {
  column,
  columnsOf,
  compile,
  conjuncts,
  formatExpr,
  mapColumns,
  parameterValue,
  resolveAggregate,
  sameExpr,
  type UserFunction,
} from '../../src/expressions/index.ts';
import { BindError, EvaluationError, types, type Value } from '../../src/values/index.ts';
import { bindText, evaluate, failureOf } from './evaluate.ts';

const COLUMNS = ['int4', 'text', 'timestamptz'];

describe('SQL that a view cannot use', () => {
  it.each([
    ['1 + nope', 'nope', /column "nope" does not exist/],
    ['1 + nope(a)', 'nope', /function nope\(integer\) does not exist or is not supported/],
    ['a * 2 + b', '+', /operator does not exist: integer \+ text/],
    ['a + 1 / 0', '/', /division by zero/],
    ['c > now()', 'now', /now\(\) is not deterministic/],
    ['a < random()', 'random', /random\(\) is not deterministic/],
    ['c > current_date', 'current', /current_date is not deterministic/],
    ["c > 'yesterday'", '>', /"yesterday" is not deterministic/],
    ['age(c)', 'age', /not deterministic/],
    ['gen_random_uuid()', 'gen', /not deterministic/],
    ['b::inet', 'inet', /type "inet" does not exist or is not supported/],
    ['b collate "en_US"', 'collate', /collation "en_US" is not supported/],
    ['1 + sum(a)', 'sum', /aggregate functions are not allowed here/],
    ['rank() over ()', 'rank', /window functions are not allowed here/],
    ['a in (select 1)', 'in', /a subquery here is not supported/],
    ['row(a, b)', 'row', /a row as a value is not supported/],
    ["json_object('a': 1)", 'json', /JSON OBJECT CONSTRUCTOR is not supported/],
    ["b ~ '(a)\\1'", '~', /\\1 in a regular expression is not supported/],
    ["b ~ 'a(?=b)'", '~', /\(\?= in a regular expression is not supported/],
    ["regexp_match(b, 'a*?b*')", 'regexp', /lazy quantifier/],
    ["date_trunc('fortnight', c)", 'date_trunc', /unit "fortnight" not recognized/],
    ["c at time zone 'Mars/Base'", 'at time', /time zone "Mars\/Base" not recognized/],
    ["to_char(c, 'RM')", 'to_char', /format pattern "RM" is not supported/],
  ])('is refused when it is bound, at its place: %s', (sql, place, message) => {
    const error = failureOf(() => bindText(sql, COLUMNS));
    expect(error).toBeInstanceOf(BindError);
    expect(error.message).toMatch(message);
    expect(`select ${sql}`.slice(error.location).slice(0, place.length)).toBe(place);
  });
});

describe('input that would blow up', () => {
  const nested = (depth: number, wrap: (inner: string) => string) =>
    Array.from({ length: depth }).reduce<string>(wrap, 'a');

  it.each([
    ['a long repeat', "repeat('ab', 2000000000)", /length too large/],
    ['a long padding', "lpad('a', 2000000000)", /length too large/],
    ['a wide format', "format('%2000000000s', 'a')", /length too large/],
    ['a growing replace', "replace(repeat('a', 100000), 'a', repeat('b', 100000))", /length too large/],
    [
      'a growing regexp_replace',
      "regexp_replace(repeat('a', 10000), 'a', repeat('b', 100000), 'g')",
      /length too large/,
    ],
    ['a huge power', '10.0 ^ 2000000000', /overflows numeric format/],
    ['a huge exponent', "'1e2000000000'::numeric", /overflows numeric format/],
    ['a long inexact result', 'exp(5000.0)', /more than 500 inexact digits/],
    ['a long LIKE pattern', "'a' like repeat('%_', 5000)", /longer than 2000 characters/],
    ['nested repetition', "'a' ~ '((a{200}){200}){200}'", /invalid regular expression/],
    ['deep JSON', "(repeat('[', 100000) || repeat(']', 100000))::jsonb", /nested more than 200 levels/],
    ['a deep array', "repeat('{', 100000)::int[]", /number of array dimensions/],
    ['a deep expression', nested(400, (inner) => `${inner} + 1`), /nested more than 300 levels/],
    ['an expression that doubles', nested(60, (inner) => `nullif(${inner}, 1)`), /more than 100000 parts/],
  ])('is refused: %s', (_name, sql, message) => {
    expect(failureOf(() => bindText(sql, COLUMNS)).message).toMatch(message);
  });

  it.each([
    ["repeat('a', 5000) like repeat('%a', 200) || '%b'", false],
    ["repeat('a', 5000) ~ '^(a+)+b'", false],
    ['round(1.5, -2000000000)', '0'],
    ['0.5 ^ 2000000000', '0.0000000000000000'],
    ['round(1.000000001 ^ 2000000000, 6)', '7.389056'],
    [`19999 in (${Array.from({ length: 20_000 }, (_, i) => i)})`, true],
  ])('is answered where the answer is small (%#)', (sql, expected) => {
    expect(evaluate(sql)).toBe(expected);
  });
});

describe('user functions', () => {
  const declared: Record<string, UserFunction> = {
    withTax: { args: ['numeric'], returns: 'numeric(8, 2)', run: (amount: string) => Number(amount) * 1.2 },
    describe: { args: ['bigint'], returns: 'text', takesNulls: true, run: (value: bigint | null) => typeof value },
    sorted: { args: ['int[]'], returns: 'int[]', run: (items: number[]) => items.sort() },
    broken: { args: ['int'], returns: 'int', run: () => JSON.parse('{') },
    wrong: { args: ['int'], returns: 'int', run: () => 'many' },
    later: { args: ['int'], returns: 'int', run: () => Promise.reject(new Error('late')) },
    odd: { args: ['nope'], returns: 'int', run: () => 1 },
  };
  const hooks = { functions: new Map(Object.entries(declared)) };

  it('converts arguments and the result to the declared types', () => {
    expect(evaluate('withTax(a) + 1', [['int4', '10']], hooks)).toBe('13.00');
    expect(evaluate('withTax(a)', [['int4', null]], hooks)).toBeNull();
    expect(evaluate('describe(a) || describe(null)', [['int4', '1']], hooks)).toBe('bigintobject');
  });

  it('keeps a function from changing the row', () => {
    expect(evaluate('sorted(a) || a', [['int4[]', '{2,1}']], hooks)).toEqual([1, 2, 2, 1]);
  });

  it.each([
    ['broken(a)', /function broken failed: .*JSON/],
    ['wrong(a)', /function wrong failed: invalid input syntax for type integer: "many"/],
    ['later(a)', /must be synchronous/],
  ])('fails the row, naming the function, for %s', (sql, message) => {
    const error = failureOf(() => evaluate(sql, [['int4', '1']], hooks));
    expect(error).toBeInstanceOf(EvaluationError);
    expect(error).toMatchObject({ code: '38000', message: expect.stringMatching(message) });
  });

  it('refuses wrong arguments and unknown types when it is bound', () => {
    expect(() => bindText('withTax(b)', COLUMNS, hooks)).toThrow(/function withtax\(text\) does not exist/);
    expect(() => bindText('odd(1)', COLUMNS, hooks)).toThrow(/type "nope" does not exist/);
  });
});

describe('bound expressions', () => {
  it('are the same however they were spelled', () => {
    const same = (a: string, b: string) => sameExpr(bindText(a, COLUMNS), bindText(b, COLUMNS));
    expect(same('A+(1+1)', '(a + 2)')).toBe(true);
    expect(same('cast(a as bigint)', 'a::int8')).toBe(true);
    expect(same('a + 1.0', 'a + 1.00')).toBe(false);
    expect(same('b::varchar(1)', 'b::varchar(2)')).toBe(false);
  });

  it('can be split, searched and moved to other columns', () => {
    const [low, high, text] = conjuncts(bindText("a between 1 and 2.5 and true and b = 'x'", COLUMNS));
    expect([low, high, text].map((expr) => expr && formatExpr(expr))).toEqual([
      '(#0 >= 1)',
      '(#0::numeric <= 2.5)',
      "(#1 = 'x')",
    ]);
    const moved = mapColumns(bindText('a + length(b)', COLUMNS), ({ index, type }) => column(index + 10, type));
    expect([...columnsOf(moved)]).toEqual([10, 11]);
    expect(compile(moved, (index) => 11 - index)(['abc', 1])).toBe(4);
  });

  it('take parameters as values whose type the context decides', () => {
    const values = [2, new Date(0), ['x', 'a"b', null], "'; drop table t"];
    const hooks = { parameter: (number: number) => parameterValue(values[number - 1]) };
    const inputs = [
      ['int4', '1'],
      ['text', 'a"b'],
      ['timestamptz', '1970-01-01'],
    ] as const;
    expect(evaluate('a + $1 = 3 and c = $2 and b = any($3)', inputs, hooks)).toBe(true);
    expect(evaluate('b || $4', inputs, hooks)).toBe(`a"b'; drop table t`);
  });
});

describe('sums under deletes', () => {
  function resultOf(name: string, type: 'float8' | 'numeric' | 'int4', changes: [Value, number][]): Value {
    const aggregate = resolveAggregate(name, [column(0, types[type])]);
    if (aggregate.strategy !== 'accumulate') throw new Error(`${name} does not accumulate`);
    const state = aggregate.create();
    for (const [value, weight] of changes) aggregate.add(state, value, weight);
    return aggregate.result(state);
  }

  it.each([1e17, Number.POSITIVE_INFINITY, Number.NaN, Number.MAX_VALUE, Number.MIN_VALUE])(
    'leave no trace of %d',
    (gone) => {
      const changes: [Value, number][] = [
        [gone, 2],
        [1, 1],
        [1, 1],
        [gone, -2],
      ];
      expect(['sum', 'avg', 'stddev'].map((name) => resultOf(name, 'float8', changes))).toEqual([2, 1, 0]);
    },
  );

  it('round a sum of doubles once', () => {
    expect(resultOf('sum', 'float8', [[0.1, 10]])).toBe(1);
    expect(
      resultOf('sum', 'float8', [
        [2 ** 53, 1],
        [1, 1],
        [Number.MIN_VALUE, 1],
      ]),
    ).toBe(2 ** 53 + 2);
    expect(resultOf('sum', 'float8', [[Number.MIN_VALUE, 3]])).toBe(3 * Number.MIN_VALUE);
    expect(failureOf(() => resultOf('sum', 'float8', [[Number.MAX_VALUE, 2]])).code).toBe('22003');
  });

  it('show the scale of the values that remain', () => {
    expect(
      resultOf('sum', 'numeric', [
        ['1.5', 1],
        ['0.001', 1],
        ['0.001', -1],
      ]),
    ).toBe('1.5');
  });

  it('stay exact past what a double holds', () => {
    expect(
      resultOf('sum', 'int4', [
        [2147483647, 2 ** 22],
        [2147483647, 2 ** 22 + 1],
      ]),
    ).toBe(2147483647n * (2n ** 23n + 1n));
  });
});
