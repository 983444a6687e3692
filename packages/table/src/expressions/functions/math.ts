import { fail } from '../../values/errors.ts';
import {
  checkInt4,
  checkInt8,
  floatOverflow,
  floatUnderflow,
  isInfinite,
  roundHalfEven,
} from '../../values/numbers.ts';
import {
  compareNumeric,
  isFiniteNumeric,
  multiplyNumeric,
  roundNumeric,
  scaleOf,
  signOf,
  subtractNumeric,
  trimScale,
  wholeQuotient,
} from '../../values/numeric.ts';
import { type Definition, define } from '../catalog.ts';
import {
  checkLogarithm,
  checkPower,
  expNumeric,
  lnNumeric,
  logNumeric,
  negativeRoot,
  powerNumeric,
  sqrtNumeric,
} from './numeric-math.ts';

const RADIANS_PER_DEGREE = Math.PI / 180;

/** For a function that is finite and not zero wherever its operands are. */
function inRange(result: number, ...operands: number[]): number {
  if (!operands.every((operand) => Number.isFinite(operand) && operand !== 0)) return result;
  return isInfinite(result) ? floatOverflow() : result === 0 ? floatUnderflow() : result;
}

function powerFloat(base: number, exponent: number): number {
  if (base === 1 || exponent === 0 || (base === -1 && isInfinite(exponent))) return 1;
  if (!Number.isNaN(exponent)) checkPower(base, exponent, Math.floor(exponent) === exponent);
  return inRange(base ** exponent, base, exponent);
}

function logarithm(log: (value: number) => number): (value: number) => number {
  return (value) => {
    checkLogarithm(value);
    return log(value);
  };
}

function trigonometric(name: 'sin' | 'cos' | 'tan' | 'asin' | 'acos' | 'atan'): Definition[] {
  return define(`${name}(float8): float8`, (value: number) => {
    const result = Math[name](value);
    return Number.isNaN(result) && !Number.isNaN(value) ? fail('22003', 'input is out of range') : result;
  });
}

function gcd(a: bigint, b: bigint): bigint {
  return b === 0n ? (a < 0n ? -a : a) : gcd(b, a % b);
}

function lcm(a: bigint, b: bigint): bigint {
  return a === 0n || b === 0n ? 0n : gcd((a * b) / gcd(a, b), 0n);
}

function widthBucket<T extends string | number>(
  compare: (a: T, b: T) => number,
  bucketOf: (value: T, low: T, high: T, count: number) => number,
) {
  return (value: T, low: T, high: T, count: number): number => {
    const refuse = (problem: string): never => fail('2201G', problem);
    if (count <= 0) refuse('count must be greater than zero');
    if ([value, low, high].map(String).includes('NaN')) refuse('operand, lower bound, and upper bound cannot be NaN');
    if (![low, high].map(String).every(isFiniteNumeric)) refuse('lower and upper bounds must be finite');
    const direction = Math.sign(compare(high, low)) || refuse('lower bound cannot equal upper bound');
    if (direction * compare(value, low) < 0) return 0;
    return checkInt4(1 + (direction * compare(value, high) >= 0 ? count : bucketOf(value, low, high, count)));
  };
}

export const mathFunctions: Definition[][] = [
  define('round(numeric): numeric', (value: string) => roundNumeric(value, 0)),
  define('round(numeric, int4): numeric', (value: string, scale: number) => roundNumeric(value, scale)),
  define('trunc(numeric): numeric', (value: string) => roundNumeric(value, 0, 'zero')),
  define('trunc(numeric, int4): numeric', (value: string, scale: number) => roundNumeric(value, scale, 'zero')),
  define('ceil|ceiling(numeric): numeric', (value: string) => roundNumeric(value, 0, 'up')),
  define('floor(numeric): numeric', (value: string) => roundNumeric(value, 0, 'down')),
  define('sign(numeric): numeric', (value: string) => (value === 'NaN' ? value : String(signOf(value)))),
  define('div(numeric, numeric): numeric', wholeQuotient),
  define('scale(numeric): int4', (value: string) => (isFiniteNumeric(value) ? scaleOf(value) : null)),
  define('trim_scale(numeric): numeric', trimScale),
  define('sqrt(numeric): numeric', sqrtNumeric),
  define('exp(numeric): numeric', expNumeric),
  define('ln(numeric): numeric', lnNumeric),
  define('log|log10(numeric): numeric', (value: string) => logNumeric('10', value)),
  define('log(numeric, numeric): numeric', logNumeric),
  define('^|power|pow(numeric, numeric): numeric', powerNumeric),
  define(
    'width_bucket(numeric, numeric, numeric, int4): int4',
    widthBucket(compareNumeric, (value, low, high, count) =>
      Number(wholeQuotient(multiplyNumeric(subtractNumeric(value, low), String(count)), subtractNumeric(high, low))),
    ),
  ),

  define('round(float8): float8', roundHalfEven),
  define('trunc(float8): float8', Math.trunc),
  define('ceil|ceiling(float8): float8', Math.ceil),
  define('floor(float8): float8', Math.floor),
  define('sign(float8): float8', (value: number) => Math.sign(value) || 0),
  define('sqrt(float8): float8', (value: number) => (value < 0 ? negativeRoot() : Math.sqrt(value))),
  define('cbrt(float8): float8', Math.cbrt),
  define('exp(float8): float8', (value: number) => inRange(Math.exp(value), value)),
  define('ln(float8): float8', logarithm(Math.log)),
  define('log|log10(float8): float8', logarithm(Math.log10)),
  define('^|power|pow(float8, float8): float8', powerFloat),
  define('pi(): float8', () => Math.PI),
  define('degrees(float8): float8', (value: number) => inRange(value / RADIANS_PER_DEGREE, value)),
  define('radians(float8): float8', (value: number) => inRange(value * RADIANS_PER_DEGREE, value)),
  ...(['sin', 'cos', 'tan', 'asin', 'acos', 'atan'] as const).map(trigonometric),
  define('atan2(float8, float8): float8', Math.atan2),
  define(
    'width_bucket(float8, float8, float8, int4): int4',
    widthBucket<number>(
      (a, b) => a - b,
      (value, low, high, count) => Math.min(Math.trunc((count * (value - low)) / (high - low)), count - 1),
    ),
  ),

  ...Object.entries({ gcd, lcm }).flatMap(([name, compute]) => [
    define(`${name}(int4, int4): int4`, (a: number, b: number) => checkInt4(Number(compute(BigInt(a), BigInt(b))))),
    define(`${name}(int8, int8): int8`, (a: bigint, b: bigint) => checkInt8(compute(a, b))),
  ]),
];
