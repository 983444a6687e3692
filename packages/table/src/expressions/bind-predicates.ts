import type { A_Expr, Node } from 'libpg-query';
import { flatElements } from '../values/arrays.ts';
import { castsImplicitly } from '../values/casts.ts';
import { equalityToken } from '../values/compare.ts';
import { BindError, unsupported } from '../values/errors.ts';
import { nameOf } from '../values/type-names.ts';
import { arrayOf, elementOf, type Row, type SqlType, types, type Value } from '../values/types.ts';
import { typeAt, unify } from './catalog.ts';
import { comparisonTest } from './compile.ts';
import { arrayConstructor } from './functions/arrays.ts';
import { applyOperator, bindBuiltIn, COMPARISONS, comparable, comparisonType } from './operators.ts';
import type { BindNode } from './scope.ts';
import { and, call, columnsOf, constant, type Expr, not, or, type Routine } from './tree.ts';
import { coerce } from './typing.ts';

type Test = (a: Value, b: Value) => Value;
type Quantifier = 'any' | 'all';

const itemsOf = (node: Node | undefined): Node[] => (node && 'List' in node ? (node.List.items ?? []) : []);
const fieldsOf = (node: Node | undefined): Node[] | undefined =>
  node && 'RowExpr' in node ? node.RowExpr.args : undefined;

/** A look-up in a constant list costs the same however long the list is. */
function membership(list: Row, type: SqlType, whenFound: boolean): Test {
  const token = equalityToken(type) ?? ((value: Value) => value);
  const tokens = new Set(list.filter((item) => item !== null).map(token));
  const otherwise = list.includes(null) ? null : !whenFound;
  return (value) => (value === null ? null : tokens.has(token(value)) ? whenFound : otherwise);
}

function quantifiedRoutine(operator: string, quantifier: Quantifier, routine: Routine | undefined): Routine {
  const decisive = quantifier === 'any';
  return {
    takesNulls: true,
    prepare(args) {
      const [, array] = args;
      const list = array?.kind === 'constant' && array.value !== null ? flatElements(array.value as Row) : [];
      if (list.length > 0 && operator === (decisive ? '=' : '<>')) return membership(list, typeAt(args, 0), decisive);
      const test = routine ? (routine.prepare(args, types.bool) as Test) : comparisonTest(operator, typeAt(args, 0));
      return (value: Value, items: Row | null) => {
        if (items === null) return null;
        let result: Value = !decisive;
        for (const item of flatElements(items)) {
          const outcome = value === null || item === null ? null : test(value, item);
          if (outcome === decisive) return decisive;
          if (outcome === null) result = null;
        }
        return result;
      };
    },
  };
}

/** `left operator ANY (array)`, or ALL. */
function quantified(operator: string, quantifier: Quantifier, left: Expr, array: Expr, location?: number): Expr {
  if (array.type.kind !== 'array' && array.type.kind !== 'unknown') {
    throw new BindError('42809', 'op ANY/ALL (array) requires array on right side', location);
  }
  const test = applyOperator(operator, left, constant(null, elementOf(array.type)), location);
  if (test.kind !== 'call' || test.type.kind !== 'bool' || typeAt(test.args, 1).kind === 'array') {
    throw new BindError('42809', 'op ANY/ALL (array) requires an operator on elements that yields boolean', location);
  }
  const args = [test.args[0] as Expr, coerce(array, arrayOf(typeAt(test.args, 1)), location)];
  return { ...call(`${operator} ${quantifier}`, args), routine: quantifiedRoutine(operator, quantifier, test.routine) };
}

function pairsOf(left: Node[], right: Node[], bind: BindNode, location?: number): [Expr, Expr][] {
  if (left.length !== right.length)
    throw new BindError('42601', 'unequal number of entries in row expressions', location);
  return left.map((field, i) => [bind(field), bind(right[i])]);
}

/** Rows compare like words in a dictionary: the first unequal pair decides. */
function compareRows(operator: string, pairs: readonly [Expr, Expr][], location?: number): Expr {
  if (!COMPARISONS.has(operator)) unsupported(`operator ${operator} on rows`, location);
  const tests = (name: string): Expr[] => pairs.map(([a, b]) => applyOperator(name, a, b, location));
  if (operator === '=' || operator === '<>') return (operator === '=' ? and : or)(tests(operator));
  const equal = tests('=');
  const ordered = tests(operator);
  const branches = ordered.slice(0, -1).flatMap((test, i) => {
    const isEqual = equal[i] as Expr;
    return [call('is distinct from', [isEqual, constant(true, types.bool)]), test];
  });
  return call('case', [...branches, ordered.at(-1) as Expr]);
}

