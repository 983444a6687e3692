import type { Node, SelectStmt, SortBy } from 'libpg-query';
import { type ColumnExpr, type Expr, parameterValue, type Scope, settle } from '../expressions/index.ts';
import { type ColumnAllocator, type Computed, extend, idsOf, type Plan, type SortKey } from '../plan/nodes.ts';
import { BindError, isComparable, typeName, unsupported } from '../values/index.ts';
import type { SqlCatalog } from './catalog.ts';
import type { Field, Names } from './names.ts';
import { locationOf, namesOf } from './parse.ts';

/** A query's plan and result. A field that is a bare literal stays one, so that a UNION can still choose its type. */
export interface BoundQuery {
  readonly plan: Plan;
  readonly fields: readonly Field[];
  readonly order: readonly SortKey[];
}

/** What is in reach at one place in a statement. */
export interface Context {
  readonly catalog: SqlCatalog;
  readonly columns: ColumnAllocator;
  readonly parameters: readonly unknown[];
  /** Each call plans the WITH query anew, with columns of its own. */
  readonly commonTables: ReadonlyMap<string, () => BoundQuery>;
  readonly outer: Names | undefined;
  /** A one-off query may pick any rows for a LIMIT; a view must always pick the same. */
  readonly isOneOff: boolean;
  bindQuery(statement: SelectStmt, context: Context): BoundQuery;
}

/** The scope of an expression in which aggregates, window functions and subqueries are not allowed. */
export function plainScope({ catalog, parameters }: Context, names: Names): Scope {
  return {
    column: (parts, location) => names.column(parts, location),
    row: ({ fields, location }) => names.wholeRow(namesOf(fields), location),
    parameter: (number, location) => {
      if (number > parameters.length) throw new BindError('42P02', `there is no parameter $${number}`, location);
      return parameterValue(parameters[number - 1]);
    },
    functions: catalog.functions,
  };
}

/** For an expression that rows are grouped or sorted by. */
export function comparable(given: Expr, purpose: 'equality' | 'ordering', location?: number): Expr {
  const expr = settle(given);
  if (isComparable(expr.type)) return expr;
  throw new BindError('42883', `could not identify an ${purpose} operator for type ${typeName(expr.type)}`, location);
}

export type SortItem = Omit<SortBy, 'node'> & { readonly node: Node };

export function sortItems(clause: readonly Node[] | undefined): SortItem[] {
  return (clause ?? []).map((item) => (item as { SortBy: SortBy }).SortBy as SortItem);
}

export function sortKey(item: SortItem, expr: Expr): SortKey {
  const operator = namesOf(item.useOp).at(-1);
  if (operator && operator !== '<' && operator !== '>') unsupported(`ORDER BY ... USING ${operator}`, item.location);
  const descending = item.sortby_dir === 'SORTBY_DESC' || operator === '>';
  const nullsFirst =
    item.sortby_nulls === 'SORTBY_NULLS_DEFAULT' ? descending : item.sortby_nulls === 'SORTBY_NULLS_FIRST';
  return { expr: comparable(expr, 'ordering', locationOf(item.node)), descending, nullsFirst };
}

/** Makes each expression a column of the plan, if it is not one already. */
export function materialize(
  input: Plan,
  fields: readonly Field[],
  allocator: ColumnAllocator,
): { readonly plan: Plan; readonly fields: (Field & { readonly expr: ColumnExpr })[] } {
  const computed: Computed[] = [];
  const columns = fields.map((field) => {
    const expr = settle(field.expr);
    if (expr.kind === 'column' && idsOf(input).has(expr.index)) return { ...field, expr };
    const column = allocator.create(field.name, expr.type);
    computed.push({ column, expr });
    return { ...field, expr: column };
  });
  return { plan: extend(input, computed), fields: columns };
}

/** Makes a query's fields and sort keys columns of its plan. */
export function materializeQuery(
  query: BoundQuery,
  allocator: ColumnAllocator,
): ReturnType<typeof materialize> & { readonly order: (SortKey & { readonly expr: ColumnExpr })[] } {
  const { plan, fields } = materialize(query.plan, query.fields, allocator);
  const sortFields = query.order.map(({ expr }) => ({
    name: 'sort_key',
    expr: fields[query.fields.findIndex((field) => field.expr === expr)]?.expr ?? expr,
  }));
  const sorted = materialize(plan, sortFields, allocator);
  const order = query.order.map((key, at) => ({ ...key, expr: sorted.fields[at]?.expr as ColumnExpr }));
  return { plan: sorted.plan, fields, order };
}
