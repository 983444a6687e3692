import { createHash } from 'node:crypto';
import type { DtsRecord } from '../decoder/record.ts';

/**
 * A place in the feed that is the same on every cluster, which an offset is not. A look-up by time finds where a second
 * begins, and the count says how far into it the place is.
 */
export type Place = {
  /** The greatest `sourceTimestamp` so far, since a source's times can step back. 0 before the first record. */
  readonly second: number;
  /** The records with data since that second began. Heartbeats and fillers may differ between clusters. */
  readonly count: number;
  /** The last of those records' `sourcePosition`, and how many in a row had it, as the rows of one statement do. */
  readonly position: string;
  readonly run: number;
};

/** A place to find again by time. */
export type Target = {
  readonly second: number;
  readonly count: number;
  /** Tells whether the record that the count leads to is the one that was delivered last. */
  readonly digest?: string | undefined;
  /** Records before this offset are passed over too. */
  readonly offset?: string | undefined;
};

export const BEGINNING: Place = { second: 0, count: 0, position: '', run: 0 };

const SECOND_DIGITS = 10;
const COUNT_DIGITS = 10;
const DIGEST_LENGTH = 12;

export function placeAfter(place: Place, { sourceTimestamp, sourcePosition }: DtsRecord, isData: boolean): Place {
  const last = sourceTimestamp > place.second ? { ...BEGINNING, second: sourceTimestamp } : place;
  if (!isData) return last;
  const run = sourcePosition === last.position ? last.run + 1 : 1;
  return { second: last.second, count: last.count + 1, position: sourcePosition, run };
}

export const idAt = ({ second, count }: Place): string => `${second}:${count}`;

export const versionAt = ({ second, count }: Place): string =>
  `${`${second}`.padStart(SECOND_DIGITS, '0')}:${`${count}`.padStart(COUNT_DIGITS, '0')}`;

export function targetAt({ second, count, position, run }: Place): Target {
  const digest = createHash('sha256').update(`${run}@${position}`).digest('hex').slice(0, DIGEST_LENGTH);
  return { second, count, digest };
}
