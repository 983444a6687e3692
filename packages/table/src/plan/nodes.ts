import { type Aggregate, type ColumnExpr, column, columnsOf, type Expr } from '../expressions/index.ts';
import type { Row, SqlType } from '../values/index.ts';

/**
 * A query as relational algebra. Columns are known by numbers that are unique in the query (`ColumnExpr.index`), so
 * nodes can be moved without renumbering. Positions in rows are given out only when the dataflow is built.
 */
export type Plan = Scan | Values | Filter | Extend | Expand | Join | Group | Combine | Rank | Window;

export interface Named {
  readonly column: ColumnExpr;
  readonly name: string;
}

export interface Computed {
  readonly column: ColumnExpr;
  readonly expr: Expr;
}

export interface SortKey {
  readonly expr: Expr;
  readonly descending: boolean;
  readonly nullsFirst: boolean;
}

export interface Scan {
  readonly kind: 'scan';
  readonly table: string;
  /** In a one-off query: the name is a view's, and its stored result is read. */
  readonly ofView: boolean;
  readonly columns: readonly Named[];
  readonly key: readonly number[] | undefined;
  readonly notNull: readonly number[];
}

export interface Values {
  readonly kind: 'values';
  readonly columns: readonly ColumnExpr[];
  readonly rows: readonly Row[];
}

export interface Filter {
  readonly kind: 'filter';
  readonly input: Plan;
  /** Tried in order, up to the first that is not true. */
  readonly predicates: readonly Expr[];
}

/** Adds computed columns to its input's. */
export interface Extend {
  readonly kind: 'extend';
  readonly input: Plan;
  readonly columns: readonly Computed[];
}

/** Repeats each row for every element of an array. */
export interface Expand {
  readonly kind: 'expand';
  readonly input: Plan;
  readonly array: Expr;
  readonly element: ColumnExpr;
  readonly ordinal: ColumnExpr;
}

/**
 * `semi` and `anti` keep the left rows with and without a match. `mark` keeps them all and adds whether there is one.
 * `single` is a left join that fails on a second match, as a scalar subquery does.
 */
export type JoinType = 'inner' | 'left' | 'full' | 'semi' | 'anti' | 'mark' | 'single';

export interface Join {
  readonly kind: 'join';
  readonly type: JoinType;
  readonly left: Plan;
  readonly right: Plan;
  readonly conditions: readonly Expr[];
  readonly mark?: ColumnExpr | undefined;
  /** After pruning: the input columns that are passed on. */
  readonly carried?: readonly ColumnExpr[];
}

export interface GroupKey extends Computed {
  /** The other keys decide its value, as a primary key does. */
  readonly dependent?: boolean;
}

export interface AggregateCall {
  readonly column: ColumnExpr;
  readonly aggregate: Aggregate;
  readonly distinct: boolean;
  readonly filter: Expr | undefined;
  readonly order: readonly SortKey[];
}

/** Without keys it has exactly one row. Without calls it is DISTINCT. */
export interface Group {
  readonly kind: 'group';
  readonly input: Plan;
  readonly keys: readonly GroupKey[];
  readonly calls: readonly AggregateCall[];
}

export interface Branch {
  readonly plan: Plan;
  /** What it gives for each of the result's columns. */
  readonly exprs: readonly Expr[];
}

export interface Combine {
  readonly kind: 'combine';
  readonly operation: 'union all' | 'intersect' | 'intersect all' | 'except' | 'except all';
  readonly branches: readonly Branch[];
  readonly columns: readonly ColumnExpr[];
}

export type RankFunction = 'row_number' | 'rank' | 'dense_rank';

/** Numbers the rows of each partition, and keeps those with `offset < number <= limit`. */
export interface Rank {
  readonly kind: 'rank';
  readonly input: Plan;
  readonly function: RankFunction;
  readonly partition: readonly Expr[];
  readonly order: readonly SortKey[];
  readonly offset: number;
  readonly limit: number;
  /** Undefined if nothing reads the number. */
  readonly column: ColumnExpr | undefined;
  readonly carried?: readonly ColumnExpr[];
}

/** Lengths are in microseconds. A tumbling window slides by its size. */
export type WindowShape =
  | { readonly kind: 'hop'; readonly size: bigint; readonly slide: bigint }
  | { readonly kind: 'session'; readonly gap: bigint; readonly partition: readonly Expr[] };

/** The events of the windows that the table's watermark has closed, each with its window's bounds. */
export interface Window {
  readonly kind: 'window';
  readonly input: Scan;
  readonly time: ColumnExpr;
  readonly shape: WindowShape;
  readonly start: ColumnExpr;
  readonly end: ColumnExpr;
  readonly carried?: readonly ColumnExpr[];
}

/** Gives out column numbers, and remembers names for printing plans. */
export class ColumnAllocator {
  readonly #names: string[] = [];

