import { createHash } from 'node:crypto';
import type { KeyRange, KeyValueReader, Writes } from '../contracts/store.ts';

const LONGEST_PLAIN_KEY = 400;

/** Any text as a key of bounded length. Long texts are replaced by their digest, so they lose their order. */
export function textKey(text: string): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= LONGEST_PLAIN_KEY) return bytes.toString('latin1');
  // No UTF-8 text starts with this byte, so a digest never equals a plain key.
  return `\xfe${createHash('sha256').update(bytes).digest('binary')}`;
}

/** A whole number as a key that sorts like the number. */
export function numberKey(value: number): string {
  return value.toString(16).padStart(14, '0');
}

export const NUMBER_KEY_LENGTH = 14;

/** Every key that starts with a prefix, which must end in an ASCII character. */
export function prefixRange(prefix: string): KeyRange {
  return { from: prefix, to: prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1) };
}

/** The first entries of a range, read at once so that the caller may then write. */
export function firstEntries(
  reader: KeyValueReader,
  range: KeyRange,
  limit: number,
): (readonly [string, Uint8Array])[] {
  const entries: (readonly [string, Uint8Array])[] = [];
  for (const entry of reader.range(range)) {
    if (entries.push(entry) >= limit) break;
  }
  return entries;
}

/** Deletes a range in commits of bounded size. */
export async function deleteRange(
  reader: KeyValueReader,
  range: KeyRange,
  commit: (writes: Writes) => Promise<void>,
): Promise<void> {
  for (;;) {
    const deletes = new Map<string, undefined>();
    for (const [key] of reader.range(range)) {
      if (deletes.set(key, undefined).size >= 20_000) break;
    }
    if (deletes.size === 0) return;
    await commit(deletes);
  }
}

/** The keys under a prefix, with the prefix taken off. */
export function within(reader: KeyValueReader, prefix: string): KeyValueReader {
  return {
    get: (key) => reader.get(prefix + key),
    *range({ from, to, reverse = false }) {
      for (const [key, value] of reader.range({ from: prefix + from, to: prefix + to, reverse })) {
        yield [key.slice(prefix.length), value];
      }
    },
  };
}
