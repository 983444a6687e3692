import { asDelete, type Change, isWhole, type Row, type TableSchema, type Update } from '@tailrace/core';
import type { BackfillJob, KeyLiterals, SliceSource } from './slice.ts';

/** Past this many keys to read again, starting the table over is cheaper than carrying them in every checkpoint. */
const MAX_MISSING = 1000;

export const idOf = (key: KeyLiterals): string => JSON.stringify(key);

const isPartial = (change: Change): change is Update => change.op === 'update' && !isWhole(change.after, change.schema);

export function withMissing(job: BackfillJob, keys: readonly KeyLiterals[]): BackfillJob {
  const missing = [...new Map(keys.map((key) => [idOf(key), key])).values()];
  if (missing.length <= MAX_MISSING) return { ...job, missing };
  return { ...job, generation: `${job.generation}.again`, cursor: 'start', missing: [] };
}

/**
 * Follows logged changes past an unfinished backfill. An update that lacks columns cannot create a row, so one whose
 * row the backfill has yet to emit is left out: that row will come with the update applied.
 */
export async function passCursor(
  source: SliceSource,
  job: BackfillJob,
  changes: readonly Change[],
): Promise<{ job: BackfillJob; changes: readonly Change[] }> {
  const { table, cursor } = job;
  const partials = changes.filter((change) => change.table === table).filter(isPartial);
  if (partials.length === 0 && job.missing.length === 0) return { job, changes };

  const literals = (key: Partial<Row> | null, schema: TableSchema): KeyLiterals => source.literalsOf(key ?? {}, schema);
  const keys = partials.flatMap(({ key, oldKey, schema }) =>
    (oldKey ? [oldKey, key] : [key]).map((k) => literals(k, schema)),
  );
  const answers = typeof cursor === 'string' || keys.length === 0 ? [] : await source.atOrBefore(table, keys, cursor);
  const passed = new Set(keys.filter((_, i) => cursor === 'end' || answers[i]).map(idOf));
  const missing = new Map(job.missing.map((key) => [idOf(key), key]));

  const kept = changes.flatMap((change): Change[] => {
    if (change.table !== table || change.key === null) return [change];
    const key = literals(change.key, change.schema);
    const to = idOf(key);
    const from = change.op === 'update' && change.oldKey ? idOf(literals(change.oldKey, change.schema)) : to;
    const wasMissing = missing.delete(from);
    missing.delete(to);
    if (!isPartial(change) || (passed.has(from) && !wasMissing)) return [change];

    if (passed.has(to)) missing.set(to, key);
    // The older outputs have the row, and get nothing from a replay.
    if (job.replay) return [change];
    // The log may have brought the row to its old key.
    return from === to ? [] : [asDelete(change)];
  });
  return { job: withMissing(job, [...missing.values()]), changes: kept };
}
