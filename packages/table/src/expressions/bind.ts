import type {
  A_ArrayExpr,
  A_Const,
  A_Indirection,
  BooleanTest,
  CaseExpr,
  CoalesceExpr,
  MinMaxExpr,
  Node,
  TypeCast,
} from 'libpg-query';
import { comparator } from '../values/compare.ts';
import { BindError, unsupported } from '../values/errors.ts';
import { parseNumeric } from '../values/numeric.ts';
import { nameOf, typeFromAst } from '../values/type-names.ts';
import { elementOf, isComparable, isText, type SqlType, typeName, types, type Value } from '../values/types.ts';
import { bindFunctionCall, notDeterministic } from './bind-calls.ts';
import { bindOperatorNode } from './bind-predicates.ts';
import { arrayConstructor, arraySlice, arraySubscript } from './functions/arrays.ts';
import { applyOperator, bindBuiltIn } from './operators.ts';
import type { Scope } from './scope.ts';
import { simplify } from './simplify.ts';
import { and, call, constant, type Expr, FALSE, isNull, not, or, TRUE } from './tree.ts';
import { atBindTime, cast, coerce, commonType, settle, toCondition } from './typing.ts';

const MAX_DEPTH = 300;
/** BETWEEN, NULLIF and the like repeat an operand, so nesting them doubles the tree at each level. */
const MAX_SIZE = 100_000;

/** Where a node starts, or where its operator is. The parser leaves out a zero, and gives -1 for what it made up. */
export function locationOf(node: Node): number | undefined {
  const { location } = Object.values(node)[0] as { location?: number };
  return location === -1 ? undefined : location;
}

function bindLiteral({ ival, fval, boolval, sval, bsval, location }: A_Const): Expr {
  if (ival) return constant(ival.ival ?? 0, types.int4);
  if (boolval) return constant(boolval.boolval ?? false, types.bool);
  if (bsval) unsupported('a bit string', location);
  if (!fval) return constant(sval ? (sval.sval ?? '') : null, types.unknown);
  const text = (fval.fval ?? '').replaceAll('_', '');
  if (!/^-?(\d+|0[xob][\da-f]+)$/i.test(text)) {
    return constant(
      atBindTime(location, () => parseNumeric(text)),
      types.numeric,
    );
  }
  const whole = text.startsWith('-') ? -BigInt(text.slice(1)) : BigInt(text);
  if (BigInt.asIntN(32, whole) === whole) return constant(Number(whole), types.int4);
  return BigInt.asIntN(64, whole) === whole ? constant(whole, types.int8) : constant(String(whole), types.numeric);
}

