import { isInteger, parse } from 'lossless-json';

/** JSON with nothing rounded: a bigint keeps all its digits, bytes are base64, NaN and the infinities are strings. */
export function toJsonText(value: unknown): string {
  return print(value) ?? 'null';
}

// This runs for every message that a sink sends, and a library's replacer hook made it several times slower.
function print(value: unknown): string | undefined {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'number')
    return Object.is(value, -0) ? '-0' : Number.isFinite(value) ? `${value}` : `"${value}"`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (value instanceof Uint8Array)
    return `"${Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64')}"`;
  if (Array.isArray(value) || value instanceof Set) return `[${Array.from(value, toJsonText).join()}]`;
  if (value instanceof Map) return print(Object.fromEntries(value));
  if ('toJSON' in value && typeof value.toJSON === 'function') return print(value.toJSON());

  let members = '';
  for (const name of Object.keys(value)) {
    const text = print((value as Record<string, unknown>)[name]);
    if (text !== undefined) members += `${members && ','}${JSON.stringify(name)}:${text}`;
  }
  return `{${members}}`;
}

function exactNumber(digits: string): number | bigint {
  const number = Number(digits);
  return isInteger(digits) && !Number.isSafeInteger(number) ? BigInt(digits) : number;
}

const MAY_HOLD_LONG_INTEGER = /(^|[\s,:[])-?\d{16}/;

/** Parses JSON; an integer that a double would round becomes a bigint. */
export function fromJsonText(text: string): unknown {
  if (!MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text);
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue });
}
