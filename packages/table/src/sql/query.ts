import type { CommonTableExpr, Node, SelectStmt } from 'libpg-query';
import { bind, coerce, commonType, type Expr, evaluateConstant } from '../expressions/index.ts';
import { type Combine, columnsIn, distinct, type Plan } from '../plan/nodes.ts';
import { BindError, type SqlType, unsupported } from '../values/index.ts';
import { type BoundQuery, type Context, comparable, plainScope, sortItems, sortKey } from './context.ts';
import { type Field, Names, NO_NAMES, renamed } from './names.ts';
import { locationOf, namesOf } from './parse.ts';
import { applyLimit } from './ranking.ts';
import { bindSelect, namedTarget } from './select.ts';

/** Any query: its WITH clause, then a SELECT, VALUES or set operation, then ORDER BY and LIMIT. */
export function bindQuery(statement: SelectStmt, around: Context): BoundQuery {
  try {
    return bindClauses(statement, around);
  } catch (error) {
    if (!(error instanceof BindError) || error.location !== undefined) throw error;
    // The parser notes no position for some clauses, so that of their SELECT has to do.
    const location = startOf(statement);
    throw location === undefined ? error : new BindError(error.code, `${error.message}, in the SELECT`, location);
  }
}

function startOf({ larg, targetList, fromClause }: SelectStmt): number | undefined {
  return larg ? startOf(larg) : (locationOf(targetList?.[0]) ?? locationOf(fromClause?.[0]));
}

function bindClauses(statement: SelectStmt, around: Context): BoundQuery {
  if (statement.intoClause) unsupported('SELECT INTO', statement.intoClause.rel?.location);
  if (statement.lockingClause) unsupported('FOR UPDATE or FOR SHARE');
  const context = withCommonTables(statement, around);
  const isSelect = statement.op === 'SETOP_NONE' && !statement.valuesLists;
  if (isSelect) return applyLimit(bindSelect(statement, context), statement, context);
  const { plan, fields } = statement.valuesLists
    ? bindValues(statement.valuesLists, context)
    : combine(statement, context);
  const order = sortItems(statement.sortClause).map((item) => {
    const field = namedTarget(item.node, fields, 'ORDER BY');
    if (field) return sortKey(item, field.expr);
    throw new BindError('0A000', 'this ORDER BY can only name result columns', locationOf(item.node));
  });
  return applyLimit({ plan, fields, order }, statement, context);
}

function withCommonTables({ withClause }: SelectStmt, around: Context): Context {
  if (withClause?.recursive) unsupported('WITH RECURSIVE', withClause.location ?? 0);
  const seen = new Set<string | undefined>();
  let context = around;
  for (const node of withClause?.ctes ?? []) {
    const table = (node as { CommonTableExpr: CommonTableExpr }).CommonTableExpr;
    if (seen.has(table.ctename)) {
      throw new BindError('42712', `WITH query name "${table.ctename}" specified more than once`, table.location);
    }
    seen.add(table.ctename);
    context = withCommonTable(table, context);
  }
  return context;
}

function withCommonTable(
  { ctename = '', ctequery, aliascolnames, location }: CommonTableExpr,
  context: Context,
): Context {
  if (!ctequery || !('SelectStmt' in ctequery)) return unsupported('changing data in WITH', location);
  const plan = (): BoundQuery => {
    const query = context.bindQuery(ctequery.SelectStmt, context);
    return { ...query, fields: renamed(ctename, query.fields, namesOf(aliascolnames)) };
  };
  // Planned at once, so that its faults show even if it is never used.
  const unused = [plan()];
  return { ...context, commonTables: new Map(context.commonTables).set(ctename, () => unused.pop() ?? plan()) };
}

function bindValues(lists: readonly Node[], context: Context): { plan: Plan; fields: Field[] } {
  const scope = plainScope(context, new Names(NO_NAMES, context.outer));
  const nodes = lists.map((list) => (list as { List: { items: Node[] } }).List.items);
  const rows = nodes.map((row) => row.map((node) => bind(node, scope)));
  const first = rows[0] as Expr[];
  for (const [at, row] of rows.entries()) {
    const location = locationOf(nodes[at]?.[0]);
    if (row.length !== first.length) throw new BindError('42601', 'VALUES lists must all be the same length', location);
    if (columnsIn(row).size > 0) unsupported('VALUES that read a column', location);
  }
  const fields = first.map((_, at) => {
    const exprs = rows.map((row) => row[at] as Expr);
    const name = `column${at + 1}`;
    return { name, expr: context.columns.create(name, commonType(exprs, 'VALUES', locationOf(nodes[0]?.[at]))) };
  });
  const columns = fields.map(({ expr }) => expr);
  const values = rows.map((row) => row.map((expr, at) => evaluateConstant(coerce(expr, columns[at]?.type as SqlType))));
  return { plan: { kind: 'values', columns, rows: values }, fields };
}

function combine(statement: SelectStmt, context: Context): { plan: Plan; fields: Field[] } {
  const word = (statement.op as string).replace('SETOP_', '');
  const queries = [statement.larg, statement.rarg].map((side) => context.bindQuery(side as SelectStmt, context));
  const [left, right] = queries as [BoundQuery, BoundQuery];
  const location = locationOf(statement.rarg?.targetList?.[0]);
  if (left.fields.length !== right.fields.length) {
    throw new BindError('42601', `each ${word} query must have the same number of columns`, location);
  }
  const fields = left.fields.map(({ name, expr }, at) => {
    const type = commonType([expr, (right.fields[at] as Field).expr], word, location);
    return { name, expr: context.columns.create(name, type) };
  });
  const columns = fields.map(({ expr }) => expr);
  if (word !== 'UNION' || !statement.all) for (const column of columns) comparable(column, 'equality', location);
  const branches = queries.map((query) => ({
    plan: query.plan,
    exprs: query.fields.map(({ expr }, at) => coerce(expr, columns[at]?.type as SqlType, location)),
  }));
  const operation = `${word.toLowerCase()}${statement.all || word === 'UNION' ? ' all' : ''}` as Combine['operation'];
  const plan: Combine = { kind: 'combine', operation, branches, columns };
  return { plan: word === 'UNION' && !statement.all ? distinct(plan, columns) : plan, fields };
}
