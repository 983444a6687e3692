import { fail, invalidSyntax, quoted } from './errors.ts';
import { nonFiniteName, parseNumeric, trimScale } from './numeric.ts';
import { typeName, types } from './types.ts';

export type IntegerKind = 'int2' | 'int4' | 'int8';
export type FloatKind = 'float4' | 'float8';

export const outOfRange = (kind: IntegerKind): never => fail('22003', `${typeName(types[kind])} out of range`);

// Each takes a whole number; the bit operators also turn -0 into 0.
export const checkInt2 = (value: number): number => (Math.abs(value + 0.5) < 2 ** 15 ? value | 0 : outOfRange('int2'));
export const checkInt4 = (value: number): number => ((value | 0) === value ? value | 0 : outOfRange('int4'));
export const checkInt8 = (value: bigint): bigint => (BigInt.asIntN(64, value) === value ? value : outOfRange('int8'));

const BITS = { int2: 16, int4: 32, int8: 64 };

export function parseInteger(text: string, kind: IntegerKind): number | bigint {
  const name = typeName(types[kind]);
  const digits = text.trim();
  if (!/^[+-]?\d+$/.test(digits)) invalidSyntax(name, text);
  const value = Math.abs(Number(digits)) < 1e20 ? BigInt(digits) : undefined;
  if (value === undefined || BigInt.asIntN(BITS[kind], value) !== value) {
    return fail('22003', `value ${quoted(text)} is out of range for type ${name}`);
  }
  return kind === 'int8' ? value : Number(value);
}

export function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

export const floatOverflow = (): never => fail('22003', 'value out of range: overflow');
export const floatUnderflow = (): never => fail('22003', 'value out of range: underflow');
export const isInfinite = (value: number): boolean => Math.abs(value) === Number.POSITIVE_INFINITY;

/** A `real` is held as sources give it: the double nearest to its shortest text, so 0.1 and not 0.10000000149. */
export function float4Form(value: number): number {
  const narrow = Math.fround(value);
  if (narrow === 0 || !Number.isFinite(narrow)) return narrow;
  const short = Number(narrow.toPrecision(6));
  const isUsual = Math.abs(narrow) > 1e-37 && Math.abs(narrow) < 2 ** 24;
  return isUsual && Math.fround(short) === narrow ? short : Number(shortestDigits(narrow, 'float4', isUsual ? 7 : 1));
}

export function toFloat4(value: number): number {
  const narrow = Math.fround(value);
  if (isInfinite(narrow) && !isInfinite(value)) floatOverflow();
  return narrow === 0 && value !== 0 ? floatUnderflow() : float4Form(narrow);
}

export function parseFloating(text: string, kind: FloatKind): number {
  const name = typeName(types[kind]);
  const match = /^[+-]?(\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.exec(text.trim());
  if (!match) return Number(nonFiniteName(text.trim()) ?? invalidSyntax(name, text));
  const value = kind === 'float4' ? float4Form(Number(text)) : Number(text);
  if (isInfinite(value) || (value === 0 && /[1-9]/.test(match[1] as string))) {
    fail('22003', `${quoted(text)} is out of range for type ${name}`);
  }
  return value;
}

/** Exponential notation with so many digits. An exact half goes to the even digit as in C, not up as in JavaScript. */
function significantDigits(value: number, count: number): string {
  const [digits = '', exponent] = value.toExponential(count + 30).split('e');
  const kept = digits.slice(0, -31);
  const isHalfAboveEven = /^50{30}$/.test(digits.slice(-31)) && /[02468]\.?$/.test(kept);
  return isHalfAboveEven ? `${kept.replace(/\.$/, '')}e${exponent}` : value.toExponential(count - 1);
}

/** Whether the text lies exactly between `value` and its neighbour. PostgreSQL never prints such a text. */
function isMidpoint(text: string, value: number, narrow: (value: number) => number): boolean {
  if (Math.abs(value) < 2 ** 24 || !Number.isInteger(value)) return false;
  const decimal = trimScale(parseNumeric(text));
  if (decimal.includes('.')) return false;
  const mirrored = 2n * BigInt(decimal) - BigInt(value);
  const neighbour = narrow(Number(mirrored));
  return neighbour !== value && Number.isFinite(neighbour) && BigInt(neighbour) === mirrored;
}

function shortestDigits(value: number, kind: FloatKind, fewest = 1): string {
  if (kind === 'float8' && Math.abs(value) < 2 ** 53) return value.toExponential();
  const narrow = kind === 'float4' ? Math.fround : Number;
  for (let count = fewest; ; count++) {
    const text = significantDigits(value, count);
    if (narrow(Number(text)) === narrow(value) && !isMidpoint(text, value, narrow)) return text;
  }
}

const RELIABLE_DIGITS = { float4: 6, float8: 15 };

export function formatFloat(value: number, kind: FloatKind): string {
  if (!Number.isFinite(value) || value === 0) return Object.is(value, -0) ? '-0' : String(value);
  const text = shortestDigits(kind === 'float4' ? Math.fround(value) : value, kind);
  const exponent = Number(text.slice(text.indexOf('e') + 1));
  if (exponent >= -4 && exponent < RELIABLE_DIGITS[kind]) return String(Number(text));
  return text.replace(/e([+-])(\d)$/, 'e$10$2');
}

export function floatToNumeric(value: number, kind: FloatKind): string {
  if (!Number.isFinite(value)) return String(value);
  return trimScale(parseNumeric(significantDigits(value, RELIABLE_DIGITS[kind])));
}
