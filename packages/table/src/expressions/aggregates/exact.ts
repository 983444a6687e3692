import { formatInterval, parseInterval, scaleInterval } from '../../values/interval.ts';
import { checkInt8 } from '../../values/numbers.ts';
import {
  divideNumeric,
  formatDigits,
  isFiniteNumeric,
  multiplyNumeric,
  powerOfTen,
  scaleOf,
  signOf,
  smallDigits,
  subtractNumeric,
  toDecimal,
} from '../../values/numeric.ts';
import type { Value } from '../../values/types.ts';
import { sqrtAtScale } from '../functions/numeric-math.ts';
import { type Accumulator, countNonFinite, type NonFiniteCounts, nonFiniteSum } from './accumulator.ts';

export function counter(countsNulls: boolean): Accumulator<[count: number]> {
  return {
    create: () => [0],
    add(state, value, weight) {
      if (countsNulls || value !== null) state[0] += weight;
    },
    result: (state) => BigInt(state[0]),
  };
}

/** `decisive` is false for `bool_and` and true for `bool_or`. */
export function booleanAccumulator(decisive: boolean): Accumulator<[decisive: number, others: number]> {
  return {
    create: () => [0, 0],
    add(state, value, weight) {
      if (value !== null) state[value === decisive ? 0 : 1] += weight;
    },
    result: (state) => (state[0] ? decisive : state[1] ? !decisive : null),
  };
}

/** The sum is `small + large`. It stays in the double, which costs no allocation, for as long as that is exact. */
type IntegerSum = [count: number, small: number, large: bigint, ...rest: Value[]];

/** Returns false, and adds nothing, if a double cannot hold the result. */
function addSmall(sum: IntegerSum, amount: number): boolean {
  const small = sum[1] + amount;
  if (!(Math.abs(amount) + Math.abs(small) <= Number.MAX_SAFE_INTEGER)) return false;
  sum[1] = small;
  return true;
}

function addLarge(sum: IntegerSum, amount: bigint): void {
  sum[2] += BigInt(sum[1]) + amount;
  sum[1] = 0;
}

const totalOf = (sum: IntegerSum): number | bigint => (sum[2] === 0n ? sum[1] : sum[2] + BigInt(sum[1]));

function integerAccumulator(finish: (total: number | bigint, count: number) => Value): Accumulator<IntegerSum> {
  return {
    create: () => [0, 0, 0n],
    add(sum, value, weight) {
      if (value === null) return;
      sum[0] += weight;
      if (!addSmall(sum, Number(value) * weight)) addLarge(sum, BigInt(value as number | bigint) * BigInt(weight));
    },
    result: (sum) => (sum[0] === 0 ? null : finish(totalOf(sum), sum[0])),
  };
}

export const integerSum = integerAccumulator((total) => checkInt8(BigInt(total)));
export const bigintSum = integerAccumulator((total) => String(total));
export const integerAverage = integerAccumulator((total, count) => divideNumeric(String(total), String(count)));

/** One sum for each scale, because the result shows the largest scale among the values that remain. */
type ScaledSum = [count: number, small: number, large: bigint, scale: number];
type NumericSum = [count: number, nonFinite: NonFiniteCounts, byScale: ScaledSum[]];

const emptyNumericSum = (): NumericSum => [0, [0, 0, 0], []];

function sumAtScale(sums: ScaledSum[], scale: number): ScaledSum {
  for (const sum of sums) if (sum[3] === scale) return sum;
  const created: ScaledSum = [0, 0, 0n, scale];
  sums.push(created);
  return created;
}

function addToNumericSum(state: NumericSum, given: Value, weight: number): void {
  if (given === null) return;
  const value = given as string;
  state[0] += weight;
  if (!isFiniteNumeric(value)) {
    countNonFinite(state[1], Number(value), weight);
    return;
  }
  const sums = state[2];
  const sum = sumAtScale(sums, scaleOf(value));
  sum[0] += weight;
  if (!addSmall(sum, smallDigits(value) * weight)) addLarge(sum, toDecimal(value).digits * BigInt(weight));
  if (sum[0] === 0 && Number(totalOf(sum)) === 0) sums.splice(sums.indexOf(sum), 1);
}

function numericTotal([, nonFinite, sums]: NumericSum): string {
  const unusual = nonFiniteSum(nonFinite);
  if (unusual !== undefined) return String(unusual);
  const only = sums[0];
  if (only && sums.length === 1) return formatDigits(totalOf(only), only[3]);
  const scale = Math.max(0, ...sums.map((sum) => sum[3]));
  const digits = sums.reduce((total, sum) => total + BigInt(totalOf(sum)) * powerOfTen(scale - sum[3]), 0n);
  return formatDigits(digits, scale);
}

export const numericSum: Accumulator<NumericSum> = {
  create: emptyNumericSum,
  add: addToNumericSum,
  result: (state) => (state[0] === 0 ? null : numericTotal(state)),
};

export const numericAverage: Accumulator<NumericSum> = {
  ...numericSum,
  result: (state) => (state[0] === 0 ? null : divideNumeric(numericTotal(state), String(state[0]))),
};

export interface Spread {
  /** Whether to divide by n - 1 rather than n. */
  readonly sample: boolean;
  /** The standard deviation rather than the variance. */
  readonly root: boolean;
}

export function numericSpread({ sample, root }: Spread): Accumulator<[values: NumericSum, squares: NumericSum]> {
  return {
    create: () => [emptyNumericSum(), emptyNumericSum()],
    add([values, squares], value, weight) {
      if (value === null) return;
      const text = String(value);
      addToNumericSum(values, text, weight);
      addToNumericSum(squares, multiplyNumeric(text, text), weight);
    },
    result([values, squares]) {
      const count = values[0];
      if (count <= (sample ? 1 : 0)) return null;
      const total = numericTotal(values);
      if (!isFiniteNumeric(total)) return 'NaN';
      const excess = subtractNumeric(
        multiplyNumeric(String(count), numericTotal(squares)),
        multiplyNumeric(total, total),
      );
      if (signOf(excess) <= 0) return '0';
      const variance = divideNumeric(excess, String(BigInt(count) * BigInt(sample ? count - 1 : count)));
      return root ? sqrtAtScale(variance, scaleOf(variance)) : variance;
    },
  };
}

export function intervalAccumulator(
  average: boolean,
): Accumulator<[count: number, months: number, days: number, micros: bigint]> {
  return {
    create: () => [0, 0, 0, 0n],
    add(state, value, weight) {
      if (value === null) return;
      const { months, days, micros } = parseInterval(value as string);
      state[0] += weight;
      state[1] += months * weight;
      state[2] += days * weight;
      state[3] += micros * BigInt(weight);
    },
    result([count, months, days, micros]) {
      if (count === 0) return null;
      const total = formatInterval({ months, days, micros });
      return average ? formatInterval(scaleInterval({ months, days, micros }, (field) => field / count)) : total;
    },
  };
}
