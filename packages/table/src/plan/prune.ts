import type { ColumnExpr, Expr } from '../expressions/index.ts';
import { columnsIn, exprsOf, extend, idsOf, type Join, joinsColumns, outputOf, type Plan } from './nodes.ts';
import { classifyConditions } from './predicates.ts';
import { isUniqueOn } from './properties.ts';

type Ids = ReadonlySet<number>;

const plus = (needed: Ids, exprs: readonly Expr[]): Ids => new Set([...needed, ...columnsIn(exprs)]);

const among = (plan: Plan, needed: Ids): ColumnExpr[] => outputOf(plan).filter(({ index }) => needed.has(index));

/** Removes the columns that nothing reads, so that they are neither computed nor stored. */
export function prune(plan: Plan, needed: Ids): Plan {
  const isNeeded = ({ column }: { readonly column: ColumnExpr }): boolean => needed.has(column.index);
  switch (plan.kind) {
    case 'scan':
      return { ...plan, columns: plan.columns.filter(isNeeded) };
    case 'values':
      return plan;
    case 'filter':
    case 'expand':
      return { ...plan, input: prune(plan.input, plus(needed, exprsOf(plan))) };
    case 'extend': {
      const columns = plan.columns.filter(isNeeded);
      return extend(prune(plan.input, plus(needed, exprsOf({ ...plan, columns }))), columns);
    }
    case 'join':
      return pruneJoin(plan, needed);
    case 'group': {
      const kept = { ...plan, calls: plan.calls.filter(isNeeded) };
      return { ...kept, input: prune(plan.input, columnsIn(exprsOf(kept))) };
    }
    case 'combine': {
      const keeps = plan.columns.map(({ index }) => plan.operation !== 'union all' || needed.has(index));
      const branches = plan.branches.map((branch) => {
        const exprs = branch.exprs.filter((_, at) => keeps[at]);
        return { plan: prune(branch.plan, columnsIn(exprs)), exprs };
      });
      return { ...plan, branches, columns: plan.columns.filter((_, at) => keeps[at]) };
    }
    case 'rank': {
      const column = plan.column && needed.has(plan.column.index) ? plan.column : undefined;
      if (!column && plan.offset === 0 && plan.limit === Number.POSITIVE_INFINITY) return prune(plan.input, needed);
      const input = prune(plan.input, plus(needed, exprsOf(plan)));
      return { ...plan, input, column, carried: among(plan.input, needed) };
    }
    case 'window': {
      const read = plus(needed, exprsOf(plan));
      const input = { ...plan.input, columns: plan.input.columns.filter(({ column }) => read.has(column.index)) };
      return { ...plan, input, carried: among(plan.input, needed) };
    }
  }
}

function pruneJoin(plan: Join, needed: Ids): Plan {
  const { left, right, conditions } = plan;
  const fromRight = joinsColumns(plan.type) ? among(right, needed) : [];
  const { equalities } = classifyConditions(conditions, idsOf(left), idsOf(right));
  const matchesOnce = isUniqueOn(
    right,
    equalities.map((equality) => equality.right),
  );
  const isUnread = fromRight.length === 0 && !(plan.mark && needed.has(plan.mark.index));
  if (isUnread && (plan.type === 'mark' || plan.type === 'single' || (plan.type === 'left' && matchesOnce))) {
    return prune(left, needed);
  }
  const type = isUnread && plan.type === 'inner' && matchesOnce ? 'semi' : plan.type;
  const carried = [...among(left, needed), ...fromRight];
  const read = columnsIn([...carried, ...conditions]);
  return { ...plan, type, left: prune(left, read), right: prune(right, read), carried };
}
