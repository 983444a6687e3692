import { TailraceError } from '@tailrace/core';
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
};

// The service reads the seconds, and allows anything after the bar.
const METADATA = /^(\d{1,10})(?:\|(.*))?$/s;
const OWN_PART = new RegExp(String.raw`^tailrace${FORMAT}:(\d{1,15}):(\w+)$`);
const FORGOTTEN = 'tailrace:none';

/** The group's checkpoint only ever stands between transactions. */
export function commitAt({ offset, state }: PartitionPosition<State>): GroupOffset | undefined {
  const { place, target, transaction, heldFrom } = state;
  if (target || transaction?.hasChanges || place.second === 0) return undefined;
  const { second, count, digest } = targetAt(place);
  return { offset: BigInt(heldFrom ?? offset), metadata: `${second}|tailrace${FORMAT}:${count}:${digest}` };
}

/** The service cannot remove a checkpoint, so it is marked as none. */
export function forgotten({ offset, metadata }: GroupOffset): GroupOffset | undefined {
  const second = METADATA.exec(metadata?.trim() ?? '')?.[1];
  return second === undefined ? undefined : { offset, metadata: `${second}|${FORGOTTEN}` };
}

/** Another client's checkpoint stands for the start of its second, as it does in the vendor's SDK. */
export function targetIn(committed: GroupOffset | undefined): Target | undefined {
  const metadata = committed?.metadata?.trim();
  if (!metadata) return undefined;
  const [, second, rest = ''] = METADATA.exec(metadata) ?? [];
  if (second === undefined) {
    throw new TailraceError(
      'position',
      `the consumer group's checkpoint ${quoted(metadata)} is not a time in seconds`,
      {
        remedy: "Use another consumer group, or mode: 'assign' with a start.",
      },
    );
  }
  if (rest === FORGOTTEN) return undefined;
  const [, count = 0, digest] = OWN_PART.exec(rest) ?? [];
  return { second: Number(second), count: Number(count), digest };
}
