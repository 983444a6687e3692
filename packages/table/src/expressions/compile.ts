import { conversion, unchanged } from '../values/casts.ts';
import { comparator, equality } from '../values/compare.ts';
import { fail } from '../values/errors.ts';
import type { Row, SqlType, Value } from '../values/types.ts';
import { typeAt } from './catalog.ts';
import type { CallExpr, Expr } from './tree.ts';

export type Evaluator = (row: Row) => Value;
type Run = (...args: Value[]) => Value;
type Operands = readonly [Evaluator, Evaluator, Evaluator, ...Evaluator[]];

/** Every argument is evaluated before any is tested for NULL, so a NULL hides no error; so too in PostgreSQL. */
function strict(run: Run, args: readonly Evaluator[]): Evaluator {
  const [first, second] = args as Operands;
  if (args.length === 1) {
    return (row) => {
      const a = first(row);
      return a === null ? null : run(a);
    };
  }
  if (args.length === 2) {
    return (row) => {
      const a = first(row);
      const b = second(row);
      return a === null || b === null ? null : run(a, b);
    };
  }
  return (row) => {
    const values = args.map((arg) => arg(row));
    return values.includes(null) ? null : run(...values);
  };
}

export function comparisonTest(operator: string, type: SqlType): (a: Value, b: Value) => boolean {
  const equal = equality(type);
  const compare = comparator(type);
  switch (operator) {
    case '=':
      return equal;
    case '<>':
      return (a, b) => !equal(a, b);
    case '<':
      return (a, b) => compare(a, b) < 0;
    case '<=':
      return (a, b) => compare(a, b) <= 0;
    case '>':
      return (a, b) => compare(a, b) > 0;
    case '>=':
      return (a, b) => compare(a, b) >= 0;
    default:
      throw new Error(`Unknown operator ${operator}`);
  }
}

/** AND stops at the first false, OR at the first true. */
function connective(decisive: boolean, args: readonly Evaluator[]): Evaluator {
  return (row) => {
    let result: Value = !decisive;
    for (const arg of args) {
      const value = arg(row);
      if (value === decisive) return decisive;
      if (value === null) result = null;
    }
    return result;
  };
}

function compileCall({ name, type, routine, args: operands }: CallExpr, args: readonly Evaluator[]): Evaluator {
  if (routine) {
    const run = routine.prepare(operands, type) as Run;
    return routine.takesNulls ? (row) => run(...args.map((arg) => arg(row))) : strict(run, args);
  }
  const [first, second] = args as Operands;
  const operandType = typeAt(operands, 0);
  switch (name) {
    case 'and':
    case 'or':
      return connective(name === 'or', args);
    case 'not':
      return strict((value) => !value, args);
    case 'is null':
      return (row) => first(row) === null;
    case 'is distinct from': {
      const equal = equality(operandType);
      return (row) => {
        const a = first(row);
        const b = second(row);
        return a === null || b === null ? a !== b : !equal(a, b);
      };
    }
    case 'coalesce':
      return (row) => {
        for (const arg of args) {
          const value = arg(row);
          if (value !== null) return value;
        }
        return null;
      };
    case 'case':
      return (row) => {
        let at = 0;
        while (at + 1 < args.length && (args[at] as Evaluator)(row) !== true) at += 2;
        return (args[Math.min(at + 1, args.length - 1)] as Evaluator)(row);
      };
    case 'cast': {
      const convert = conversion(operandType, type) ?? fail('42846', 'cannot cast');
      return convert === unchanged ? first : strict(convert, args);
    }
    default:
      return strict(comparisonTest(name, operandType), args);
  }
}

/** Turns a tree into a closure, which throws `EvaluationError` where PostgreSQL's query would fail. */
export function compile(expr: Expr, positionOf: (index: number) => number = (index) => index): Evaluator {
  if (expr.kind === 'call') {
    const args = expr.args.map((arg) => compile(arg, positionOf));
    return compileCall(expr, args);
  }
  if (expr.kind === 'constant') {
    const { value } = expr;
    return () => value;
  }
  const position = positionOf(expr.index);
  return (row) => row[position] as Value;
}

/** The value of an expression without columns. */
export const evaluateConstant = (expr: Expr): Value => compile(expr)([]);
