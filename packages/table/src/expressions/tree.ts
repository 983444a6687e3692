import { type SqlType, typeKey, types, type Value } from '../values/types.ts';

/** A typed expression. It holds no positions, so two spellings of one expression are equal. */
export type Expr = ColumnExpr | ConstantExpr | CallExpr;

export interface ColumnExpr {
  readonly kind: 'column';
  readonly type: SqlType;
  /** The planner's number for the column; by default also its position in the row. */
  readonly index: number;
}

export interface ConstantExpr {
  readonly kind: 'constant';
  readonly type: SqlType;
  readonly value: Value;
}

/**
 * An operator, a function or a special form: `and` and `or` (any number of arguments), `not`, `is null`,
 * `is distinct from`, `cast`, `case` (condition, result, ..., otherwise), `coalesce`, and the comparisons
 * `=`, `<>`, `<`, `<=`, `>`, `>=`, whose two arguments always share one key encoding.
 */
export interface CallExpr {
  readonly kind: 'call';
  readonly type: SqlType;
  readonly name: string;
  readonly args: readonly Expr[];
  /** For a function or operator from the catalog, or a user's: what computes it. The name and types imply it. */
  readonly routine?: Routine;
}

/** Each implementation names its own parameter types; the binder guarantees them. */
export type Implementation = (...args: never[]) => Value;

export interface Routine {
  /** Called once per compiled call, so it can prepare for the argument types and for constant arguments. */
  prepare(args: readonly Expr[], result: SqlType): Implementation;
  /** Otherwise a NULL argument gives NULL without a call. */
  readonly takesNulls?: boolean;
}

export const column = (index: number, type: SqlType): ColumnExpr => ({ kind: 'column', type, index });

export const constant = (value: Value, type: SqlType): ConstantExpr => ({ kind: 'constant', type, value });

export const TRUE: Expr = constant(true, types.bool);
export const FALSE: Expr = constant(false, types.bool);

/** A special form or comparison over arguments that already have the right types. */
export const call = (name: string, args: readonly Expr[], type: SqlType = types.bool): CallExpr => ({
  kind: 'call',
  type,
  name,
  args,
});

function connect(name: 'and' | 'or', operands: readonly Expr[]): Expr {
  const flat = operands.flatMap((operand) => operandsOf(name, operand));
  return flat.length > 1 ? call(name, flat) : (flat[0] ?? constant(name === 'and', types.bool));
}

function operandsOf(name: 'and' | 'or', expr: Expr): readonly Expr[] {
  return expr.kind === 'call' && expr.name === name ? expr.args.flatMap((arg) => operandsOf(name, arg)) : [expr];
}

export const and = (operands: readonly Expr[]): Expr => connect('and', operands);
export const or = (operands: readonly Expr[]): Expr => connect('or', operands);
export const not = (operand: Expr): Expr => call('not', [operand]);
export const isNull = (operand: Expr): Expr => call('is null', [operand]);
export const conjuncts = (expr: Expr): readonly Expr[] => operandsOf('and', expr);
export const disjuncts = (expr: Expr): readonly Expr[] => operandsOf('or', expr);

/** Rebuilds a tree from the top down. Where `replace` returns an expression, that subtree is not entered. */
export function rewrite(expr: Expr, replace: (expr: Expr) => Expr | undefined): Expr {
  const replaced = replace(expr);
  if (replaced) return replaced;
  return expr.kind === 'call' ? { ...expr, args: expr.args.map((arg) => rewrite(arg, replace)) } : expr;
}

export function mapColumns(expr: Expr, replace: (column: ColumnExpr) => Expr): Expr {
  return rewrite(expr, (node) => (node.kind === 'column' ? replace(node) : undefined));
}

export function columnsOf(expr: Expr, found = new Set<number>()): Set<number> {
  if (expr.kind === 'column') found.add(expr.index);
  if (expr.kind === 'call') for (const arg of expr.args) columnsOf(arg, found);
  return found;
}

function literal(value: Value): string {
  if (typeof value === 'string') return `'${value.replaceAll("'", "''")}'`;
  if (value instanceof Uint8Array) return `'\\x${Buffer.from(value).toString('hex')}'`;
  if (Array.isArray(value)) return `[${value.map(literal).join(', ')}]`;
  return Object.is(value, -0) ? '-0' : String(value);
}

/** Equal for two expressions exactly when they are the same, in every process. */
export function exprKey(expr: Expr): string {
  if (expr.kind === 'column') return `#${expr.index}`;
  const body = expr.kind === 'constant' ? literal(expr.value) : `${expr.name}(${expr.args.map(exprKey).join()})`;
  return `${body}:${typeKey(expr.type)}`;
}

export const sameExpr = (a: Expr, b: Expr): boolean => exprKey(a) === exprKey(b);

/** The expression for a person to read, as in a plan. */
export function formatExpr(expr: Expr, nameOf: (index: number) => string = (index) => `#${index}`): string {
  if (expr.kind === 'column') return nameOf(expr.index);
  if (expr.kind === 'constant') {
    return expr.type.kind === 'numeric' && expr.value !== null ? String(expr.value) : literal(expr.value);
  }
  const args = expr.args.map((arg) => formatExpr(arg, nameOf));
  if (expr.name === 'cast') return `${args[0]}::${typeKey(expr.type)}`;
  if (expr.name === 'is null') return `(${args[0]} is null)`;
  const infix = args.length > 1 && /^(\W|and$|or$|is )/.test(expr.name);
  return infix ? `(${args.join(` ${expr.name} `)})` : `${expr.name}(${args.join(', ')})`;
}
