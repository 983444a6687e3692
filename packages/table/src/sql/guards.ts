import type { Expr } from '../expressions/index.ts';
import { decorrelate } from '../plan/decorrelate.ts';
import {
  type ColumnAllocator,
  columnsIn,
  exprsOf,
  extend,
  filter,
  idsOf,
  type Join,
  nodesOf,
  outerColumnsOf,
  type Plan,
} from '../plan/nodes.ts';
import { mayFail } from '../plan/predicates.ts';

/** Whether it matters for which rows a subquery's join is evaluated. */
export function joinMayFail({ type, right, conditions }: Join): boolean {
  const fails = (node: Plan): boolean =>
    (node.kind === 'join' && node.type === 'single') || exprsOf(node).some(mayFail);
  return type === 'single' || conditions.some(mayFail) || [...nodesOf(right)].some(fails);
}

function filterBeforeComputing(plan: Plan, predicate: Expr): Plan {
  if (plan.kind !== 'extend') return filter(plan, [predicate]);
  return { ...plan, input: filterBeforeComputing(plan.input, predicate) };
}

/**
 * Like `decorrelate`, for a subquery in a branch of CASE or COALESCE: it cannot fail on behalf of a row for which `guard`
 * is false, since PostgreSQL would not run it there.
 */
export function decorrelateGuarded(dependent: Join, guard: Expr, columns: ColumnAllocator, origin: Plan): Plan {
  const { type, left, right } = dependent;
  const isReached = columns.create('is_reached', guard.type);
  const withGuard = (input: Plan): Plan => extend(input, [{ column: isReached, expr: guard }]);
  const read = [...columnsIn([guard]), ...outerColumnsOf(right)];
  const source = read.every((id) => idsOf(origin).has(id) || !idsOf(left).has(id)) ? origin : left;
  const guarded: Join = {
    ...dependent,
    type: type === 'mark' ? type : 'single',
    left: withGuard(left),
    right: filterBeforeComputing(right, isReached),
  };
  return decorrelate(guarded, columns, filter(withGuard(source), [isReached]));
}
