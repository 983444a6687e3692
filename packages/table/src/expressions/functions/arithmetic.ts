import { divisionByZero } from '../../values/errors.ts';
import {
  checkInt2,
  checkInt4,
  checkInt8,
  float4Form,
  floatOverflow,
  floatUnderflow,
  isInfinite,
} from '../../values/numbers.ts';
import {
  absNumeric,
  addNumeric,
  divideNumeric,
  multiplyNumeric,
  negateNumeric,
  remainderNumeric,
  subtractNumeric,
} from '../../values/numeric.ts';
import { type Definition, define } from '../catalog.ts';

type Integer = number | bigint;

const FLOATS = ['float4', 'float8'];

const wide = (value: Integer): bigint => (typeof value === 'bigint' ? value : BigInt(value));
const same = <T>(value: T): T => value;

function smallIntegerOperators(operands: string, result: string, check: (value: number) => number): Definition[][] {
  return [
    define(`+(${operands}): ${result}`, (a: number, b: number) => check(a + b)),
    define(`-(${operands}): ${result}`, (a: number, b: number) => check(a - b)),
    define(`*(${operands}): ${result}`, (a: number, b: number) => check(a * b)),
    define(`/(${operands}): ${result}`, (a: number, b: number) => check(Math.trunc(a / (b || divisionByZero())))),
  ];
}

function bigintOperators(operands: string): Definition[][] {
  return [
    define(`+(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(wide(a) + wide(b))),
    define(`-(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(wide(a) - wide(b))),
    define(`*(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(wide(a) * wide(b))),
    define(`/(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(wide(a) / wide(b || divisionByZero()))),
  ];
}

function smallIntegerFunctions(type: string, bits: number, check: (value: number) => number): Definition[][] {
  const wrap = (value: number): number => (value << (32 - bits)) >> (32 - bits);
  return [
    define(`%|mod(${type}, ${type}): ${type}`, (a: number, b: number) => (a % (b || divisionByZero())) | 0),
    define(`-(${type}): ${type}`, (a: number) => check(-a)),
    define(`@|abs(${type}): ${type}`, (a: number) => check(Math.abs(a))),
    define(`&(${type}, ${type}): ${type}`, (a: number, b: number) => a & b),
    define(`|(${type}, ${type}): ${type}`, (a: number, b: number) => a | b),
    define(`#(${type}, ${type}): ${type}`, (a: number, b: number) => a ^ b),
    define(`~(${type}): ${type}`, (a: number) => ~a),
    define(`<<(${type}, int4): ${type}`, (a: number, b: number) => wrap(a << b)),
    define(`>>(${type}, int4): ${type}`, (a: number, b: number) => a >> b),
  ];
}

function floatOperators(left: string, right: string): Definition[][] {
  const result = left === right ? left : 'float8';
  const round = result === 'float4' ? float4Form : same;
  const finite = (value: number, a: number, b: number): number =>
    isInfinite(value) && !isInfinite(a) && !isInfinite(b) ? floatOverflow() : value;
  const operators = {
    '+': (a: number, b: number) => finite(round(a + b), a, b),
    '-': (a: number, b: number) => finite(round(a - b), a, b),
    '*': (a: number, b: number) => {
      const product = round(a * b);
      return product === 0 && a !== 0 && b !== 0 ? floatUnderflow() : finite(product, a, b);
    },
    '/': (a: number, b: number) => {
      const quotient = b === 0 && !Number.isNaN(a) ? divisionByZero() : round(a / b);
      return quotient === 0 && a !== 0 && !isInfinite(b) ? floatUnderflow() : finite(quotient, a, b);
    },
  };
  const exactly = (type: string) => (type === 'float4' ? Math.fround : same<number>);
  const [readLeft, readRight] = [exactly(left), exactly(right)];
  return Object.entries(operators).map(([name, run]) =>
    define(`${name}(${left}, ${right}): ${result}`, (a: number, b: number) => run(readLeft(a), readRight(b))),
  );
}

export const arithmetic: Definition[][] = [
  ...smallIntegerOperators('int2, int2', 'int2', checkInt2),
  ...['int4, int4', 'int2, int4', 'int4, int2'].flatMap((operands) =>
    smallIntegerOperators(operands, 'int4', checkInt4),
  ),
  ...['int8, int8', 'int8, int4', 'int4, int8', 'int8, int2', 'int2, int8'].flatMap(bigintOperators),
  ...FLOATS.flatMap((left) => FLOATS.flatMap((right) => floatOperators(left, right))),
  ...smallIntegerFunctions('int2', 16, checkInt2),
  ...smallIntegerFunctions('int4', 32, checkInt4),

  define('%|mod(int8, int8): int8', (a: bigint, b: bigint) => a % (b || divisionByZero())),
  define('-(int8): int8', (a: bigint) => checkInt8(-a)),
  define('@|abs(int8): int8', (a: bigint) => checkInt8(a < 0n ? -a : a)),
  define('&(int8, int8): int8', (a: bigint, b: bigint) => a & b),
  define('|(int8, int8): int8', (a: bigint, b: bigint) => a | b),
  define('#(int8, int8): int8', (a: bigint, b: bigint) => a ^ b),
  define('~(int8): int8', (a: bigint) => ~a),
  define('<<(int8, int4): int8', (a: bigint, b: number) => BigInt.asIntN(64, a << BigInt(b & 63))),
  define('>>(int8, int4): int8', (a: bigint, b: number) => a >> BigInt(b & 63)),

  define('+(numeric, numeric): numeric', addNumeric),
  define('-(numeric, numeric): numeric', subtractNumeric),
  define('*(numeric, numeric): numeric', multiplyNumeric),
  define('/(numeric, numeric): numeric', divideNumeric),
  define('%|mod(numeric, numeric): numeric', remainderNumeric),
  define('-(numeric): numeric', negateNumeric),
  define('@|abs(numeric): numeric', absNumeric),

  ...FLOATS.flatMap((type) => [
    define(`-(${type}): ${type}`, (a: number) => -a),
    define(`@|abs(${type}): ${type}`, Math.abs),
  ]),
  ...['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'].map((type) => define(`+(${type}): ${type}`, same)),
];