function binary(operator: string, left: Node | undefined, right: Node | undefined, bind: BindNode, at?: number): Expr {
  const [leftFields, rightFields] = [fieldsOf(left), fieldsOf(right)];
  if (leftFields && rightFields) return compareRows(operator, pairsOf(leftFields, rightFields, bind, at), at);
  return applyOperator(operator, bind(left), bind(right), at);
}

/** As in PostgreSQL, several constants are compared in their common type, and other items one by one. */
function inList(operator: string, { lexpr, rexpr, location }: A_Expr, bind: BindNode): Expr {
  const connect = operator === '=' ? or : and;
  if (fieldsOf(lexpr)) return connect(itemsOf(rexpr).map((item) => binary(operator, lexpr, item, bind, location)));
  const left = bind(lexpr);
  const items = itemsOf(rexpr).map(bind);
  const isFixed = (item: Expr): boolean => columnsOf(item).size === 0;
  const compareEach = (some: Expr[]): Expr[] => some.map((item) => applyOperator(operator, left, item, location));
  const fixed = items.filter(isFixed);
  const common = unify([left, ...fixed].map(({ type }) => type));
  if (fixed.length < 2 || Array.isArray(common) || common.kind === 'array') return connect(compareEach(items));
  if (![left, ...fixed].every(({ type }) => castsImplicitly(type, common))) return connect(compareEach(items));
  const elements = fixed.map((item) => coerce(item, common, location));
  const array = elements.every((element) => element.kind === 'constant')
    ? constant(
        elements.map(({ value }) => value),
        arrayOf(common),
      )
    : arrayConstructor(elements, common);
  const search = quantified(operator, operator === '=' ? 'any' : 'all', left, array, location);
  return connect([search, ...compareEach(items.filter((item) => !isFixed(item)))]);
}

function between({ kind = 'AEXPR_BETWEEN', lexpr, rexpr, location }: A_Expr, bind: BindNode): Expr {
  const value = bind(lexpr);
  const [low, high] = itemsOf(rexpr).map(bind) as [Expr, Expr];
  const test = (operator: string, bound: Expr): Expr => applyOperator(operator, value, bound, location);
  const negated = kind.includes('NOT');
  const range = (from: Expr, to: Expr): Expr =>
    negated ? or([test('<', from), test('>', to)]) : and([test('>=', from), test('<=', to)]);
  return kind.endsWith('SYM') ? (negated ? and : or)([range(low, high), range(high, low)]) : range(low, high);
}

function distinct({ lexpr, rexpr, location }: A_Expr, bind: BindNode): Expr {
  const [leftFields, rightFields] = [fieldsOf(lexpr), fieldsOf(rexpr)];
  const pairs: [Expr, Expr][] =
    leftFields && rightFields ? pairsOf(leftFields, rightFields, bind, location) : [[bind(lexpr), bind(rexpr)]];
  return or(pairs.map(([a, b]) => call('is distinct from', comparable('=', a, b, location))));
}

/** Pairs of these have an `=` of their own in PostgreSQL, so NULLIF leaves its first argument's type alone. */
const CROSS_TYPE = [/^int\d int\d$/, /^float\d \w+$/, /^(date|timestamp\w*) (date|timestamp\w*)$/];

function nullIf({ lexpr, rexpr, location }: A_Expr, bind: BindNode): Expr {
  const [left, right] = [bind(lexpr), bind(rexpr)];
  const keepsType = CROSS_TYPE.some((pair) => pair.test(`${left.type.kind} ${right.type.kind}`));
  const value = keepsType ? left : coerce(left, comparisonType('=', left.type, right.type, location), location);
  return call('case', [applyOperator('=', left, right, location), constant(null, value.type), value], value.type);
}

/** Everything that the parser files under operators: also IN, BETWEEN, LIKE, ANY, IS DISTINCT FROM and NULLIF. */
export function bindOperatorNode(node: A_Expr, bind: BindNode): Expr {
  const { kind, lexpr, rexpr, location } = node;
  const operator = nameOf(node.name);
  switch (kind) {
    case 'AEXPR_OP_ANY':
    case 'AEXPR_OP_ALL':
      return quantified(operator, kind === 'AEXPR_OP_ANY' ? 'any' : 'all', bind(lexpr), bind(rexpr), location);
    case 'AEXPR_DISTINCT':
      return distinct(node, bind);
    case 'AEXPR_NOT_DISTINCT':
      return not(distinct(node, bind));
    case 'AEXPR_NULLIF':
      return nullIf(node, bind);
    case 'AEXPR_IN':
      return inList(operator, node, bind);
    case 'AEXPR_BETWEEN':
    case 'AEXPR_NOT_BETWEEN':
    case 'AEXPR_BETWEEN_SYM':
    case 'AEXPR_NOT_BETWEEN_SYM':
      return between(node, bind);
    default:
      return lexpr ? binary(operator, lexpr, rexpr, bind, location) : bindBuiltIn(operator, [bind(rexpr)], location);
  }
}
