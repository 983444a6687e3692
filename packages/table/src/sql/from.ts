import type { Alias, FuncCall, JoinExpr, Node, RangeFunction, RangeSubselect, RangeVar, SelectStmt } from 'libpg-query';
import {
  bindCondition,
  bindOperator,
  bindSetFunction,
  call,
  coerce,
  commonType,
  type Expr,
} from '../expressions/index.ts';
import { decorrelate } from '../plan/decorrelate.ts';
import { columnsIn, filter, idsOf, join, outerColumnsOf, type Plan, type SortKey, UNIT } from '../plan/nodes.ts';
import { partition, splitPredicates } from '../plan/predicates.ts';
import { hasExactlyOneRow, notNullOf } from '../plan/properties.ts';
import { BindError, elementOf, types, unsupported } from '../values/index.ts';
import { findTable } from './catalog.ts';
import { type BoundQuery, type Context, materialize, materializeQuery, plainScope } from './context.ts';
import {
  asPadded,
  asScalar,
  type Field,
  findField,
  mergeNamespaces,
  Names,
  type Namespace,
  NO_NAMES,
  namespaceOf,
  type Relation,
} from './names.ts';
import { locationOf, namesOf } from './parse.ts';
import { scanOf } from './scan.ts';
import { type Attachment, attach, bindFilter, Subqueries } from './subqueries.ts';
import { bindTimeWindow, isTimeWindow } from './time-windows.ts';

export interface FromItem {
  readonly plan: Plan;
  readonly namespace: Namespace;
  /** Of a sorted subquery that stands alone. PostgreSQL passes its rows on in that order, and queries count on it. */
  readonly order?: readonly SortKey[];
}

export function bindFrom(items: readonly Node[], context: Context): FromItem {
  let joined: FromItem | undefined;
  for (const node of items) {
    const item = bindItem(node, context, joined?.namespace ?? NO_NAMES);
    joined = joined
      ? {
          plan: decorrelate(join('inner', joined.plan, item.plan, []), context.columns),
          namespace: mergeNamespaces(joined.namespace, item.namespace, locationOf(node)),
        }
      : item;
  }
  return joined ?? { plan: UNIT, namespace: NO_NAMES };
}

/** `earlier` is what a LATERAL item may read. */
function bindItem(node: Node, context: Context, earlier: Namespace): FromItem {
  if ('RangeVar' in node) return bindRelation(node.RangeVar, context);
  if ('RangeSubselect' in node) return bindDerivedTable(node.RangeSubselect, context, earlier);
  if ('RangeFunction' in node) return bindFunction(node.RangeFunction, context, earlier);
  if ('JoinExpr' in node) return bindJoin(node.JoinExpr, context, earlier);
  const what = 'RangeTableSample' in node ? 'TABLESAMPLE' : 'JsonTable' in node ? 'JSON_TABLE' : 'XMLTABLE';
  return unsupported(what, locationOf(node));
}

function bindRelation({ catalogname, schemaname, relname, alias, location }: RangeVar, context: Context): FromItem {
  const written = [catalogname, schemaname, relname].filter(Boolean).join('.');
  const query = context.commonTables.get(written)?.() ?? expandView(written, context);
  if (query) return asTable(query, written, alias, context);
  const table = findTable(context.catalog, written, location);
  const { plan, fields } = scanOf(table, alias?.aliasname ?? relname ?? '', context.columns);
  const order = (table.order ?? []).map(({ at, ...direction }) => ({ ...direction, expr: (fields[at] as Field).expr }));
  return { plan, namespace: namespaceOf(table.name, fields, alias), order };
}

function expandView(name: string, context: Context): BoundQuery | undefined {
  const view = context.catalog.views.get(name);
  if (!view) return undefined;
  const entries = [...context.catalog.views];
  const views = new Map(
    entries.slice(
      0,
      entries.findIndex(([other]) => other === name),
    ),
  );
  const catalog = { ...context.catalog, views };
  const own = { ...context, catalog, parameters: view.parameters, commonTables: new Map(), outer: undefined };
  return context.bindQuery(view.statement, own);
}

function bindDerivedTable(
  { subquery, alias, lateral }: RangeSubselect,
  context: Context,
  earlier: Namespace,
): FromItem {
  const outer = lateral ? new Names(earlier, context.outer) : context.outer;
  const query = context.bindQuery((subquery as { SelectStmt: SelectStmt }).SelectStmt, { ...context, outer });
  return asTable(query, undefined, alias, context);
}

function asTable(query: BoundQuery, name: string | undefined, alias: Alias | undefined, context: Context): FromItem {
  const { plan, fields, order } = materializeQuery(query, context.columns);
  return { plan, namespace: namespaceOf(name, fields, alias), order };
}

function bindFunction(range: RangeFunction, context: Context, earlier: Namespace): FromItem {
  const [first, ...others] = range.functions ?? [];
  const [node] = (first as { List: { items: Node[] } }).List.items;
  if (others.length > 0 || range.coldeflist || !node || !('FuncCall' in node)) {
    return unsupported('this form of function in FROM', locationOf(node));
  }
  const called: FuncCall = node.FuncCall;
  const name = namesOf(called.funcname).at(-1) as string;
  if (isTimeWindow(name)) return bindTimeWindow(name, called, range.alias, context);
  const set = bindSetFunction(called, plainScope(context, new Names(earlier, context.outer)));
  if (!set) return unsupported(`${name}() in FROM`, called.location);
  const columnName = set.name ?? range.alias?.aliasname ?? name;
  const element = context.columns.create(columnName, elementOf(set.elements.type));
  const ordinal = context.columns.create('ordinality', types.int8);
  const fields = [
    { name: columnName, expr: element },
    ...(range.ordinality ? [{ name: 'ordinality', expr: ordinal }] : []),
  ];
  const namespace = namespaceOf(name, fields, range.alias);
  return {
    plan: { kind: 'expand', input: UNIT, array: set.elements, element, ordinal },
    namespace: range.ordinality ? namespace : asScalar(namespace),
  };
}

