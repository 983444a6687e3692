import { type ColumnExpr, type Expr, exprKey, formatExpr, mapColumns } from '../expressions/index.ts';
import { rowIdentity, typeKey } from '../values/index.ts';
import { type AggregateCall, type Computed, idsOf, inputsOf, type Join, type Plan, type SortKey } from './nodes.ts';
import { classifyConditions } from './predicates.ts';

type Print = (expr: Expr) => string;

const seconds = (micros: bigint): string => `${Number(micros) / 1e6} s`;

/** One line for each operator, with its inputs indented below it. */
class Printer {
  readonly #print: Print;
  /** Also prints what only a fingerprint needs. */
  readonly #exact: boolean;

  constructor(print: Print, exact: boolean) {
    this.#print = print;
    this.#exact = exact;
  }

  tree(plan: Plan, indent = ''): string {
    const carried = this.#exact && 'carried' in plan ? ` carrying ${this.list(plan.carried ?? [])}` : '';
    const inputs = inputsOf(plan).map((input) => this.tree(input, `${indent}  `));
    return [indent + this.#line(plan) + carried, ...inputs].join('\n');
  }

  list(exprs: readonly Expr[], separator = ', '): string {
    return exprs.map((expr) => this.#print(expr)).join(separator);
  }

  order(keys: readonly SortKey[]): string {
    const nulls = ({ descending, nullsFirst }: SortKey): string =>
      nullsFirst === descending ? '' : ` nulls ${nullsFirst ? 'first' : 'last'}`;
    return keys.map((key) => this.#print(key.expr) + (key.descending ? ' desc' : '') + nulls(key)).join(', ');
  }

  #as(definition: string, column: ColumnExpr | undefined): string {
    const name = column && this.#print(column);
    return name === undefined || name === definition ? definition : `${definition} as ${name}`;
  }

  #computed(columns: readonly Computed[]): string {
    return columns.map(({ column, expr }) => this.#as(this.#print(expr), column)).join(', ');
  }

  #call({ aggregate, distinct, filter, order, column }: AggregateCall): string {
    const args = (distinct ? 'distinct ' : '') + (this.list(aggregate.args) || '*');
    const call = `${aggregate.name}(${args}${order.length > 0 ? ` order by ${this.order(order)}` : ''})`;
    return this.#as(filter ? `${call} filter (where ${this.#print(filter)})` : call, column);
  }

  #join({ type, left, right, conditions, mark }: Join): string {
    const { equalities, residual } = classifyConditions(conditions, idsOf(left), idsOf(right));
    const key = equalities.map(({ operator, left: a, right: b }) => `${this.#print(a)} ${operator} ${this.#print(b)}`);
    const line = [
      `${type === 'inner' && conditions.length === 0 ? 'cross' : type} join`,
      ...(key.length > 0 ? [`on ${key.join(' and ')}`] : []),
      ...(residual.length > 0 ? [`where ${this.list(residual, ' and ')}`] : []),
    ];
    return this.#as(line.join(' '), mark);
  }

  #line(plan: Plan): string {
    switch (plan.kind) {
      case 'scan': {
        const names = plan.columns.map(({ name, column }) =>
          this.#exact ? this.#as(JSON.stringify(name), column) : name,
        );
        return `scan ${plan.table} (${names.join(', ')})`;
      }
      case 'values':
        return `values (${this.list(plan.columns)}), ${this.#exact ? rowIdentity(plan.rows) : `rows: ${plan.rows.length}`}`;
      case 'filter':
        return `filter ${this.list(plan.predicates, ' and ')}`;
      case 'extend':
        return `compute ${this.#computed(plan.columns)}`;
      case 'expand':
        return `expand ${this.#print(plan.array)} as ${this.list([plan.element, plan.ordinal])}`;
      case 'join':
        return this.#join(plan);
      case 'group': {
        const calls = plan.calls.map((call) => this.#call(call)).join(', ');
        if (plan.keys.length === 0) return `aggregate ${calls}`;
        return calls ? `group by ${this.#computed(plan.keys)}: ${calls}` : `distinct ${this.#computed(plan.keys)}`;
      }
      case 'combine':
        return `${plan.operation} ${plan.branches.map(({ exprs }) => `(${this.list(exprs)})`).join(', ')} as (${this.list(plan.columns)})`;
      case 'rank': {
        const parts = [
          this.#as(plan.function, plan.column),
          plan.partition.length > 0 && `per ${this.list(plan.partition)}`,
          plan.order.length > 0 && `by ${this.order(plan.order)}`,
          plan.offset > 0 && `after ${plan.offset}`,
          Number.isFinite(plan.limit) && `up to ${plan.limit}`,
        ];
        return parts.filter(Boolean).join(' ');
      }
      case 'window': {
        const { shape } = plan;
        const detail =
          shape.kind === 'hop'
            ? `windows of ${seconds(shape.size)} every ${seconds(shape.slide)}`
            : `sessions with a gap of ${seconds(shape.gap)} per (${this.list(shape.partition)})`;
        return `${detail} on ${this.#print(plan.time)} as ${this.list([plan.start, plan.end])}`;
      }
    }
  }
}

export function explain(plan: Plan, nameOf: (id: number) => string): string {
  return new Printer((expr) => formatExpr(expr, nameOf), false).tree(plan);
}

/** Equal for two plans only if they compute and store the same, whatever their aliases and column numbers. */
export function canonicalText(plan: Plan, output: readonly Expr[], order: readonly SortKey[]): string {
  const numbers = new Map<number, number>();
  const renumber = (column: ColumnExpr): ColumnExpr => {
    if (!numbers.has(column.index)) numbers.set(column.index, numbers.size);
    return { ...column, index: numbers.get(column.index) as number };
  };
  const printer = new Printer((expr) => `${exprKey(mapColumns(expr, renumber))}:${typeKey(expr.type)}`, true);
  return [printer.list(output), printer.order(order), printer.tree(plan)].join('\n');
}
