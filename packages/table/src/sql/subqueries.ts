import type { Node, SelectStmt, SubLink } from 'libpg-query';
import {
  and,
  bind,
  bindCondition,
  bindOperator,
  type ColumnExpr,
  call,
  constant,
  type Expr,
  FALSE,
  isNull,
  not,
  resolveAggregate,
  type Scope,
  TRUE,
} from '../expressions/index.ts';
import { decorrelate } from '../plan/decorrelate.ts';
import { type AggregateCall, filter, type JoinType, join, type Plan, type SortKey } from '../plan/nodes.ts';
import { hasAtMostOneRow, hasExactlyOneRow } from '../plan/properties.ts';
import { BindError, types, unsupported } from '../values/index.ts';
import { type BoundQuery, type Context, materialize, plainScope } from './context.ts';
import { decorrelateGuarded, joinMayFail } from './guards.ts';
import type { Field, Names } from './names.ts';
import { namesOf } from './parse.ts';

/** A subquery, as the join that brings its result to each outer row. */
export interface Attachment {
  readonly type: JoinType;
  readonly plan: Plan;
  readonly conditions: readonly Expr[];
  readonly mark?: ColumnExpr;
  /** False for the rows whose expression does not get as far as the subquery. */
  readonly guard?: Expr | undefined;
  readonly location: number | undefined;
}

const NEGATED: Readonly<Record<string, string>> = { '=': '<>', '<>': '=', '<': '>=', '<=': '>', '>': '<=', '>=': '<' };

export function attach(input: Plan, attachments: readonly Attachment[], { columns }: Context): Plan {
  return attachments.reduce((left, { type, plan, conditions, mark, guard }) => {
    const dependent = join(type, left, plan, conditions, mark);
    return guard && joinMayFail(dependent)
      ? decorrelateGuarded(dependent, guard, columns, input)
      : decorrelate(dependent, columns, input);
  }, input);
}

/** Binds the subqueries of some expressions, and collects the joins that must come before these are evaluated. */
export class Subqueries {
  readonly attachments: Attachment[] = [];
  readonly scope: Scope;
  readonly #context: Context;

  constructor(context: Context, names: Names, hooks: Partial<Scope> = {}) {
    this.#context = { ...context, outer: names };
    this.scope = { ...plainScope(context, names), ...hooks, subquery: (link, guard) => this.#guarded(link, guard) };
  }

  /** A term of WHERE that only asks whether a match exists becomes a join that drops the other rows. */
  filterBy(term: Node): boolean {
    const isNegated = 'BoolExpr' in term && term.BoolExpr.boolop === 'NOT_EXPR';
    const operand = isNegated ? term.BoolExpr.args?.[0] : term;
    if (!operand || !('SubLink' in operand)) return false;
    const link = operand.SubLink;
    const { location } = link;
    if (link.subLinkType === 'EXISTS_SUBLINK') {
      this.attachments.push({ type: isNegated ? 'anti' : 'semi', plan: this.#rows(link), conditions: [], location });
      return true;
    }
    if (link.subLinkType !== 'ANY_SUBLINK' || isNegated) return false;
    const { plan, test } = this.#comparison(link);
    this.attachments.push({ type: 'semi', plan, conditions: [test], location });
    return true;
  }

  #guarded(link: SubLink, guard: Expr | undefined): Expr {
    const { length } = this.attachments;
    const value = this.#value(link);
    if (!guard) return value;
    for (const added of this.attachments.splice(length)) {
      this.attachments.push({ ...added, guard: added.guard ? call('case', [guard, added.guard, FALSE]) : guard });
    }
    return value;
  }

  #value(link: SubLink): Expr {
    switch (link.subLinkType) {
      case 'EXISTS_SUBLINK':
        return this.#exists(this.#rows(link), [], link);
      case 'ANY_SUBLINK':
        return this.#any(link);
      case 'ALL_SUBLINK':
        return not(this.#any(link));
      case 'EXPR_SUBLINK': {
        const { plan, value } = this.#column(link);
        const type = hasExactlyOneRow(plan) ? 'inner' : hasAtMostOneRow(plan) ? 'left' : 'single';
        this.attachments.push({ type, plan, conditions: [], location: link.location });
        return value;
      }
      case 'ARRAY_SUBLINK': {
        const { plan, value, order } = this.#column(link);
        const collected = this.#call('array_agg', [value], order);
        const group: Plan = { kind: 'group', input: plan, keys: [], calls: [collected] };
        this.attachments.push({ type: 'inner', plan: group, conditions: [], location: link.location });
        const { type } = collected.column;
        return call('coalesce', [collected.column, constant([], type)], type);
      }
      default:
        return unsupported('a comparison of a row with a subquery', link.location);
    }
  }

  #statement({ subselect }: SubLink): SelectStmt {
    return (subselect as { SelectStmt: SelectStmt }).SelectStmt;
  }

  #query(link: SubLink): BoundQuery {
    const bound = this.#context.bindQuery(this.#statement(link), this.#context);
    return { ...bound, ...materialize(bound.plan, bound.fields, this.#context.columns) };
  }

  /** For EXISTS, to which neither the columns nor a positive LIMIT matter. */
  #rows(link: SubLink): Plan {
    const { limitCount, ...unlimited } = this.#statement(link);
    const isPositive = limitCount && 'A_Const' in limitCount && (limitCount.A_Const.ival?.ival ?? 0) > 0;
    const statement = isPositive && !unlimited.limitOffset ? unlimited : this.#statement(link);
    let { plan } = this.#context.bindQuery(statement, this.#context);
    while (plan.kind === 'extend') plan = plan.input;
    return plan;
  }

  #column(link: SubLink): BoundQuery & { readonly value: Expr } {
    const bound = this.#query(link);
    const [field, ...others] = bound.fields;
    if (!field || others.length > 0)
      throw new BindError('42601', 'subquery must return only one column', link.location);
    return { ...bound, value: field.expr };
  }