function bindJoin(node: JoinExpr, context: Context, earlier: Namespace): FromItem {
  const left = bindItem(node.larg as Node, context, earlier);
  const mayReadLeft = node.jointype === 'JOIN_INNER' || node.jointype === 'JOIN_LEFT';
  const reachable = mayReadLeft ? mergeNamespaces(earlier, left.namespace) : earlier;
  const right = bindItem(node.rarg as Node, context, reachable);
  const both = mergeNamespaces(left.namespace, right.namespace, locationOf(node.rarg));
  const shared = sharedColumns(node, left.namespace, right.namespace);
  const names = new Names(both, context.outer);
  const equalities = shared.map(({ equality }) => equality);

  let plan: Plan;
  if (node.jointype === 'JOIN_INNER') {
    const product = decorrelate(join('inner', left.plan, right.plan, []), context.columns);
    plan = bindFilter(filter(product, equalities), node.quals, 'JOIN/ON', context, names);
  } else {
    const subqueries = new Subqueries(context, names);
    const conditions = node.quals
      ? splitPredicates([bindCondition(node.quals, subqueries.scope, 'JOIN/ON')])
      : equalities;
    const sides = attachToSides(left.plan, right.plan, subqueries.attachments, context);
    const [kept, padded] = node.jointype === 'JOIN_RIGHT' ? [sides.right, sides.left] : [sides.left, sides.right];
    const neverPads = conditions.length === 0 && hasExactlyOneRow(padded);
    const type = node.jointype === 'JOIN_FULL' ? 'full' : neverPads ? 'inner' : 'left';
    plan = decorrelate(join(type, kept, padded, conditions), context.columns);
  }

  const merged = materialize(plan, shared, context.columns);
  const common = merged.fields.map(({ name, expr }) => ({ name, expr }));
  const fields = [...common, ...both.fields.filter(({ name }) => !common.some((field) => field.name === name))];
  if (node.alias) return { plan: merged.plan, namespace: namespaceOf(undefined, fields, node.alias) };
  const relationsOf = (side: FromItem, padding: JoinExpr['jointype']): readonly Relation[] =>
    node.jointype === padding || node.jointype === 'JOIN_FULL'
      ? side.namespace.relations.map((relation) => asPadded(relation, notNullOf(side.plan)))
      : side.namespace.relations;
  const aliased = namespaceOf(undefined, common, node.join_using_alias).relations;
  return {
    plan: merged.plan,
    namespace: {
      relations: [...relationsOf(left, 'JOIN_RIGHT'), ...relationsOf(right, 'JOIN_LEFT'), ...aliased],
      fields,
    },
  };
}

/** The columns of USING or NATURAL: the test for each, and the one value that stands for both sides. */
function sharedColumns(node: JoinExpr, left: Namespace, right: Namespace): (Field & { readonly equality: Expr })[] {
  const visible = ({ fields }: Namespace): string[] => fields.filter(({ hidden }) => !hidden).map(({ name }) => name);
  const names = node.isNatural
    ? visible(left).filter((name) => visible(right).includes(name))
    : namesOf(node.usingClause);
  const location = locationOf(node.rarg);
  return names.map((name) => {
    const operand = ({ fields }: Namespace, side: string): Expr => {
      const field = findField(fields, name, location);
      if (field) return field.expr;
      throw new BindError(
        '42703',
        `column "${name}" specified in USING clause does not exist in ${side} table`,
        location,
      );
    };
    const operands = [operand(left, 'left'), operand(right, 'right')] as const;
    const type = commonType([...operands], 'JOIN/USING', location);
    const [a, b] = operands.map((expr) => coerce(expr, type, location)) as [Expr, Expr];
    const expr =
      node.jointype === 'JOIN_FULL' ? call('coalesce', [a, b], type) : node.jointype === 'JOIN_RIGHT' ? b : a;
    return { name, expr, equality: bindOperator('=', ...operands, location) };
  });
}

/** A subquery in an outer join's condition is evaluated on the side that it reads. */
function attachToSides(
  left: Plan,
  right: Plan,
  attachments: readonly Attachment[],
  context: Context,
): { left: Plan; right: Plan } {
  const reads = ({ plan, conditions }: Attachment, side: Plan): boolean =>
    [...outerColumnsOf(plan), ...columnsIn(conditions)].some((id) => idsOf(side).has(id));
  // A guard may read the other side.
  const unguarded = attachments.map((attachment): Attachment => ({ ...attachment, guard: undefined }));
  const [onRight, onLeft] = partition(unguarded, (attachment) => reads(attachment, right));
  const sides = { left: attach(left, onLeft, context), right: attach(right, onRight, context) };
  const torn = onRight.find((each) => reads(each, sides.left)) ?? onLeft.find((each) => reads(each, sides.right));
  return torn ? unsupported('a subquery that reads both sides of an outer join', torn.location) : sides;
}
