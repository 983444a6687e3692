import { toJsonText } from '@tailrace/core';
import { quoteLiteral } from '../connection/names.ts';

/** Gives the SQL for a value that is not NULL. Throws if the column would not keep all of it. */
export type Encoder = (value: unknown) => string;

export function refuse(loss: string): never {
  throw new RangeError(loss);
}

export function textOf(value: unknown): string {
  switch (typeof value) {
    case 'string':
      return value;
    case 'number':
    case 'bigint':
    case 'boolean':
      return String(value);
    case 'object':
      if (value instanceof Uint8Array) return refuse('it is bytes');
      return value instanceof Date ? value.toISOString() : toJsonText(value);
    default:
      return refuse(`a ${typeof value} is not data`);
  }
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: NUL is among what it looks for
const SPECIAL = /[\x00'\\\ud800-\udfff]/;

export function asLiteral(text: string): string {
  if (!SPECIAL.test(text)) return `'${text}'`;
  return /\p{Surrogate}/u.test(text) ? refuse('it holds half of a Unicode surrogate pair') : quoteLiteral(text);
}
