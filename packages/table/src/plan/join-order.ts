import type { Expr } from '../expressions/index.ts';
import { BindError } from '../values/index.ts';
import { idsOf, join, type Plan } from './nodes.ts';
import { classifyConditions, partition, readsAny, readsOnly } from './predicates.ts';
import { hasAtMostOneRow, isUniqueOn } from './properties.ts';

const MAX_INPUTS = 64;

// How good a join of two parts is. With no statistics, keys are the only evidence of a result's size.
const CROSS = 0;
const ANY_CONDITION = 1;
const SINGLE_ROW = 2;
const EQUALITY = 3;
const LOOKUP = 4;

interface Candidate {
  readonly left: Plan;
  readonly right: Plan;
  readonly conditions: readonly Expr[];
  readonly others: readonly Expr[];
  readonly merit: number;
}

function candidate(left: Plan, right: Plan, predicates: readonly Expr[]): Candidate {
  const [leftIds, rightIds] = [idsOf(left), idsOf(right)];
  const both = new Set([...leftIds, ...rightIds]);
  const [conditions, others] = partition(predicates, (predicate) => readsOnly(predicate, both));
  const { equalities } = classifyConditions(conditions, leftIds, rightIds);
  const isLookup = (plan: Plan, side: 'left' | 'right'): boolean =>
    isUniqueOn(
      plan,
      equalities.map((equality) => equality[side]),
    );
  let merit = CROSS;
  if (equalities.length > 0) merit = isLookup(left, 'left') || isLookup(right, 'right') ? LOOKUP : EQUALITY;
  else if (hasAtMostOneRow(left) || hasAtMostOneRow(right)) {
    const isWanted = predicates.some((predicate) => readsAny(predicate, leftIds) && readsAny(predicate, rightIds));
    merit = isWanted ? SINGLE_ROW : CROSS;
  } else if (conditions.length > 0) merit = ANY_CONDITION;
  return { left, right, conditions, others, merit };
}

/**
 * Joins inputs pair by pair, always taking the best pair and, among equals, the one written first. So there is a cross
 * product only where no predicate connects the parts. Each predicate must read at least two inputs.
 */
export function orderJoins(inputs: readonly Plan[], predicates: readonly Expr[]): Plan {
  if (inputs.length > MAX_INPUTS)
    throw new BindError('54001', `the join is too large: the limit is ${MAX_INPUTS} tables`);
  let parts = inputs;
  let remaining = predicates;
  while (parts.length > 1) {
    const { left, right, conditions, others } = bestPair(parts, remaining);
    const joined = hasAtMostOneRow(left)
      ? join('inner', right, left, conditions)
      : join('inner', left, right, conditions);
    parts = parts.toSpliced(parts.lastIndexOf(right), 1).with(parts.indexOf(left), joined);
    remaining = others;
  }
  return parts[0] as Plan;
}

function bestPair(parts: readonly Plan[], predicates: readonly Expr[]): Candidate {
  let best: Candidate | undefined;
  for (const [at, left] of parts.entries()) {
    for (const right of parts.slice(at + 1)) {
      const pair = candidate(left, right, predicates);
      if (pair.merit === LOOKUP) return pair;
      if (!best || pair.merit > best.merit) best = pair;
    }
  }
  return best as Candidate;
}
