import type { Node, ResTarget, SelectStmt } from 'libpg-query';
import { bind, bindCondition, columnName, type Expr, type Scope, sameExpr } from '../expressions/index.ts';
import { columnsIn, distinct, filter, type Plan, type SortKey } from '../plan/nodes.ts';
import { readsAny } from '../plan/predicates.ts';
import { BindError, unsupported } from '../values/index.ts';
import { type BoundQuery, type Context, comparable, materialize, sortItems, sortKey } from './context.ts';
import { bindFrom } from './from.ts';
import { Grouping } from './grouping.ts';
import { type Field, findField, Names } from './names.ts';
import { locationOf, namesOf } from './parse.ts';
import { bindRanking, type Ranking, rank } from './ranking.ts';
import { attach, bindFilter, Subqueries } from './subqueries.ts';

/** An item of the select list, with `*` expanded. It is bound once, by GROUP BY if that names it. */
interface Target {
  readonly name: string;
  readonly node?: Node;
  readonly location: number | undefined;
  expr?: Expr;
}

function expandTargets(statement: SelectStmt, names: Names): Target[] {
  return (statement.targetList ?? []).flatMap((item): Target[] => {
    const { name, val, location } = (item as { ResTarget: ResTarget }).ResTarget;
    const node = val as Node;
    const parts = 'ColumnRef' in node ? (node.ColumnRef.fields ?? []) : [];
    if (!parts.some((part) => 'A_Star' in part)) return [{ name: name ?? columnName(node), node, location }];
    if (parts.length === 1 && !statement.fromClause) {
      throw new BindError('42601', 'SELECT * with no tables specified is not valid', location);
    }
    const { fields } = parts.length > 1 ? names.relation(namesOf(parts.slice(0, -1)).join('.'), location) : names.own;
    return fields.filter(({ hidden }) => !hidden).map((field) => ({ name: field.name, expr: field.expr, location }));
  });
}

const bareName = (node: Node): string | undefined =>
  'ColumnRef' in node && node.ColumnRef.fields?.length === 1 ? namesOf(node.ColumnRef.fields)[0] : undefined;

/** The result column that an item of ORDER BY or GROUP BY names by its number or its name, if it does. */
export function namedTarget<T extends { readonly name: string; readonly expr?: Expr }>(
  node: Node,
  targets: readonly T[],
  clause: string,
): T | undefined {
  const location = locationOf(node);
  if ('A_Const' in node) {
    if (!node.A_Const.ival) throw new BindError('42601', `non-integer constant in ${clause}`, location);
    const position = node.A_Const.ival.ival ?? 0;
    const target = targets[position - 1];
    if (!target) throw new BindError('42P10', `${clause} position ${position} is not in select list`, location);
    return target;
  }
  const [first, ...others] = targets.filter(({ name }) => name === bareName(node));
  if (first && others.some(({ expr }) => !expr || !first.expr || !sameExpr(expr, first.expr))) {
    throw new BindError('42702', `${clause} "${first.name}" is ambiguous`, location);
  }
  return first;
}

function bindGroupKeys(items: readonly Node[], targets: readonly Target[], grouping: Grouping, names: Names): void {
  for (const node of items) {
    const location = locationOf(node);
    grouping.require();
    if ('GroupingSet' in node) {
      if (node.GroupingSet.kind !== 'GROUPING_SET_EMPTY') unsupported('ROLLUP, CUBE or GROUPING SETS', location);
    } else if ('RowExpr' in node) bindGroupKeys(node.RowExpr.args ?? [], targets, grouping, names);
    else {
      const isInputColumn = findField(names.own.fields, bareName(node) ?? '', location) !== undefined;
      const target = isInputColumn ? undefined : namedTarget(node, targets, 'GROUP BY');
      const expr = target?.expr ?? bind(target?.node ?? node, grouping.before.scope);
      const key = grouping.addKey(expr, target?.name ?? columnName(node), location);
      if (target) target.expr = key;
    }
  }
}