  create(name: string, type: SqlType): ColumnExpr {
    return column(this.#names.push(name) - 1, type);
  }

  /** A new column with the name and type of another. */
  copy(original: ColumnExpr): ColumnExpr {
    return this.create(this.nameOf(original.index), original.type);
  }

  nameOf(index: number): string {
    return this.#names[index] as string;
  }
}

/** One row with no columns: the input of a SELECT without FROM. */
export const UNIT: Values = { kind: 'values', columns: [], rows: [[]] };

export function filter(input: Plan, predicates: readonly Expr[]): Plan {
  return predicates.length === 0 ? input : { kind: 'filter', input, predicates };
}

export function extend(input: Plan, columns: readonly Computed[]): Plan {
  return columns.length === 0 ? input : { kind: 'extend', input, columns };
}

export function join(type: JoinType, left: Plan, right: Plan, conditions: readonly Expr[], mark?: ColumnExpr): Join {
  return { kind: 'join', type, left, right, conditions, mark };
}

export function distinct(input: Plan, columns: readonly ColumnExpr[]): Group {
  const unique = [...new Map(columns.map((key) => [key.index, key])).values()];
  return { kind: 'group', input, keys: unique.map((key) => ({ column: key, expr: key })), calls: [] };
}

/** Whether a join's result has the columns of its right input. */
export const joinsColumns = (type: JoinType): boolean => type !== 'semi' && type !== 'anti' && type !== 'mark';

export function inputsOf(plan: Plan): readonly Plan[] {
  if (plan.kind === 'join') return [plan.left, plan.right];
  if (plan.kind === 'combine') return plan.branches.map((branch) => branch.plan);
  return 'input' in plan ? [plan.input] : [];
}

export function exprsOfCall({ aggregate, filter: condition, order }: AggregateCall): Expr[] {
  return [...aggregate.args, ...(condition ? [condition] : []), ...order.map(({ expr }) => expr)];
}

/** The expressions that a node itself evaluates. */
export function exprsOf(plan: Plan): readonly Expr[] {
  switch (plan.kind) {
    case 'filter':
      return plan.predicates;
    case 'extend':
      return plan.columns.map(({ expr }) => expr);
    case 'expand':
      return [plan.array];
    case 'join':
      return plan.conditions;
    case 'group':
      return [...plan.keys.map(({ expr }) => expr), ...plan.calls.flatMap(exprsOfCall)];
    case 'combine':
      return plan.branches.flatMap(({ exprs }) => exprs);
    case 'rank':
      return [...plan.partition, ...plan.order.map(({ expr }) => expr)];
    case 'window':
      return [plan.time, ...(plan.shape.kind === 'session' ? plan.shape.partition : [])];
    default:
      return [];
  }
}

/** Plans are immutable and share subtrees, so what is derived from a node is worked out once. */
export function memoized<T>(derive: (plan: Plan) => T): (plan: Plan) => T {
  const known = new WeakMap<Plan, T>();
  return (plan) => {
    if (!known.has(plan)) known.set(plan, derive(plan));
    return known.get(plan) as T;
  };
}

/** A node's result columns. For all but scans, this is also their order in its rows. */
export const outputOf: (plan: Plan) => readonly ColumnExpr[] = memoized((plan) => {
  switch (plan.kind) {
    case 'scan':
      return plan.columns.map((named) => named.column);
    case 'values':
    case 'combine':
      return plan.columns;
    case 'filter':
      return outputOf(plan.input);
    case 'extend':
      return [...outputOf(plan.input), ...plan.columns.map((computed) => computed.column)];
    case 'expand':
      return [...outputOf(plan.input), plan.element, plan.ordinal];
    case 'join': {
      const paired = plan.carried ?? [...outputOf(plan.left), ...(joinsColumns(plan.type) ? outputOf(plan.right) : [])];
      return plan.mark ? [...paired, plan.mark] : paired;
    }
    case 'group':
      return [...plan.keys, ...plan.calls].map((computed) => computed.column);
    case 'rank':
      return [...(plan.carried ?? outputOf(plan.input)), ...(plan.column ? [plan.column] : [])];
    case 'window':
      return [...(plan.carried ?? outputOf(plan.input)), plan.start, plan.end];
  }
});

export const idsOf: (plan: Plan) => ReadonlySet<number> = memoized(
  (plan) => new Set(outputOf(plan).map(({ index }) => index)),
);

export function columnsIn(exprs: readonly Expr[]): Set<number> {
  const found = new Set<number>();
  for (const expr of exprs) columnsOf(expr, found);
  return found;
}

/** The columns of enclosing queries that a subquery reads. */
export const outerColumnsOf: (plan: Plan) => ReadonlySet<number> = memoized((plan) => {
  const inputs = inputsOf(plan);
  const own = [...columnsIn(exprsOf(plan))].filter((id) => !inputs.some((input) => idsOf(input).has(id)));
  return new Set([...own, ...inputs.flatMap((input) => [...outerColumnsOf(input)])]);
});

export function* nodesOf(plan: Plan): Generator<Plan> {
  yield plan;
  for (const input of inputsOf(plan)) yield* nodesOf(input);
}
