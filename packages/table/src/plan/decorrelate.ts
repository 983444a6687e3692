import { type ColumnExpr, call, constant, type Expr } from '../expressions/index.ts';
import { isComparable, typeName, unsupported } from '../values/index.ts';
import {
  type AggregateCall,
  type ColumnAllocator,
  type Computed,
  exprsOf,
  extend,
  filter,
  type Group,
  idsOf,
  type Join,
  join,
  outerColumnsOf,
  outputOf,
  type Plan,
  type SortKey,
  UNIT,
} from './nodes.ts';
import {
  comparisonAcross,
  isEquality,
  mayFail,
  notDistinct,
  partition,
  readsAny,
  splitPredicates,
  substitute,
} from './predicates.ts';

/** A subquery with no references to the outer row left, and the conditions that match it to that row. */
interface Lifted {
  readonly plan: Plan;
  readonly conditions: readonly Expr[];
}

/** A subquery evaluated for every outer value at once. `copies` are its columns that hold those values, in order. */
interface Pushed {
  readonly plan: Plan;
  readonly copies: readonly ColumnExpr[];
}

/**
 * Turns a join whose right input reads the left row into an ordinary one. Where the references sit in predicates, these
 * move up into the join. Otherwise the distinct outer values move down into the subquery (Neumann and Kemper,
 * "Unnesting Arbitrary Queries"), taken from `origin` if it has them: a plan that is cheaper to repeat than the left input.
 */
export function decorrelate(dependent: Join, columns: ColumnAllocator, origin: Plan = dependent.left): Plan {
  const { left, right } = dependent;
  const outer = outputOf(left).filter(({ index }) => outerColumnsOf(right).has(index));
  if (outer.length === 0) return dependent;
  const source = outer.every(({ index }) => idsOf(origin).has(index)) ? origin : left;
  return new Decorrelation(outer, source, columns).rewrite(dependent);
}

class Decorrelation {
  readonly #outer: readonly ColumnExpr[];
  readonly #ids: ReadonlySet<number>;
  readonly #source: Plan;
  readonly #columns: ColumnAllocator;

  constructor(outer: readonly ColumnExpr[], source: Plan, columns: ColumnAllocator) {
    this.#outer = outer;
    this.#ids = new Set(outer.map(({ index }) => index));
    this.#source = source;
    this.#columns = columns;
  }