  #exists(plan: Plan, conditions: readonly Expr[], { location }: SubLink): Expr {
    const mark = this.#context.columns.create('exists', types.bool);
    this.attachments.push({ type: 'mark', plan, conditions, mark, location });
    return mark;
  }

  #call(name: string, args: Expr[], order: readonly SortKey[] = []): AggregateCall {
    const aggregate = resolveAggregate(name, args);
    const column = this.#context.columns.create(name, aggregate.type);
    return { column, aggregate, distinct: false, filter: undefined, order };
  }

  /** For ALL, `test` finds the rows that refute it. */
  #comparison(link: SubLink): { plan: Plan; test: Expr; operands: Expr[] } {
    const tested = link.testexpr as Node;
    const operands = ('RowExpr' in tested ? (tested.RowExpr.args ?? []) : [tested]).map((node) =>
      bind(node, this.scope),
    );
    const { plan, fields } = this.#query(link);
    if (fields.length !== operands.length) {
      const problem = `subquery has too ${fields.length > operands.length ? 'many' : 'few'} columns`;
      throw new BindError('42601', problem, link.location);
    }
    const written = namesOf(link.operName).at(-1) ?? '=';
    const operator = link.subLinkType === 'ALL_SUBLINK' ? NEGATED[written] : written;
    if (operands.length > 1 && operator !== '=') unsupported(`${written} between a row and a subquery`, link.location);
    const test = and(
      operands.map((operand, at) =>
        bindOperator(operator ?? written, operand, (fields[at] as Field).expr, link.location),
      ),
    );
    if (test.type.kind !== 'bool')
      throw new BindError('42804', `operator ${written} must yield boolean`, link.location);
    return { plan, test: operator ? test : not(test), operands };
  }

  /** True if the test holds for some row; otherwise NULL if it is NULL for some row; otherwise false. */
  #any(link: SubLink): Expr {
    const { plan, test, operands } = this.#comparison(link);
    const found = this.#exists(plan, [test], link);
    const unknown =
      operands.length > 1
        ? this.#exists(plan, [isNull(test)], link)
        : this.#meetsNull(operands[0] as Expr, this.#column(link), link);
    return call('case', [found, TRUE, unknown, constant(null, types.bool), FALSE]);
  }

  /** Two flags that sum up the subquery, which spares comparing every row with every other. */
  #meetsNull(operand: Expr, { plan, value }: { plan: Plan; value: Expr }, { location }: SubLink): Expr {
    const [rows, values] = [this.#call('count', []), this.#call('count', [value])];
    const flags = materialize(
      { kind: 'group', input: plan, keys: [], calls: [rows, values] },
      [
        { name: 'has_null', expr: call('>', [rows.column, values.column]) },
        { name: 'has_rows', expr: call('>', [rows.column, constant(0n, types.int8)]) },
      ],
      this.#context.columns,
    );
    this.attachments.push({ type: 'inner', plan: flags.plan, conditions: [], location });
    const [hasNull, hasRows] = flags.fields.map(({ expr }) => expr) as [ColumnExpr, ColumnExpr];
    return call('or', [hasNull, and([isNull(operand), hasRows])]);
  }
}

function termsOf(node: Node): Node[] {
  const isAnd = 'BoolExpr' in node && node.BoolExpr.boolop === 'AND_EXPR';
  return isAnd ? (node.BoolExpr.args ?? []).flatMap(termsOf) : [node];
}

/** Applies a WHERE or ON clause. Terms without subqueries go first, so that subqueries see only the rows that pass them. */
export function bindFilter(
  input: Plan,
  condition: Node | undefined,
  clause: string,
  context: Context,
  names: Names,
): Plan {
  if (!condition) return input;
  const subqueries = new Subqueries(context, names);
  const early: Expr[] = [];
  const late: Expr[] = [];
  for (const term of termsOf(condition)) {
    if (subqueries.filterBy(term)) continue;
    const before = subqueries.attachments.length;
    const predicate = bindCondition(term, subqueries.scope, clause);
    (subqueries.attachments.length === before ? early : late).push(predicate);
  }
  return filter(attach(filter(input, early), subqueries.attachments, context), late);
}
