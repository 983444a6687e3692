import { divisionByZero } from '../../values/errors.ts';
import { checkInt2, checkInt4, checkInt8, floatOverflow, floatUnderflow, isInfinite } from '../../values/numbers.ts';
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
    define(`+(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(BigInt(a) + BigInt(b))),
    define(`-(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(BigInt(a) - BigInt(b))),
    define(`*(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(BigInt(a) * BigInt(b))),
    define(`/(${operands}): int8`, (a: Integer, b: Integer) => checkInt8(BigInt(a) / BigInt(b || divisionByZero()))),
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

function floatOperators(operands: string, result: string, round: (value: number) => number): Definition[][] {
  const finite = (exact: number, a: number, b: number): number =>
    isInfinite(round(exact)) && !isInfinite(a) && !isInfinite(b) ? floatOverflow() : round(exact);
  return [
    define(`+(${operands}): ${result}`, (a: number, b: number) => finite(a + b, a, b)),
    define(`-(${operands}): ${result}`, (a: number, b: number) => finite(a - b, a, b)),
    define(`*(${operands}): ${result}`, (a: number, b: number) =>
      round(a * b) === 0 && a !== 0 && b !== 0 ? floatUnderflow() : finite(a * b, a, b),
    ),
    define(`/(${operands}): ${result}`, (a: number, b: number) => {
      if (b === 0 && !Number.isNaN(a)) divisionByZero();
      return round(a / b) === 0 && a !== 0 && !isInfinite(b) ? floatUnderflow() : finite(a / b, a, b);
    }),
  ];
}

export const arithmetic: Definition[][] = [
  ...smallIntegerOperators('int2, int2', 'int2', checkInt2),
  ...['int4, int4', 'int2, int4', 'int4, int2'].flatMap((operands) =>
    smallIntegerOperators(operands, 'int4', checkInt4),
  ),
  ...['int8, int8', 'int8, int4', 'int4, int8', 'int8, int2', 'int2, int8'].flatMap(bigintOperators),
  ...floatOperators('float4, float4', 'float4', Math.fround),
  ...['float8, float8', 'float4, float8', 'float8, float4'].flatMap((operands) =>
    floatOperators(operands, 'float8', same),
  ),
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

  ...['float4', 'float8'].flatMap((type) => [
    define(`-(${type}): ${type}`, (a: number) => -a),
    define(`@|abs(${type}): ${type}`, Math.abs),
  ]),
  ...['int2', 'int4', 'int8', 'numeric', 'float4', 'float8'].map((type) => define(`+(${type}): ${type}`, same)),
];
