import type { Change, MessageOrigin } from '@tailrace/core';
import { z } from 'zod';
import { askFor, quoted } from '../values/faults.ts';

export interface TruncateOptions {
  /** What becomes of a truncate. By default it applies, but stops the run on a topic of several partitions or shards. */
  readonly truncates?: 'apply' | 'ignore' | undefined;
}

export const truncateOptions = { truncates: z.enum(['apply', 'ignore']).optional() };

/** Other partitions may already have brought rows from after the truncate, or still hold some from before it. */
export function admitTruncate(
  change: Change,
  { isPartitioned }: MessageOrigin,
  { truncates }: TruncateOptions,
): Change[] {
  if (truncates === 'ignore') return [];
  if (truncates === 'apply' || !isPartitioned) return [change];
  return askFor(
    `it truncates ${quoted(change.table)}, but has no order among the messages of other partitions or shards`,
    "If one of them has all of the table's messages, give the format truncates: 'apply'. With 'ignore', the old rows stay.",
  );
}
