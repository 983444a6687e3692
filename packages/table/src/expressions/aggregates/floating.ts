import { floatOverflow, isInfinite } from '../../values/numbers.ts';
import type { Value } from '../../values/types.ts';
import { type Accumulator, countNonFinite, type NonFiniteCounts, nonFiniteSum } from './accumulator.ts';
import type { Spread } from './exact.ts';

// Adding and subtracting doubles loses digits for good: 1e17 + 1 - 1e17 is 0. These sums are exact, and only a result
// is rounded.

/** `mantissa` × 2^`exponent`. */
type Binary = [mantissa: bigint, exponent: number];
type FloatSum = [count: number, nonFinite: NonFiniteCounts, negativeZeros: number, total: Binary, squares?: Binary];

const bits = new DataView(new ArrayBuffer(8));

function toBinary(value: number): Binary {
  if (Number.isSafeInteger(value)) return [BigInt(value), 0];
  bits.setFloat64(0, value);
  const biased = (bits.getUint16(0) >> 4) & 0x7ff;
  const mantissa = ((bits.getUint32(0) & 0xfffff) + (biased ? 2 ** 20 : 0)) * 2 ** 32 + bits.getUint32(4);
  return [BigInt(value < 0 ? -mantissa : mantissa), Math.max(biased, 1) - 1075];
}

function addBinary(sum: Binary, mantissa: bigint, exponent: number): void {
  if (sum[0] === 0n || exponent < sum[1]) {
    sum[0] <<= BigInt(Math.max(sum[1] - exponent, 0));
    sum[1] = exponent;
  }
  sum[0] += mantissa << BigInt(exponent - sum[1]);
}

/** The double nearest to `mantissa` × 2^`exponent` / `divisor`. */
function toDouble([mantissa, exponent]: Binary, divisor = 1n): number {
  if (mantissa === 0n) return 0;
  const size = mantissa < 0n ? -mantissa : mantissa;
  // About 70 bits of the quotient, with a last bit that says whether anything follows, round as the whole would.
  const shift = 72 - 4 * (size.toString(16).length - divisor.toString(16).length);
  const [top, bottom] = shift > 0 ? [size << BigInt(shift), divisor] : [size, divisor << BigInt(-shift)];
  const rounded = Number((top / bottom) | (top % bottom ? 1n : 0n));
  const half = Math.trunc((exponent - shift) / 2);
  const result = rounded * 2 ** half * 2 ** (exponent - shift - half);
  if (isInfinite(result)) floatOverflow();
  return mantissa < 0n ? -result : result;
}

type State = FloatSum & Value[];

function floatAccumulator(keepsSquares: boolean, finish: (state: FloatSum) => Value): Accumulator<State> {
  return {
    create: () => (keepsSquares ? [0, [0, 0, 0], 0, [0n, 0], [0n, 0]] : [0, [0, 0, 0], 0, [0n, 0]]) as State,
    add(state, given, weight) {
      if (given === null) return;
      const value = given as number;
      state[0] += weight;
      if (!Number.isFinite(value)) countNonFinite(state[1], value, weight);
      else if (Object.is(value, -0)) state[2] += weight;
      else {
        const [mantissa, exponent] = toBinary(value);
        const weighted = weight === 1 ? mantissa : mantissa * BigInt(weight);
        addBinary(state[3], weighted, exponent);
        if (state[4]) addBinary(state[4], weighted * mantissa, 2 * exponent);
      }
    },
    result: (state) => (state[0] === 0 ? null : finish(state)),
  };
}

export function floatSum(round: (value: number) => number): Accumulator<State> {
  return floatAccumulator(false, ([count, nonFinite, negativeZeros, total]) =>
    negativeZeros === count ? -0 : (nonFiniteSum(nonFinite) ?? round(toDouble(total))),
  );
}

export const floatAverage = floatAccumulator(
  false,
  ([count, nonFinite, , total]) => nonFiniteSum(nonFinite) ?? toDouble(total) / count,
);

/** Lets an accumulator of doubles take `real` values. */
export function ofFloat4(accumulator: Accumulator): Accumulator {
  return {
    ...accumulator,
    add: (state, value, weight) => accumulator.add(state, value === null ? null : Math.fround(value as number), weight),
  };
}

export function floatSpread({ sample, root }: Spread): Accumulator<State> {
  return floatAccumulator(true, ([count, nonFinite, , total, squares = [0n, 0]]) => {
    if (sample && count === 1) return null;
    if (nonFiniteSum(nonFinite) !== undefined) return Number.NaN;
    const excess: Binary = [squares[0] * BigInt(count), squares[1]];
    addBinary(excess, -total[0] * total[0], 2 * total[1]);
    const variance = toDouble(excess, BigInt(count) * BigInt(sample ? count - 1 : count));
    return root ? Math.sqrt(variance) : variance;
  });
}