  rewrite(dependent: Join): Plan {
    const { type, left, right, conditions } = dependent;
    const perRow = type === 'inner' && this.#perRow(left, right);
    if (perRow) return filter(perRow, conditions);
    const lifted = this.#lift(right);
    if (lifted) return { ...dependent, right: lifted.plan, conditions: [...lifted.conditions, ...conditions] };
    const { plan, copies } = this.#push(right);
    return { ...dependent, right: plan, conditions: [...this.#matching(this.#outer, copies), ...conditions] };
  }

  /** Subqueries that can be applied to the left rows as they pass: computed columns, arrays, one row of aggregates. */
  #perRow(left: Plan, right: Plan): Plan | undefined {
    if (right === UNIT) return left;
    if (right.kind === 'extend' || right.kind === 'expand' || right.kind === 'filter') {
      const input = this.#perRow(left, right.input);
      return input && { ...right, input };
    }
    if (right.kind !== 'group' || right.keys.length > 0) return undefined;
    const grouped = this.#liftGroup(right);
    return grouped && this.#withEmptyGroups(left, grouped.plan, grouped.conditions);
  }

  #isCorrelated(plan: Plan): boolean {
    return [...outerColumnsOf(plan)].some((id) => this.#ids.has(id));
  }

  #readsOuter = (expr: Expr): boolean => readsAny(expr, this.#ids);

  /** Lifting a predicate past a node makes it see rows that no outer row asks for, so it must not fail on them. */
  #blocksLifting(plan: Plan): boolean {
    return exprsOf(plan).some((expr) => this.#readsOuter(expr) || mayFail(expr));
  }

  #lift(plan: Plan): Lifted | undefined {
    if (!this.#isCorrelated(plan)) return { plan, conditions: [] };
    switch (plan.kind) {
      case 'filter': {
        const input = this.#lift(plan.input);
        const [lifted, kept] = partition(splitPredicates(plan.predicates), this.#readsOuter);
        return input && { plan: filter(input.plan, kept), conditions: [...input.conditions, ...lifted] };
      }
      case 'extend': {
        const input = this.#blocksLifting(plan) ? undefined : this.#lift(plan.input);
        return input && { ...input, plan: { ...plan, input: input.plan } };
      }
      case 'join':
        return this.#liftJoin(plan);
      case 'group':
        return plan.keys.length > 0 ? this.#liftGroup(plan) : undefined;
      case 'rank': {
        const input = this.#blocksLifting(plan) ? undefined : this.#liftEqualities(plan.input);
        return (
          input && { ...input, plan: { ...plan, input: input.plan, partition: [...input.inner, ...plan.partition] } }
        );
      }
      default:
        return undefined;
    }
  }

  #liftJoin(plan: Join): Lifted | undefined {
    const [lifted, kept] = partition(splitPredicates(plan.conditions), this.#readsOuter);
    const leftOnly = lifted.length === 0 && !this.#isCorrelated(plan.right);
    if (plan.type === 'full' || (plan.type !== 'inner' && !leftOnly)) return undefined;
    // A scalar subquery inside would fail on a second row even where no outer row asks for it.
    if (plan.type === 'single') return undefined;
    const [left, right] = [this.#lift(plan.left), this.#lift(plan.right)];
    if (!left || !right) return undefined;
    return {
      plan: { ...plan, left: left.plan, right: right.plan, conditions: kept },
      conditions: [...left.conditions, ...right.conditions, ...lifted],
    };
  }

  /** Succeeds if every condition equates an expression of the subquery, listed in `inner`, with the outer row. */
  #liftEqualities(plan: Plan): (Lifted & { readonly inner: readonly Expr[] }) | undefined {
    const lifted = this.#lift(plan);
    if (!lifted) return undefined;
    const comparisons = lifted.conditions.map((condition) =>
      comparisonAcross(condition, idsOf(lifted.plan), this.#ids),
    );
    if (!comparisons.every((comparison) => comparison !== undefined) || !comparisons.every(isEquality))
      return undefined;
    return { ...lifted, inner: comparisons.map(({ left }) => left) };
  }

  #liftGroup(plan: Group): (Lifted & { readonly plan: Group }) | undefined {
    const input = this.#blocksLifting(plan) ? undefined : this.#liftEqualities(plan.input);
    if (!input) return undefined;
    const keys = input.inner.map((expr) => ({
      column: expr.kind === 'column' ? this.#columns.copy(expr) : this.#columns.create('key', expr.type),
      expr,
    }));
    const conditions = input.conditions.map((condition, at) => {
      const { operator, right } = comparisonAcross(condition, idsOf(input.plan), this.#ids) ?? {};
      const operands = [(keys[at] as Computed).column, right as Expr] as const;
      return operator === '=' ? call('=', operands) : notDistinct(...operands);
    });
    return { plan: { ...plan, input: input.plan, keys: [...keys, ...plan.keys] }, conditions };
  }

  /** An aggregate over no rows still has a row, in which counts are 0 and all else is NULL. */
  #withEmptyGroups(left: Plan, grouped: Group, conditions: readonly Expr[]): Plan {
    const counts: Computed[] = [];
    const calls = grouped.calls.map((original): AggregateCall => {
      if (original.aggregate.name !== 'count') return original;
      const { column } = original;
      const padded = this.#columns.copy(column);
      counts.push({ column, expr: call('coalesce', [padded, constant(0n, column.type)], column.type) });
      return { ...original, column: padded };
    });
    return extend(join('left', left, { ...grouped, calls }, conditions), counts);
  }

  #matching(a: readonly ColumnExpr[], b: readonly ColumnExpr[]): Expr[] {
    return a.map((column, at) => notDistinct(column, b[at] as ColumnExpr));
  }

  #domain(): Pushed {
    const opaque = this.#outer.find(({ type }) => !isComparable(type));
    if (opaque) unsupported(`this subquery's reference to an outer column of type ${typeName(opaque.type)}`);
    const keys = this.#outer.map((expr) => ({ column: this.#columns.copy(expr), expr }));
    return { plan: { kind: 'group', input: this.#source, keys, calls: [] }, copies: keys.map(({ column }) => column) };
  }

  #localizer(copies: readonly ColumnExpr[]): (expr: Expr) => Expr {
    const replacements = new Map(this.#outer.map(({ index }, at) => [index, copies[at] as Expr]));
    return (expr) => substitute(expr, replacements);
  }

  #push(plan: Plan): Pushed {
    if (!this.#isCorrelated(plan) || plan.kind === 'scan' || plan.kind === 'values' || plan.kind === 'window') {
      const domain = this.#domain();
      return plan === UNIT ? domain : { ...domain, plan: join('inner', domain.plan, plan, []) };
    }
    if (plan.kind === 'join') return this.#pushJoin(plan);
    if (plan.kind === 'combine') {
      const copies = this.#outer.map((column) => this.#columns.copy(column));
      const branches = plan.branches.map((branch) => {
        const pushed = this.#push(branch.plan);
        return { plan: pushed.plan, exprs: [...branch.exprs.map(this.#localizer(pushed.copies)), ...pushed.copies] };
      });
      return { plan: { ...plan, branches, columns: [...plan.columns, ...copies] }, copies };
    }
    const { plan: input, copies } = this.#push(plan.input);
    const local = this.#localizer(copies);
    const localized = <T extends Computed | SortKey>(item: T): T => ({ ...item, expr: local(item.expr) });
    switch (plan.kind) {
      case 'filter':
        return { plan: filter(input, plan.predicates.map(local)), copies };
      case 'extend':
        return { plan: extend(input, plan.columns.map(localized)), copies };
      case 'expand':
        return { plan: { ...plan, input, array: local(plan.array) }, copies };
      case 'rank': {
        const partition = [...copies, ...plan.partition.map(local)];
        return { plan: { ...plan, input, partition, order: plan.order.map(localized) }, copies };
      }
      case 'group': {
        const keys = [...copies.map((column) => ({ column, expr: column })), ...plan.keys.map(localized)];
        const calls = plan.calls.map((original) => ({
          ...original,
          aggregate: { ...original.aggregate, args: original.aggregate.args.map(local) },
          filter: original.filter && local(original.filter),
          order: original.order.map(localized),
        }));
        const grouped: Group = { kind: 'group', input, keys, calls };
        if (plan.keys.length > 0) return { plan: grouped, copies };
        const domain = this.#domain();
        return { ...domain, plan: this.#withEmptyGroups(domain.plan, grouped, this.#matching(domain.copies, copies)) };
      }
    }
  }

  #pushJoin(plan: Join): Pushed {
    if (plan.type === 'inner' && !this.#isCorrelated(plan.left) && this.#isCorrelated(plan.right)) {
      return this.#pushJoin({ ...plan, left: plan.right, right: plan.left });
    }
    const left = this.#push(plan.left);
    const conditions = plan.conditions.map(this.#localizer(left.copies));
    if (plan.type !== 'full' && !this.#isCorrelated(plan.right)) {
      return { plan: { ...plan, left: left.plan, conditions }, copies: left.copies };
    }
    const right = this.#push(plan.right);
    conditions.unshift(...this.#matching(left.copies, right.copies));
    const joined: Join = { ...plan, left: left.plan, right: right.plan, conditions };
    if (plan.type !== 'full') return { plan: joined, copies: left.copies };
    const merged = left.copies.map((column, at) => ({
      column: this.#columns.copy(column),
      expr: call('coalesce', [column, right.copies[at] as Expr], column.type),
    }));
    return { plan: extend(joined, merged), copies: merged.map(({ column }) => column) };
  }
}
