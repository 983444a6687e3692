import { setTimeout as sleep } from 'node:timers/promises';
import { TailraceError } from '@tailrace/core';
import { ARRIVAL_MARGIN_MS, DATE_RESOLUTION } from './clock.ts';
import type { SourceSettings } from './options.ts';
import { FORMAT, type Origin } from './positions.ts';
import type { Retention } from './retention.ts';
import type { StreamView } from './stream-view.ts';

/** A time just taken from this machine's clock can lie ahead of the stream's clock. */
const MAX_WAIT_MS = 10_000;

/** Fixes where a first run starts. `latest` becomes a time, so that a restart finds the same place. */
export async function pinOrigin(
  start: SourceSettings['start'],
  { clock, summary, name }: StreamView,
  retention: Retention,
  signal: AbortSignal,
): Promise<Origin> {
  const { arn, createdAt, retentionHours } = summary;
  const stream = { format: FORMAT, arn, createdAt, retentionHours } as const;
  if (start === 'earliest') return { ...stream, time: clock.now() - ARRIVAL_MARGIN_MS, earliest: true };

  const time = start === 'latest' ? clock.passed() + DATE_RESOLUTION : start.time;
  const subject = `start (${new Date(time).toISOString()})`;
  if (!retention.keeps(time)) {
    throw new TailraceError(
      'position',
      `${subject} lies beyond the ${retentionHours} hours that stream "${name}" keeps`,
      {
        remedy: "Give a later time, or 'earliest' for all that is left.",
      },
    );
  }
  if (time - clock.passed() > MAX_WAIT_MS) {
    throw new TailraceError('config', `${subject} lies in the future, by the clock of stream "${name}"`, {
      remedy: "Give an earlier time, or 'latest'.",
    });
  }
  // Kinesis refuses a time that has not come, and whatever is written once the source is open must come after it.
  while (clock.passed() < time) await sleep(time - clock.passed(), undefined, { signal });
  return { ...stream, time, earliest: false };
}
