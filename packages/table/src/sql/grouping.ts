import type { FuncCall, Node } from 'libpg-query';
import {
  bind,
  bindArguments,
  bindCondition,
  type ColumnExpr,
  type Expr,
  exprKey,
  resolveAggregate,
  rewrite,
  sameExpr,
} from '../expressions/index.ts';
import {
  type AggregateCall,
  columnsIn,
  exprsOfCall,
  type GroupKey,
  idsOf,
  nodesOf,
  outerColumnsOf,
  outputOf,
  type Plan,
  type SortKey,
} from '../plan/nodes.ts';
import { BindError, isComparable, unsupported } from '../values/index.ts';
import { type Context, comparable, sortItems, sortKey } from './context.ts';
import type { Names } from './names.ts';
import { namesOf } from './parse.ts';
import { type Attachment, attach, Subqueries } from './subqueries.ts';

/** The GROUP BY keys and aggregate calls of one SELECT. */
export class Grouping {
  /** For the keys and for the aggregates' arguments, which are evaluated on the rows before grouping. */
  readonly before: Subqueries;
  readonly #input: Plan;
  readonly #inputOrder: readonly SortKey[];
  readonly #context: Context;
  readonly #keys = new Map<string, GroupKey>();
  readonly #calls = new Map<string, AggregateCall>();
  readonly #firstUses = new Map<number, number | undefined>();
  #isRequired = false;

  constructor(input: Plan, inputOrder: readonly SortKey[], context: Context, names: Names) {
    this.#inputOrder = inputOrder;
    this.#input = input;
    this.#context = context;
    this.before = new Subqueries(context, names);
  }

  /** HAVING and `GROUP BY ()` make one group even with no key and no aggregate. */
  require(): void {
    this.#isRequired = true;
  }

  get isGrouped(): boolean {
    return this.#isRequired || this.#keys.size > 0 || this.#calls.size > 0;
  }

  /** Remembers where a column was named, in case it turns out not to be grouped. */
  noteUse(expr: Expr, location: number | undefined): Expr {
    if (expr.kind === 'column' && !this.#firstUses.has(expr.index)) this.#firstUses.set(expr.index, location);
    return expr;
  }

  /** A column keeps its number as a key, so that subqueries can read it on either side of the grouping. */
  addKey(given: Expr, name: string, location?: number, dependent = false): ColumnExpr {
    const expr = comparable(given, 'equality', location);
    const isOwnColumn = expr.kind === 'column' && idsOf(this.#input).has(expr.index);
    const key = this.#keys.get(exprKey(expr)) ?? {
      column: isOwnColumn ? expr : this.#context.columns.create(name, expr.type),
      expr,
      dependent,
    };
    this.#keys.set(exprKey(expr), key);
    return key.column;
  }

  addCall(node: FuncCall): Expr {
    const { location } = node;
    const name = namesOf(node.funcname).at(-1) as string;
    if (node.agg_within_group) unsupported(`${name}() WITHIN GROUP`, location);
    if (!node.agg_star && !node.args) throw new BindError('42809', `${name}() needs an argument, or *`, location);
    const { scope } = this.before;
    const args = bindArguments(name, node.args ?? [], scope, (arg) => bind(arg as Node, scope));
    const aggregate = resolveAggregate(name, args, location);
    const distinct = node.agg_distinct ?? false;
    const written = sortItems(node.agg_order).map((item) => sortKey(item, bind(item.node, scope)));
    const order = written.length === 0 && !distinct && aggregate.strategy === 'sequence' ? this.#inputOrder : written;
    if (distinct) {
      for (const arg of aggregate.args) comparable(arg, 'equality', location);
      if (!order.every(({ expr }) => [...args, ...aggregate.args].some((arg) => sameExpr(arg, expr)))) {
        const problem = 'in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list';
        throw new BindError('42P10', problem, location);
      }
    }
    const filter = node.agg_filter && bindCondition(node.agg_filter, scope, 'FILTER');
    const column = this.#context.columns.create(name, aggregate.type);
    const call: AggregateCall = { column, aggregate, distinct, filter, order };
    this.#refuseIfOuter(call, location);
    const directions = order.map(({ descending, nullsFirst }) => [descending, nullsFirst]);
    const identity = JSON.stringify([name, distinct, directions, exprsOfCall(call).map(exprKey), filter !== undefined]);
    if (!this.#calls.has(identity)) this.#calls.set(identity, call);
    return (this.#calls.get(identity) as AggregateCall).column;
  }

  /** In PostgreSQL such a call belongs to the enclosing query, which is seldom what its author meant. */
  #refuseIfOuter(call: AggregateCall, location: number | undefined): void {
    const read = [...columnsIn(exprsOfCall(call))];
    if (read.length === 0 || this.before.attachments.length > 0) return;
    if (!read.some((id) => idsOf(this.#input).has(id))) unsupported('an aggregate of only outer columns', location);
  }

  /** An expression over the rows, as one over the groups. Call it only once every key and aggregate is known. */
  regroup = (expr: Expr): Expr => {
    if (!this.isGrouped) return expr;
    return rewrite(expr, (node) => {
      const key = node.kind === 'constant' ? undefined : this.#keys.get(exprKey(node));
      if (key) return key.column;
      return node.kind === 'column' && idsOf(this.#input).has(node.index) ? this.#dependentKey(node) : undefined;
    });
  };

  regroupAttachment = (attachment: Attachment): Attachment => {
    const read = outerColumnsOf(attachment.plan);
    for (const column of outputOf(this.#input).filter(({ index }) => read.has(index))) {
      this.regroup(this.noteUse(column, attachment.location));
    }
    const { conditions, guard } = attachment;
    return { ...attachment, conditions: conditions.map(this.regroup), guard: guard && this.regroup(guard) };
  };

  /** A column may go ungrouped if its table's primary key is grouped. */
  #dependentKey(column: ColumnExpr): ColumnExpr {
    const name = this.#context.columns.nameOf(column.index);
    const location = this.#firstUses.get(column.index);
    const isKey = (id: number): boolean => [...this.#keys.values()].some((key) => key.column.index === id);
    for (const node of nodesOf(this.#input)) {
      if (node.kind !== 'scan' || !idsOf(node).has(column.index) || !node.key?.every(isKey)) continue;
      if (!isComparable(column.type)) unsupported(`leaving "${name}" out of GROUP BY, given its type,`, location);
      return this.addKey(column, name, location, true);
    }
    const problem = `column "${name}" must appear in the GROUP BY clause or be used in an aggregate function`;
    throw new BindError('42803', problem, location);
  }

  /** Call it after the last `regroup`. */
  plan(): Plan {
    if (!this.isGrouped) return this.#input;
    const input = attach(this.#input, this.before.attachments, this.#context);
    return { kind: 'group', input, keys: [...this.#keys.values()], calls: [...this.#calls.values()] };
  }
}