/** One SELECT ... FROM ... up to its ORDER BY. */
export function bindSelect(statement: SelectStmt, context: Context): BoundQuery {
  const from = bindFrom(statement.fromClause ?? [], context);
  const names = new Names(from.namespace, context.outer);
  const { order: inputOrder = [] } = from;
  const filtered = bindFilter(from.plan, statement.whereClause, 'WHERE', context, names);
  const grouping = new Grouping(filtered, inputOrder, context, names);
  const targets = expandTargets(statement, names);
  for (const { expr, location } of targets) if (expr) grouping.noteUse(expr, location);
  bindGroupKeys(statement.groupClause ?? [], targets, grouping, names);

  const afterGrouping: Partial<Scope> = {
    column: (parts, location) => grouping.noteUse(names.column(parts, location), location),
    aggregate: (node) => grouping.addCall(node),
  };
  const inHaving = new Subqueries(context, names, afterGrouping);
  const inResult = new Subqueries(context, names, afterGrouping);
  const rankings: Ranking[] = [];
  const scope: Scope = {
    ...inResult.scope,
    window: (node) => {
      const ranking = bindRanking(node, statement, inResult.scope, context);
      rankings.push(ranking);
      return ranking.column as Expr;
    },
  };
  const bound = targets.map(({ name, node, expr }) => ({ name, expr: expr ?? bind(node as Node, scope) }));
  const sortable = (node: Node, clause: string): Expr => namedTarget(node, bound, clause)?.expr ?? bind(node, scope);
  const sorted = sortItems(statement.sortClause).map((item) => sortKey(item, sortable(item.node, 'ORDER BY')));
  const distinctOn = (statement.distinctClause ?? [])
    .filter((node) => Object.keys(node).length > 0)
    .map((node) => comparable(sortable(node, 'DISTINCT ON'), 'equality', locationOf(node)));
  const having = statement.havingClause ? [bindCondition(statement.havingClause, inHaving.scope, 'HAVING')] : [];
  if (statement.havingClause) grouping.require();

  const { regroup, regroupAttachment } = grouping;
  const regrouped = <T extends { readonly expr: Expr }>(item: T): T => ({ ...item, expr: regroup(item.expr) });
  const keepsOrder = !statement.sortClause && !grouping.isGrouped && !statement.distinctClause && rankings.length === 0;
  const result = { fields: bound.map(regrouped), order: keepsOrder ? inputOrder : sorted.map(regrouped) };
  const partition = distinctOn.map(regroup);
  const conditions = having.map(regroup);
  const havingJoins = inHaving.attachments.map(regroupAttachment);
  // Rows are numbered after their subqueries have run, so a number cannot guard one.
  const numbers = columnsIn(rankings.map(({ column }) => column as Expr));
  const resultJoins = inResult.attachments
    .map((each) => (each.guard && readsAny(each.guard, numbers) ? { ...each, guard: undefined } : each))
    .map(regroupAttachment);
  const numbered = rankings.map((ranking) => ({
    ...ranking,
    partition: ranking.partition.map(regroup),
    order: ranking.order.map(regrouped),
  }));

  const groups = filter(attach(grouping.plan(), havingJoins, context), conditions);
  const plan = numbered.reduce<Plan>(
    (input, ranking) => rank(input, ranking, context),
    attach(groups, resultJoins, context),
  );
  if (!statement.distinctClause) return { plan, ...result };
  return partition.length > 0
    ? firstOfEach({ plan, ...result }, partition, statement, context)
    : withoutDuplicates({ plan, ...result }, statement, context);
}

function withoutDuplicates(query: BoundQuery, statement: SelectStmt, context: Context): BoundQuery {
  const shown = query.fields.map(({ name, expr }, at): Field => {
    return { name, expr: comparable(expr, 'equality', locationOf(statement.targetList?.[at])) };
  });
  const { plan, fields } = materialize(query.plan, shown, context.columns);
  const order = query.order.map((key, at): SortKey => {
    const field = fields[shown.findIndex(({ expr }) => sameExpr(expr, key.expr))];
    if (field) return { ...key, expr: field.expr };
    const problem = 'for SELECT DISTINCT, ORDER BY expressions must appear in select list';
    throw new BindError('42P10', problem, locationOf(sortItems(statement.sortClause)[at]?.node));
  });
  const columns = fields.map(({ expr }) => expr);
  return { plan: distinct(plan, columns), fields, order };
}

function firstOfEach(query: BoundQuery, partition: Expr[], statement: SelectStmt, context: Context): BoundQuery {
  const location = locationOf(statement.distinctClause?.[0]);
  if (query.order.length === 0 && !context.isOneOff) {
    throw new BindError('0A000', 'DISTINCT ON without ORDER BY is not deterministic', location);
  }
  const isPartition = ({ expr }: SortKey): boolean => partition.some((other) => sameExpr(other, expr));
  const firstOther = query.order.findIndex((key) => !isPartition(key));
  const leading = query.order.slice(0, firstOther);
  if (firstOther >= 0 && !partition.every((expr) => leading.some((key) => sameExpr(key.expr, expr)))) {
    throw new BindError('42P10', 'SELECT DISTINCT ON expressions must match initial ORDER BY expressions', location);
  }
  const order = query.order.filter((key) => !isPartition(key));
  const ranking: Ranking = { function: 'row_number', partition, order, column: undefined, limit: 1 };
  const shown = query.fields.map(({ expr }) => expr);
  return { ...query, plan: rank(query.plan, ranking, context, shown) };
}
