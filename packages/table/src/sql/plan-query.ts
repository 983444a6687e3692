import type { ColumnExpr } from '../expressions/index.ts';
import { canonicalText, explain } from '../plan/explain.ts';
import { ColumnAllocator, columnsIn, inputsOf, memoized, type Plan, type SortKey } from '../plan/nodes.ts';
import { keysOf, notNullOf, type WindowBound, windowBoundsOf } from '../plan/properties.ts';
import { prune } from '../plan/prune.ts';
import { pushDown } from '../plan/push-down.ts';
import { BindError } from '../values/index.ts';
import type { ColumnDefinition, Query, SqlCatalog } from './catalog.ts';
import { type Context, materializeQuery } from './context.ts';
import { locationOf, parseStatements } from './parse.ts';
import { bindQuery } from './query.ts';

/** WITH queries and views are expanded wherever they are named, so a short text can ask for a huge plan. */
const MAX_SELECTS = 1000;
const MAX_OPERATORS = 2000;

export interface PlannedQuery {
  readonly plan: Plan;
  readonly columns: readonly ColumnDefinition[];
  /** What gives each of `columns`, followed by the sort keys that are not among them. */
  readonly output: readonly ColumnExpr[];
  /** Over the columns in `output`. */
  readonly order: readonly SortKey[];
  /** The positions of the columns that identify a row: none if there is at most one, undefined if rows may repeat. */
  readonly key: readonly number[] | undefined;
  /** Set if the key's first column names a closed window, whose rows never change. */
  readonly window: WindowBound | undefined;
  readonly explanation: string;
  readonly canonicalText: string;
}

export function parseQuery(text: string, parameters: readonly unknown[]): Query {
  const [node, ...others] = parseStatements(text);
  if (node && 'SelectStmt' in node && others.length === 0) return { statement: node.SelectStmt, parameters };
  throw new BindError('42601', 'the SQL must be exactly one SELECT statement');
}

const sizeOf: (plan: Plan) => number = memoized((plan) =>
  inputsOf(plan).reduce((sum, input) => sum + sizeOf(input), 1),
);

function tooLarge(): never {
  throw new BindError(
    '54001',
    `the query is too large: the limit is ${MAX_SELECTS} SELECTs and ${MAX_OPERATORS} operators`,
  );
}

/** The shortest key that the result shows, with a window's bound first so that windows sort by time. */
function resultKey(plan: Plan, shown: readonly ColumnExpr[]): number[] | undefined {
  const positionOf = (id: number): number => shown.findIndex(({ index }) => index === id);
  const [key] = keysOf(plan)
    .filter((ids) => ids.every((id) => positionOf(id) >= 0))
    .toSorted((a, b) => (a.length || Number.MAX_VALUE) - (b.length || Number.MAX_VALUE));
  const rankOf = (id: number): number => positionOf(id) - (windowBoundsOf(plan).has(id) ? shown.length : 0);
  return key && [...new Set(key)].sort((a, b) => rankOf(a) - rankOf(b)).map(positionOf);
}

export function planQuery({ statement, parameters }: Query, catalog: SqlCatalog, isOneOff: boolean): PlannedQuery {
  const allocator = new ColumnAllocator();
  let selects = 0;
  const context: Context = {
    catalog,
    columns: allocator,
    parameters,
    commonTables: new Map(),
    outer: undefined,
    isOneOff,
    bindQuery: (inner, innerContext) => {
      const bound = ++selects > MAX_SELECTS ? tooLarge() : bindQuery(inner, innerContext);
      return sizeOf(bound.plan) > MAX_OPERATORS ? tooLarge() : bound;
    },
  };
  const bound = context.bindQuery(statement, context);
  const names = bound.fields.map(({ name }) => name);
  const twice = names.findIndex((name, at) => names.indexOf(name) !== at);
  if (twice >= 0) {
    // After a `*` the list is shorter than the result, and its start has to do.
    const { targetList = [] } = statement;
    const location = locationOf(targetList[targetList.length === names.length ? twice : 0]);
    throw new BindError('42701', `column "${names[twice]}" specified more than once: give one an alias`, location);
  }

  const result = materializeQuery(bound, allocator);
  const { order } = result;
  const shown = result.fields.map(({ expr }) => expr);
  const unshown = order.map(({ expr }) => expr).filter(({ index }) => !columnsIn(shown).has(index));
  const output = [...shown, ...unshown];

  const optimized = pushDown(result.plan);
  const key = resultKey(optimized, shown);
  const plan = prune(optimized, columnsIn(output));
  return {
    plan,
    columns: result.fields.map(({ name, expr }, at) => ({
      name,
      type: expr.type,
      // Only a key makes the claim, since a source may drop a NOT NULL constraint without saying so.
      notNull: (key?.includes(at) ?? false) && notNullOf(optimized).has(expr.index),
    })),
    output,
    order,
    key,
    window: windowBoundsOf(optimized).get(shown[key?.[0] ?? -1]?.index ?? -1),
    explanation: explain(plan, (id) => allocator.nameOf(id)),
    canonicalText: JSON.stringify([names, key, canonicalText(plan, output, order)]),
  };
}