class Binder {
  readonly locations = new WeakMap<Expr, number>();
  readonly #sizes = new WeakMap<Expr, number>();
  readonly #scope: Scope;
  /** Conditions, in order, of which any that holds keeps the present node from being evaluated. */
  readonly #skips: Expr[] = [];
  #depth = 0;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  readonly bind = (node: Node | undefined): Expr => {
    if (!node) throw new BindError('42601', 'an expression is missing');
    const location = locationOf(node);
    if (++this.#depth > MAX_DEPTH) {
      throw new BindError('54001', `the expression is nested more than ${MAX_DEPTH} levels deep`, location);
    }
    const expr = this.#bindNode(node, location);
    this.#depth--;
    if (this.#sizeOf(expr) > MAX_SIZE) {
      throw new BindError('54001', `the expression has more than ${MAX_SIZE} parts once expanded`, location);
    }
    if (location !== undefined && !this.locations.has(expr)) this.locations.set(expr, location);
    return expr;
  };

  condition(node: Node | undefined, context: string): Expr {
    return toCondition(this.bind(node), context, node && locationOf(node));
  }

  #sizeOf(expr: Expr): number {
    if (expr.kind !== 'call') return 1;
    const size = this.#sizes.get(expr) ?? expr.args.reduce((sum, arg) => sum + this.#sizeOf(arg), 1);
    this.#sizes.set(expr, size);
    return size;
  }

  #bindNode(node: Node, location: number | undefined): Expr {
    const scope = this.#scope;
    if ('A_Const' in node) return bindLiteral(node.A_Const);
    if ('A_Expr' in node) return bindOperatorNode(node.A_Expr, this.bind);
    if ('FuncCall' in node) return bindFunctionCall(node.FuncCall, scope, this.bind);
    if ('TypeCast' in node) return this.#cast(node.TypeCast);
    if ('CaseExpr' in node) return this.#case(node.CaseExpr);
    if ('MinMaxExpr' in node) return this.#extreme(node.MinMaxExpr);
    if ('BooleanTest' in node) return this.#booleanTest(node.BooleanTest);
    if ('A_ArrayExpr' in node) return this.#array(node.A_ArrayExpr);
    if ('A_Indirection' in node) return this.#subscript(node.A_Indirection);
    if ('ColumnRef' in node) {
      const names = (node.ColumnRef.fields ?? []).map((field) =>
        'String' in field ? (field.String.sval ?? '') : unsupported('a whole row as a value', location),
      );
      return scope.column(names, location);
    }
    if ('BoolExpr' in node) {
      const context = (node.BoolExpr.boolop ?? 'AND_EXPR').replace('_EXPR', '');
      const args = (node.BoolExpr.args ?? []).map((arg) => this.condition(arg, context));
      return context === 'NOT' ? not(args[0] as Expr) : (context === 'OR' ? or : and)(args);
    }
    if ('NullTest' in node) {
      const { arg, nulltesttype } = node.NullTest;
      const tests = (arg && 'RowExpr' in arg ? (arg.RowExpr.args ?? []) : [arg]).map((field) =>
        isNull(settle(this.bind(field))),
      );
      return and(nulltesttype === 'IS_NOT_NULL' ? tests.map(not) : tests);
    }
    if ('CoalesceExpr' in node) return this.#coalesce(node.CoalesceExpr);
    if ('CollateClause' in node) {
      const name = nameOf(node.CollateClause.collname);
      if (!['C', 'POSIX', 'ucs_basic', 'default'].includes(name)) unsupported(`collation "${name}"`, location);
      return this.bind(node.CollateClause.arg);
    }
    if ('SubLink' in node)
      return scope.subquery?.(node.SubLink, this.#guard()) ?? unsupported('a subquery here', location);
    if ('ParamRef' in node) {
      const { number = 0 } = node.ParamRef;
      if (scope.parameter) return scope.parameter(number, location);
      throw new BindError('42P02', `there is no parameter $${number}`, location);
    }
    if ('SQLValueFunction' in node) {
      notDeterministic((node.SQLValueFunction.op ?? '').replace(/^SVFOP_|_N$/g, '').toLowerCase(), location);
    }
    const [kind = ''] = Object.keys(node);
    return unsupported(CONSTRUCTS[kind] ?? kind.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toUpperCase(), location);
  }

  #cast({ arg, typeName: name = {}, location }: TypeCast): Expr {
    const type = typeFromAst(name);
    const isArrayLiteral = arg && 'A_ArrayExpr' in arg && type.kind === 'array';
    const operand = isArrayLiteral ? this.#array(arg.A_ArrayExpr, type) : this.bind(arg);
    return cast(operand, type, arg && operand.type.kind === 'unknown' ? locationOf(arg) : location);
  }

  #guard(): Expr | undefined {
    if (this.#skips.length === 0) return undefined;
    return simplify(call('case', [...this.#skips.flatMap((skip) => [skip, FALSE]), TRUE]), undefined, this.locations);
  }

  #coalesce({ args: nodes = [], location }: CoalesceExpr): Expr {
    const { length } = this.#skips;
    const given = nodes.map((node) => {
      const arg = this.bind(node);
      this.#skips.push(not(isNull(settle(arg))));
      return arg;
    });
    this.#skips.length = length;
    const { args, type } = unified(given, 'COALESCE', location);
    return call('coalesce', args, type);
  }

  #case({ arg, args = [], defresult, location }: CaseExpr): Expr {
    const subject = arg && settle(this.bind(arg));
    const branches = args.flatMap((branch) => ('CaseWhen' in branch ? [branch.CaseWhen] : []));
    const skips = this.#skips;
    const { length } = skips;
    const results = branches.map((branch) => {
      const condition = subject
        ? applyOperator('=', subject, this.bind(branch.expr), branch.location)
        : this.condition(branch.expr, 'CASE/WHEN');
      skips.push(call('is distinct from', [condition, TRUE]));
      const result = this.bind(branch.result);
      skips.splice(-1, 1, condition);
      return result;
    });
    // PostgreSQL looks at ELSE first when it picks the type.
    const given = [defresult ? this.bind(defresult) : constant(null, types.unknown), ...results];
    const conditions = skips.splice(length);
    const { args: converted, type } = unified(given, 'CASE', location);
    const pairs = conditions.flatMap((condition, i) => [condition, converted[i + 1] as Expr]);
    return call('case', [...pairs, converted[0] as Expr], type);
  }

  #extreme({ op, args: nodes = [], location }: MinMaxExpr): Expr {
    const [name, sign] = op === 'IS_LEAST' ? ['least', -1] : ['greatest', 1];
    const { args, type } = unified(nodes.map(this.bind), name.toUpperCase(), location);
    if (!isComparable(type)) {
      throw new BindError('42883', `could not identify a comparison function for type ${typeName(type)}`, location);
    }
    const compare = comparator(type);
    const pick = (...values: Value[]): Value =>
      values.reduce((best, value) =>
        value !== null && (best === null || sign * compare(value, best) > 0) ? value : best,
      );
    return { ...call(name, args, type), routine: { prepare: () => pick, takesNulls: true } };
  }

  #booleanTest({ arg, booltesttype = 'IS_TRUE' }: BooleanTest): Expr {
    const operand = this.condition(arg, booltesttype.replaceAll('_', ' '));
    const value = booltesttype.endsWith('UNKNOWN') ? null : booltesttype.endsWith('TRUE');
    const differs = call('is distinct from', [operand, constant(value, types.bool)]);
    return booltesttype.includes('NOT') ? differs : not(differs);
  }

  /** Under a cast, the elements are cast one by one and need no common type. */
  #array({ elements = [], location }: A_ArrayExpr, target?: SqlType): Expr {
    if (target) {
      const items = elements.map((item) =>
        'A_ArrayExpr' in item ? this.#array(item.A_ArrayExpr, target) : this.bind(item),
      );
      const itemType = items.some(({ type }) => type.kind === 'array') ? target : elementOf(target);
      return arrayConstructor(
        items.map((item) => cast(item, itemType, location)),
        itemType,
      );
    }
    if (elements.length === 0) throw new BindError('42P18', 'cannot determine type of empty array', location);
    const { args, type } = unified(elements.map(this.bind), 'ARRAY', location);
    return arrayConstructor(args, type);
  }

  #subscript({ arg, indirection = [] }: A_Indirection): Expr {
    const location = arg && locationOf(arg);
    const subject = this.bind(arg);
    const indices = indirection.map((step) =>
      'A_Indices' in step ? step.A_Indices : unsupported('a field of a row', location),
    );
    const isSlice = indices.some(({ is_slice }) => is_slice);
    if (subject.type.kind === 'jsonb' && !isSlice) {
      const path = indices.map(({ uidx }) => cast(settle(this.bind(uidx)), types.text, location));
      return bindBuiltIn('#>', [subject, arrayConstructor(path, types.text)], location);
    }
    if (subject.type.kind !== 'array') {
      throw new BindError('42804', `cannot subscript type ${typeName(subject.type)} in this way`, location);
    }
    const index = (node: Node | undefined, absent: number): Expr => {
      const given = node ? this.bind(node) : constant(absent, types.int4);
      if (isText(given.type) || given.type.kind === 'bool') {
        throw new BindError('42804', 'array subscript must have type integer', location);
      }
      return cast(given, types.int4, location);
    };
    if (!isSlice)
      return arraySubscript(
        subject,
        indices.map(({ uidx }) => index(uidx, 1)),
      );
    return arraySlice(
      subject,
      indices.flatMap(({ lidx, uidx }) => [index(lidx, 1), index(uidx, 2 ** 31 - 1)]),
    );
  }
}

const CONSTRUCTS: Record<string, string> = {
  RowExpr: 'a row as a value',
  NamedArgExpr: 'a named argument',
  GroupingFunc: 'GROUPING',
  SetToDefault: 'DEFAULT',
};

function unified(given: readonly Expr[], context: string, location: number | undefined) {
  const type = commonType(given, context, location);
  return { type, args: given.map((arg) => coerce(arg, type, location)) };
}

/** Types an expression and folds its constants. A bare literal or NULL keeps the type `unknown`; see `settle`. */
export function bind(node: Node, scope: Scope): Expr {
  const binder = new Binder(scope);
  return simplify(binder.bind(node), locationOf(node), binder.locations);
}

/** For a clause such as WHERE, which `context` names in messages. */
export function bindCondition(node: Node, scope: Scope, context: string): Expr {
  return toCondition(bind(node, scope), context, locationOf(node));
}

/** Applies a binary operator to operands that are already bound. */
export function bindOperator(operator: string, left: Expr, right: Expr, location?: number): Expr {
  return simplify(applyOperator(operator, left, right, location), location);
}
