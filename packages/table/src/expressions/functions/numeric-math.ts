import { Decimal } from 'decimal.js';
import { fail } from '../../values/errors.ts';
import {
  absNumeric,
  compareNumeric,
  divideDigits,
  formatDigits,
  isFiniteNumeric,
  isNegative,
  isZero,
  leadingGroup,
  magnitudeOf,
  numericOverflow,
  parseNumeric,
  powerOfTen,
  resultScale,
  scaleOf,
  signOf,
  subtractNumeric,
  toDecimal,
  trimScale,
} from '../../values/numeric.ts';

// Each function picks its result's scale by PostgreSQL 15's estimate, then rounds the true result to it.

const GUARD_DIGITS = 12;
/** decimal.js knows ln(10) to little more than a thousand digits, and gets slow well before that. */
const MAX_DIGITS = 500;
const MAX_EXACT_DIGITS = 150_000;

export const negativeRoot = (): never => fail('2201F', 'cannot take square root of a negative number');

export function checkLogarithm(sign: number): void {
  if (sign <= 0) fail('2201E', `cannot take logarithm of ${sign === 0 ? 'zero' : 'a negative number'}`);
}

export function checkPower(baseSign: number, exponentSign: number, isWholeExponent: boolean): void {
  if (baseSign === 0 && exponentSign < 0) fail('2201F', 'zero raised to a negative power is undefined');
  if (baseSign < 0 && !isWholeExponent) {
    fail('2201F', 'a negative number raised to a non-integer power yields a complex result');
  }
}

function rounded(scale: number, magnitude: number, compute: (exact: (value: string) => Decimal) => Decimal): string {
  if (magnitude < -scale - 2) return formatDigits(0, scale);
  const precision = scale + Math.ceil(magnitude) + GUARD_DIGITS;
  if (precision > MAX_DIGITS) fail('54000', `a result with more than ${MAX_DIGITS} inexact digits is not supported`);
  const Precise = Decimal.clone({ precision });
  return parseNumeric(compute((value) => new Precise(value)).toFixed(scale, Decimal.ROUND_HALF_UP));
}

function integerRoot(value: bigint): bigint {
  if (value < 2n) return value;
  let root = 1n << BigInt(value.toString(16).length * 2);
  for (let next = (root + value / root) >> 1n; next < root; next = (root + value / root) >> 1n) root = next;
  return root;
}

export function sqrtAtScale(value: string, scale: number): string {
  const decimal = toDecimal(value);
  const shifted = (decimal.digits * powerOfTen(2 * scale + 2)) / powerOfTen(decimal.scale);
  return formatDigits(divideDigits(integerRoot(shifted), 10n, 'nearest'), scale);
}

export function sqrtNumeric(value: string): string {
  if (isNegative(value)) negativeRoot();
  return isFiniteNumeric(value) ? sqrtAtScale(value, resultScale(leadingGroup(value).weight * 2 + 1, value)) : value;
}

export function expNumeric(value: string): string {
  if (!isFiniteNumeric(value)) return isNegative(value) ? '0' : value;
  if (Number(value) >= 6000) numericOverflow();
  const magnitude = Number(value) * Math.LOG10E;
  const scale = resultScale(Math.trunc(magnitude), value);
  return rounded(scale, magnitude, (exact) => exact(value).exp());
}

/** Near enough for choosing a scale, for any positive value. */
function roughLn(value: string): number {
  const magnitude = magnitudeOf(value);
  if (magnitude === 0 || magnitude === -1) return Math.log1p(Number(subtractNumeric(value, '1')));
  return Math.log(Number(`${value}e${-magnitude}`)) + magnitude * Math.LN10;
}

function lnMagnitude(value: string): number {
  if (compareNumeric(value, '0.9') < 0 || compareNumeric(value, '1.1') > 0) {
    return Math.trunc(Math.log10(Math.abs(roughLn(value))));
  }
  const offset = subtractNumeric(value, '1');
  return isZero(offset) ? 0 : magnitudeOf(offset);
}

export function lnNumeric(value: string): string {
  checkLogarithm(signOf(value));
  if (!isFiniteNumeric(value)) return value;
  const magnitude = lnMagnitude(value);
  return rounded(resultScale(magnitude, value), magnitude, (exact) => exact(value).ln());
}

export function logNumeric(base: string, value: string): string {
  if (base === 'NaN' || value === 'NaN') return 'NaN';
  if (!isFiniteNumeric(base) || !isFiniteNumeric(value)) {
    checkLogarithm(Math.min(signOf(base), signOf(value)));
    return isFiniteNumeric(base) ? value : isFiniteNumeric(value) ? '0' : 'NaN';
  }
  checkLogarithm(signOf(base));
  checkLogarithm(signOf(value));
  if (trimScale(base) === '1') fail('22012', 'division by zero');
  const magnitude = lnMagnitude(value) - lnMagnitude(base);
  return rounded(resultScale(magnitude, base, value), magnitude, (exact) => exact(value).ln().div(exact(base).ln()));
}

function nonFinitePower(base: string, exponent: string, isOdd: boolean): string {
  const size = compareNumeric(absNumeric(base), '1');
  if (isZero(exponent) || size === 0) return '1';
  if (size > 0 === isNegative(exponent)) return '0';
  return isNegative(base) && isOdd ? '-Infinity' : 'Infinity';
}

function wholePower(base: string, exponent: number): string {
  const scale = resultScale(0, base);
  if (exponent === 0 || isZero(base)) return formatDigits(exponent === 0 ? powerOfTen(scale) : 0, scale);
  const magnitude = exponent * roughLn(absNumeric(base)) * Math.LOG10E;
  if (magnitude > 131_072) numericOverflow();
  const trimmed = trimScale(base);
  if (trimmed.length * Math.abs(exponent) > MAX_EXACT_DIGITS) {
    return rounded(scale, magnitude, (exact) => exact(base).pow(exponent));
  }
  const raised = toDecimal(trimmed).digits ** BigInt(Math.abs(exponent));
  const unit = powerOfTen(scaleOf(trimmed) * Math.abs(exponent));
  const [dividend, divisor] = exponent > 0 ? [raised, unit] : [unit, raised];
  return formatDigits(divideDigits(dividend * powerOfTen(scale), divisor, 'nearest'), scale);
}

export function powerNumeric(base: string, exponent: string): string {
  if (base === 'NaN' || exponent === 'NaN') return isZero(exponent) || trimScale(base) === '1' ? '1' : 'NaN';
  const whole = trimScale(exponent);
  const isWhole = scaleOf(whole) === 0;
  checkPower(signOf(base), signOf(exponent), isWhole);
  if (!isFiniteNumeric(base) || !isFiniteNumeric(exponent))
    return nonFinitePower(base, exponent, /[13579]$/.test(whole));
  if (isWhole && (Number(whole) | 0) === Number(whole)) return wholePower(base, Number(whole));
  if (isZero(base)) return formatDigits(0, resultScale(0));
  const lnResult = roughLn(absNumeric(base)) * Number(exponent) || 0;
  if (lnResult >= 6000) numericOverflow();
  const magnitude = lnResult * Math.LOG10E;
  const scale = resultScale(Math.trunc(magnitude), base, exponent);
  return rounded(scale, magnitude, (exact) => exact(base).pow(exponent));
}
