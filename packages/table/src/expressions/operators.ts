import { castsImplicitly, isNumber } from '../values/casts.ts';
import { BindError } from '../values/errors.ts';
import { baseType, isComparable, isText, type SqlType, sameType, typeName, types } from '../values/types.ts';
import { builtIns } from './functions/index.ts';
import { call, type Expr } from './tree.ts';
import { coerce, resolveCall } from './typing.ts';

export const COMPARISONS: ReadonlySet<string> = new Set(['=', '<>', '<', '<=', '>', '>=']);

function sharedType(a: SqlType, b: SqlType): SqlType | undefined {
  if (a.kind === 'unknown') return b.kind === 'unknown' ? types.text : sharedType(b, b);
  if (b.kind === 'unknown') return sharedType(a, a);
  if (isText(a) && isText(b)) {
    const kinds = [a.kind, b.kind];
    return kinds.includes('bpchar') && !kinds.includes('text') ? types.bpchar : types.text;
  }
  if (sameType(a, b)) return baseType(a);
  if (a.kind === 'array' || b.kind === 'array') return undefined;
  if (isNumber(a) && isNumber(b) && (a.kind === 'float4' || b.kind === 'float4')) return types.float8;
  return castsImplicitly(a, b) ? baseType(b) : castsImplicitly(b, a) ? baseType(a) : undefined;
}

/** The type in which two operands are compared. */
export function comparisonType(operator: string, a: SqlType, b: SqlType, location?: number): SqlType {
  const type = sharedType(a, b);
  if (type && isComparable(type)) return type;
  const isForeign = a.kind === 'other' || b.kind === 'other';
  const problem = isForeign ? 'operator is not supported without a cast to text' : 'operator does not exist';
  throw new BindError('42883', `${problem}: ${typeName(a)} ${operator} ${typeName(b)}`, location);
}

/** Converts both operands to one key encoding. `varchar` has that of `text` already. */
export function comparable(operator: string, left: Expr, right: Expr, location?: number): [Expr, Expr] {
  const type = comparisonType(operator, left.type, right.type, location);
  const convert = (operand: Expr): Expr =>
    operand.type.kind === 'varchar' && type.kind === 'text' ? operand : coerce(operand, type, location);
  return [convert(left), convert(right)];
}

export function bindBuiltIn(name: string, given: readonly Expr[], location?: number): Expr {
  const { signature, args, result } = resolveCall(name, builtIns.get(name) ?? [], given, location);
  return { ...call(name, args, result), routine: signature };
}

export function applyOperator(operator: string, left: Expr, right: Expr, location?: number): Expr {
  if (COMPARISONS.has(operator)) return call(operator, comparable(operator, left, right, location));
  return bindBuiltIn(operator, [left, right], location);
}
