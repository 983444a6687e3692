import { isChange } from '../model/change.ts';

const SAMPLES = 8;
const DEEPEST = 6;

/** Roughly what objects and properties add in memory to a record's size as received. */
export const RECORD_OVERHEAD = 500;

/** Estimates the memory that records take, from a few of them. */
export function weigh(records: readonly unknown[]): number {
  return weighItems(records, 0);
}

function weighItems(items: readonly unknown[], depth: number): number {
  const samples = Math.min(items.length, SAMPLES);
  let total = 0;
  for (let sample = 0; sample < samples; sample++) {
    total += 8 + weighValue(items[Math.floor((sample * items.length) / samples)], depth);
  }
  return samples === 0 ? 0 : Math.ceil((total * items.length) / samples);
}

function weighValue(value: unknown, depth: number): number {
  // Decoded text is mostly a slice of a longer string, which has a larger header than a flat one.
  if (typeof value === 'string') return 40 + value.length;
  if (typeof value !== 'object' || value === null || depth > DEEPEST) return 8;
  if (ArrayBuffer.isView(value)) return 96 + value.byteLength;
  if (Array.isArray(value)) return 32 + weighItems(value, depth + 1);
  if (value instanceof Map || value instanceof Set) return 64 + weighItems([...value], depth + 1);
  // A table's changes share their schema.
  const shared = depth === 0 && isChange(value) ? value.schema : undefined;
  let total = 24;
  for (const item of Object.values(value)) total += 8 + (item === shared ? 0 : weighValue(item, depth + 1));
  return total;
}
