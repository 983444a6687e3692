import { type Positions, TailraceError } from '@tailrace/core';
import { quoted } from '@tailrace/formats/authoring';
import type { GroupOffset, PartitionPosition } from '@tailrace/kafka';
import { type Place, type Target, targetAt } from './place.ts';

export const FORMAT = 1;

export type Transaction = { readonly id: string; readonly hasChanges: boolean };

/** What the pipeline stores beside the offset. */
export type State = {
  readonly format: number;
  readonly place: Place;
  /** Set until the reader has found where to go on. `place` and the offset mean nothing meanwhile. */
  readonly target: Target | null;
  readonly transaction: Transaction | null;
  /** The offset to resume from, where messages after it were read but held back. */
  readonly heldFrom: string | null;
  /** The group's checkpoint is the pipeline's only position, from which other processes go on. */
  readonly isKeptByGroup: boolean;
};

// The service reads the seconds, and allows anything after the bar.
const METADATA = /^(\d{1,10})(?:\|(.*))?$/s;
const OWN_PART = new RegExp(String.raw`^tailrace${FORMAT}:(\d{1,15}):(\w+)$`);
const FORGOTTEN = 'tailrace:none';

/** A checkpoint only ever stands between transactions. */
function checkpointAt({ place, target, transaction }: State): string | undefined {
  if (target || transaction?.hasChanges || place.second === 0) return undefined;
  const { second, count, digest } = targetAt(place);
  return `${second}|tailrace${FORMAT}:${count}:${digest}`;
}

/** The vendor's SDK reads only bare seconds, so the place within one is added only where nothing else keeps it. */
export function commitAt({ offset, state }: PartitionPosition<State>): GroupOffset | undefined {
  const exact = checkpointAt(state);
  if (exact === undefined) return undefined;
  const { place, heldFrom, isKeptByGroup } = state;
  return { offset: BigInt(heldFrom ?? offset), metadata: isKeptByGroup && place.count > 0 ? exact : `${place.second}` };
}

/**
 * A source's positions, as `status()` gives them, in the form that `start` takes. It holds on any instance that tracks
 * the same objects. Undefined before the first record, and inside a transaction.
 */
export function alibabaDtsCheckpoint(positions: Positions = {}): string | undefined {
  // A pipeline that has moved to another instance still has the position of the earlier one.
  const states = Object.values(positions).flatMap((position): State[] => Object(position).state ?? []);
  const [latest] = states.sort(({ place: a }, { place: b }) => b.second - a.second || b.count - a.count);
  return latest?.format === FORMAT ? checkpointAt(latest) : undefined;
}

/** Another client's checkpoint stands for the start of its second, as it does in the vendor's SDK. */
export function targetOf(checkpoint: string): Target | undefined {
  const [, second, rest = ''] = METADATA.exec(checkpoint) ?? [];
  const [, count = 0, digest] = OWN_PART.exec(rest) ?? [];
  return second === undefined ? undefined : { second: Number(second), count: Number(count), digest };
}

/** The service cannot remove a checkpoint, so it is marked as none, at an offset that any later one passes. */
export function forgotten({ metadata }: GroupOffset): GroupOffset | undefined {
  const second = METADATA.exec(metadata?.trim() ?? '')?.[1];
  return second === undefined ? undefined : { offset: 0n, metadata: `${second}|${FORGOTTEN}` };
}

export function targetIn(committed: GroupOffset | undefined): Target | undefined {
  const metadata = committed?.metadata?.trim();
  if (!metadata || metadata.endsWith(`|${FORGOTTEN}`)) return undefined;
  const target = targetOf(metadata);
  if (target) return target;
  throw new TailraceError('position', `the consumer group's checkpoint ${quoted(metadata)} is not a time in seconds`, {
    remedy: "Use another consumer group, or mode: 'assign' with a start.",
  });
}
