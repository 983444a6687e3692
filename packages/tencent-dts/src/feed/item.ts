import type { Entry, Packed } from '../decode/entry.ts';
import type { CounterState } from './counter.ts';
import type { RepeatsState } from './repeats.ts';

/** An offset at which no split message or held transaction is under way, with all that was known there. */
export interface Anchor {
  readonly offset: number;
  readonly counter: CounterState;
  readonly repeats: RepeatsState;
  /** A message has been seen from its start. Reading may begin in the middle of one. */
  readonly hasBegun: boolean;
}

/**
 * An entry that waits for its turn, or a message that could not be decoded. It is a class because V8 would put a
 * literal's objects in its old space, where they keep their entries alive long after their turn.
 */
export class Item {
  readonly offset: number;
  readonly index: number;
  readonly anchor: Anchor;
  readonly packed: Packed;
  entry: Entry | undefined;
  /** How many of the entry's rows have been delivered before. */
  seenRows = 0;
  error: unknown;

  private constructor(offset: number, index: number, anchor: Anchor, packed: Packed) {
    this.offset = offset;
    this.index = index;
    this.anchor = anchor;
    this.packed = packed;
  }

  static ofEntry(offset: number, index: number, anchor: Anchor, entry: Entry, seenRows: number): Item {
    const item = new Item(offset, index, anchor, entry);
    item.entry = entry;
    item.seenRows = seenRows;
    return item;
  }

  static ofFault(offset: number, anchor: Anchor, bytes: Buffer, error: unknown): Item {
    const item = new Item(offset, 0, anchor, { size: bytes.length, bytes });
    item.error = error;
    return item;
  }
}
