import { throwError } from 'rxjs';
import { z } from 'zod';
import type { Stream } from '../contracts/batch.ts';
import { TailraceError } from '../model/error.ts';
import { parseOptions } from '../model/options.ts';
import type { Operator } from './operator.ts';

/** The sink is written to as soon as any limit is reached, memory runs short, or someone waits in `caughtUp` or `stop`. */
export interface BatchLimits {
  /** No write gets more records than this. */
  readonly records?: number;
  /** The records' estimated size in memory. */
  readonly bytes?: number;
  /** Source transactions. */
  readonly transactions?: number;
  /** Milliseconds that the oldest record may wait. Default 1,000. */
  readonly wait?: number;
}

export interface Batched<T> {
  readonly upstream: Stream<T>;
  readonly limits: Required<BatchLimits>;
}

const limit = z.int().positive().default(Infinity);
const limitsSchema = z.strictObject({
  records: limit,
  bytes: limit,
  transactions: limit,
  wait: z.number().min(0).max(86_400_000).default(1000),
});

const batched = new WeakMap<Stream<unknown>, Batched<unknown>>();

/** Groups epochs for one sink, and stands directly before `write`. What it holds is not acknowledged to any source. */
export function batch<T>(limits: BatchLimits): Operator<T, T> {
  const checked = parseOptions('batch', limitsSchema, limits);
  return (upstream) => {
    // `write` looks the limits up and subscribes to the upstream, so only a misplaced step subscribes here.
    const marker = throwError(
      () =>
        new TailraceError('pipeline', 'it is followed by something other than write()', {
          place: 'batch()',
          remedy: 'Move it directly before write(). To work on many records at once, use mapBatch().',
        }),
    );
    batched.set(marker, { upstream, limits: checked });
    return marker;
  };
}

/** What `batch` was given, if it made this stream. */
export function batchingOf<T>(stream: Stream<T>): Batched<T> | undefined {
  return batched.get(stream) as Batched<T> | undefined;
}
