import { toJsonText } from './json-text.ts';

/** A key's values as one string to partition by, the same in every process: `7` for one column, `["eu",7]` for several. */
export function keyText(key: object): string {
  const values = Object.values(key);
  const only: unknown = values[0];
  if (values.length !== 1) return toJsonText(values);
  return typeof only === 'object' ? toJsonText(only) : String(only);
}
