import type { Format } from './contracts/format.ts';
import { isChange } from './model/change.ts';
import { fromJsonText, toJsonText } from './model/json-text.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** One JSON value a message, with exact numbers. A change is written without its `schema`. */
export function json<T = unknown>(): Format<T> {
  return {
    encode: (record) => Buffer.from(toJsonText(isChange(record) ? { ...record, schema: undefined } : record)),
    decode: (bytes) => [fromJsonText(utf8.decode(bytes)) as T],
  };
}
