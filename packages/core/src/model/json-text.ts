import { isInteger, LosslessNumber, parse, stringify } from 'lossless-json';

function exactForm(_name: string, value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64');
  if (typeof value === 'number' && !Number.isFinite(value)) return String(value);
  if (Object.is(value, -0)) return new LosslessNumber('-0');
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

/** JSON with nothing rounded: a bigint keeps all its digits, bytes are base64, NaN and the infinities are strings. */
export function toJsonText(value: unknown): string {
  return stringify(value, exactForm) ?? 'null';
}

function exactNumber(digits: string): number | bigint {
  const number = Number(digits);
  return isInteger(digits) && !Number.isSafeInteger(number) ? BigInt(digits) : number;
}

/** Parses JSON; an integer that a double would round becomes a bigint. */
export function fromJsonText(text: string): unknown {
  return parse(text, null, exactNumber);
}
