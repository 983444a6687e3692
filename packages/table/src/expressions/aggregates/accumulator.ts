import type { Value } from '../../values/types.ts';

/**
 * An aggregate that can take a value back. Its state is a plain array that `encodeRow` can store. Adding is linear, so
 * changes may come in any order, and the result is what a fresh query over the remaining values would give.
 */
export interface Accumulator<State extends Value[] = Value[]> {
  create(): State;
  /** Changes the state in place. A negative weight retracts; NULL is ignored. */
  add(state: State, value: Value, weight: number): void;
  result(state: State): Value;
}

/** The counts of NaN, Infinity and -Infinity, which no finite sum could give back. */
export type NonFiniteCounts = [nan: number, positive: number, negative: number];

export function countNonFinite(counts: NonFiniteCounts, value: number, weight: number): void {
  counts[Number.isNaN(value) ? 0 : value > 0 ? 1 : 2] += weight;
}

export function nonFiniteSum([nan, positive, negative]: NonFiniteCounts): number | undefined {
  if (nan || (positive && negative)) return Number.NaN;
  return positive ? Number.POSITIVE_INFINITY : negative ? Number.NEGATIVE_INFINITY : undefined;
}
