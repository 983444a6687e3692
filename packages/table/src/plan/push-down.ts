import type { ColumnExpr, Expr } from '../expressions/index.ts';
import { equalMeansIdentical } from '../values/index.ts';
import { orderJoins } from './join-order.ts';
import { type Computed, filter, idsOf, type Join, type Plan, type Rank } from './nodes.ts';
import {
  bareColumn,
  comparisonOf,
  mayFail,
  mirror,
  partition,
  readsOnly,
  rejectsNulls,
  splitPredicates,
  substitute,
} from './predicates.ts';

/** A larger expression is not copied into the predicates that read it. */
const MAX_INLINED_SIZE = 12;

const sizeOf = (expr: Expr): number =>
  expr.kind === 'call' ? expr.args.reduce((sum, arg) => sum + sizeOf(arg), 1) : 1;

const definitions = (columns: readonly Computed[]): Map<number, Expr> =>
  new Map(columns.map(({ column, expr }) => [column.index, expr]));

/** Whether a predicate answers alike for values that are equal but spelled differently, as 1.0 and 1.00 are. */
function ignoresSpelling(expr: Expr): boolean {
  if (expr.kind !== 'call') return equalMeansIdentical(expr.type);
  const compares = comparisonOf(expr) !== undefined || expr.name === 'is null';
  return expr.args.every((arg) => (compares && arg.kind !== 'call') || ignoresSpelling(arg));
}

/** Filters a plan's rows, testing each predicate as early as it can be, and orders its inner joins. */
export function pushDown(plan: Plan, given: readonly Expr[] = []): Plan {
  const predicates = splitPredicates(given);
  switch (plan.kind) {
    case 'filter':
      return pushDown(plan.input, [...plan.predicates, ...predicates]);
    case 'extend': {
      const inlined = definitions(
        plan.columns.filter(({ expr }) => !mayFail(expr) && sizeOf(expr) <= MAX_INLINED_SIZE),
      );
      const passes = (predicate: Expr): boolean =>
        readsOnly(predicate, idsOf(plan.input)) ||
        (sizeOf(predicate) <= MAX_INLINED_SIZE * 4 && readsOnly(substitute(predicate, inlined), idsOf(plan.input)));
      const [below, above] = partition(predicates, passes);
      const pushed = below.map((predicate) => substitute(predicate, inlined));
      return filter({ ...plan, input: pushDown(plan.input, pushed) }, above);
    }
    case 'expand': {
      const [below, above] = partition(predicates, (predicate) => readsOnly(predicate, idsOf(plan.input)));
      return filter({ ...plan, input: pushDown(plan.input, below) }, above);
    }
    case 'group': {
      const keys = definitions(plan.keys);
      const ids = new Set(keys.keys());
      const [below, above] = partition(predicates, (p) => keys.size > 0 && readsOnly(p, ids) && ignoresSpelling(p));
      const pushed = below.map((predicate) => substitute(predicate, keys));
      return filter({ ...plan, input: pushDown(plan.input, pushed) }, above);
    }
    case 'combine': {
      const [below, above] = partition(predicates, (p) => plan.operation === 'union all' || ignoresSpelling(p));
      const branches = plan.branches.map((branch) => {
        const exprs = new Map(plan.columns.map(({ index }, at) => [index, branch.exprs[at] as Expr]));
        const pushed = below.map((predicate) => substitute(predicate, exprs));
        return { ...branch, plan: pushDown(branch.plan, pushed) };
      });
      return filter({ ...plan, branches }, above);
    }
    case 'rank':
      return pushIntoRank(plan, predicates);
    case 'join':
      return pushIntoJoin(plan, predicates);
    default:
      return filter(plan, predicates);
  }
}

/** The highest number that a predicate lets through, and whether it lets all lower ones through too. */
function upperBound(predicate: Expr, number: ColumnExpr): { limit: number; exact: boolean } | undefined {
  const written = comparisonOf(predicate);
  for (const { operator, left, right } of written ? [written, mirror(written)] : []) {
    if (bareColumn(left)?.index !== number.index || right.kind !== 'constant') continue;
    if (!/^\d+$/.test(String(right.value))) continue;
    const bound = Number(right.value);
    if (operator === '<=' || operator === '=') return { limit: bound, exact: operator === '<=' || bound <= 1 };
    if (operator === '<') return { limit: Math.max(0, bound - 1), exact: true };
  }
  return undefined;
}

function pushIntoRank(plan: Rank, predicates: readonly Expr[]): Plan {
  const ids = new Set(plan.partition.flatMap((expr) => (expr.kind === 'column' ? [expr.index] : [])));
  const below: Expr[] = [];
  const above: Expr[] = [];
  let { limit } = plan;
  for (const predicate of predicates) {
    const bound = plan.column && upperBound(predicate, plan.column);
    if (bound) limit = Math.min(limit, bound.limit);
    if (readsOnly(predicate, ids) && ignoresSpelling(predicate)) below.push(predicate);
    else if (!bound?.exact) above.push(predicate);
  }
  return filter({ ...plan, limit, input: pushDown(plan.input, below) }, above);
}

function pushIntoJoin(plan: Join, predicates: readonly Expr[]): Plan {
  const { type, left, right } = plan;
  const dropsPadding = (side: Plan): boolean => predicates.some((predicate) => rejectsNulls(predicate, idsOf(side)));
  if (type === 'inner') return pushIntoInnerJoins(plan, predicates);
  if (type === 'left' && dropsPadding(right)) return pushIntoJoin({ ...plan, type: 'inner' }, predicates);
  if (type === 'full') {
    if (dropsPadding(left)) return pushIntoJoin({ ...plan, type: 'left' }, predicates);
    if (dropsPadding(right)) return pushIntoJoin({ ...plan, type: 'left', left: right, right: left }, predicates);
    const conditions = splitPredicates(plan.conditions);
    return filter({ ...plan, left: pushDown(left), right: pushDown(right), conditions }, predicates);
  }
  const [onLeft, above] = partition(predicates, (predicate) => readsOnly(predicate, idsOf(left)));
  const [onRight, conditions] = partition(splitPredicates(plan.conditions), (p) => readsOnly(p, idsOf(right)));
  return filter({ ...plan, left: pushDown(left, onLeft), right: pushDown(right, onRight), conditions }, above);
}

function pushIntoInnerJoins(root: Join, given: readonly Expr[]): Plan {
  const inputs: Plan[] = [];
  const collected: Expr[] = [];
  const collect = (plan: Plan): void => {
    if (plan.kind === 'join' && plan.type === 'inner') {
      collect(plan.left);
      collect(plan.right);
      collected.push(...plan.conditions);
    } else if (plan.kind === 'filter') {
      collect(plan.input);
      collected.push(...plan.predicates);
    } else inputs.push(plan);
  };
  collect(root);
  let remaining = splitPredicates([...collected, ...given]);
  const filtered = inputs.map((input) => {
    const [own, others] = partition(remaining, (predicate) => readsOnly(predicate, idsOf(input)));
    remaining = others;
    return pushDown(input, own);
  });
  return orderJoins(filtered, remaining);
}
