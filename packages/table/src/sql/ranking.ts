import type { FuncCall, Node, SelectStmt, WindowDef } from 'libpg-query';
import { bind, type ColumnExpr, call, type Expr, evaluateConstant, type Scope } from '../expressions/index.ts';
import { columnsIn, outputOf, type Plan, type Rank, type RankFunction, type SortKey } from '../plan/nodes.ts';
import { keysOf } from '../plan/properties.ts';
import { BindError, isComparable, types, unsupported } from '../values/index.ts';
import { type BoundQuery, type Context, comparable, plainScope, sortItems, sortKey } from './context.ts';
import { Names, NO_NAMES } from './names.ts';
import { locationOf, namesOf } from './parse.ts';

const RANK_FUNCTIONS: readonly string[] = ['row_number', 'rank', 'dense_rank'] satisfies RankFunction[];

export type Ranking = Pick<Rank, 'function' | 'partition' | 'order' | 'column'> &
  Partial<Pick<Rank, 'offset' | 'limit'>>;

/**
 * Where `row_number` must choose between equals it goes by the rows' key, or else by `fallback`. So a query that is
 * planned twice, as a WITH query may be, chooses alike both times.
 */
export function rank(input: Plan, ranking: Ranking, { isOneOff }: Context, fallback: readonly Expr[] = []): Rank {
  // A one-off query cannot count on a table's key being kept.
  const [key] = isOneOff ? [] : keysOf(input);
  const settled = [...ranking.partition, ...ranking.order.map(({ expr }) => expr)];
  const tieBreakers = (key ? outputOf(input).filter(({ index }) => key.includes(index)) : fallback)
    .filter((expr) => ranking.function === 'row_number' && expr.kind === 'column' && isComparable(expr.type))
    .filter((expr) => !settled.some((other) => other.kind === 'column' && other.index === (expr as ColumnExpr).index))
    .map((expr) => ({ expr, descending: false, nullsFirst: false }));
  const order = [...ranking.order, ...tieBreakers];
  return { kind: 'rank', input, offset: 0, limit: Number.POSITIVE_INFINITY, ...ranking, order };
}

/** A window's clauses, with those that it takes from a window named in the WINDOW clause. */
function resolveWindow(window: WindowDef, base: string | undefined, named: readonly WindowDef[]): WindowDef {
  if (base === undefined) return window;
  const at = named.findIndex(({ name }) => name === base);
  const found = named[at];
  if (!found) throw new BindError('42704', `window "${base}" does not exist`, window.location);
  return { ...resolveWindow(found, found.refname, named.slice(0, at)), ...window };
}

export function bindRanking(node: FuncCall, statement: SelectStmt, scope: Scope, context: Context): Ranking {
  const name = namesOf(node.funcname).at(-1) as string;
  if (!RANK_FUNCTIONS.includes(name)) unsupported(`the window function ${name}()`, node.location);
  if (node.args || node.agg_star || node.agg_filter) {
    throw new BindError('42883', `${name}() takes no arguments and no FILTER`, node.location);
  }
  const over = node.over as WindowDef;
  const named = (statement.windowClause ?? []).map((item) => (item as { WindowDef: WindowDef }).WindowDef);
  const { partitionClause = [], orderClause = [] } = resolveWindow(over, over.name ?? over.refname, named);
  if (name === 'row_number' && orderClause.length === 0 && !context.isOneOff) {
    throw new BindError('0A000', 'row_number() without ORDER BY is not deterministic', node.location);
  }
  return {
    function: name as RankFunction,
    partition: partitionClause.map((item) => comparable(bind(item, scope), 'equality', locationOf(item))),
    order: sortItems(orderClause).map((item): SortKey => sortKey(item, bind(item.node, scope))),
    column: context.columns.create(name, types.int8),
  };
}

function rowCount(node: Node | undefined, clause: string, context: Context): number | undefined {
  if (!node) return undefined;
  const expr = bind(node, plainScope(context, new Names(NO_NAMES, context.outer)));
  if (columnsIn([expr]).size > 0) unsupported(`a ${clause} that is not constant`, locationOf(node));
  if (!['int2', 'int4', 'int8', 'numeric', 'unknown'].includes(expr.type.kind)) {
    throw new BindError('42804', `argument of ${clause} must be type bigint`, locationOf(node));
  }
  const value = evaluateConstant(call('cast', [expr], types.int8));
  if (value === null) return undefined;
  if (Number(value) < 0) throw new BindError('2201W', `${clause} must not be negative`, locationOf(node));
  return Number(value);
}

export function applyLimit(query: BoundQuery, statement: SelectStmt, context: Context): BoundQuery {
  const count = rowCount(statement.limitCount, 'LIMIT', context);
  const offset = rowCount(statement.limitOffset, 'OFFSET', context) ?? 0;
  if (count === undefined && offset === 0) return query;
  const location = locationOf(statement.limitCount ?? statement.limitOffset);
  if (query.order.length === 0 && !context.isOneOff) {
    throw new BindError('0A000', 'LIMIT or OFFSET without ORDER BY is not deterministic', location);
  }
  const withTies = statement.limitOption === 'LIMIT_OPTION_WITH_TIES';
  if (withTies && offset > 0) unsupported('OFFSET together with WITH TIES', location);
  const limit = offset + (count ?? Number.POSITIVE_INFINITY);
  const ranking = { partition: [], order: query.order, column: undefined, offset, limit };
  const shown = query.fields.map(({ expr }) => expr);
  return {
    ...query,
    plan: rank(query.plan, { ...ranking, function: withTies ? 'rank' : 'row_number' }, context, shown),
  };
}
