import { hash } from 'node:crypto';
import { ordinal } from '@tailrace/formats/authoring';
import type { Count, Entry, Place } from '../decode/entry.ts';
import type { Item } from './item.ts';
import type { Lane } from './lane.ts';
import { hasPassed, logOrder, sourceOrder } from './order.ts';

export interface ShardState {
  /** The id of the transaction that has begun and not ended, which may be empty. */
  readonly transaction?: string | undefined;
  /** The greatest sequence so far, and how many changes have come since it rose. */
  readonly sequence: Count;
  readonly changes: number;
  /** The last statement, until a row follows it. */
  readonly statement?: (Place & { readonly digest: string; readonly partition: number }) | undefined;
}

export const digestOf = ({ database, statement }: Entry): string =>
  hash('sha1', JSON.stringify([database, statement]), 'base64url');

const SEQUENCE_DIGITS = 20;

/** One source database, whose lanes are merged back into the order of its log. */
export class Shard {
  readonly name: string;
  readonly lanes: readonly Lane[];
  transaction: string | undefined;
  #sequence: Count;
  #padded: string | undefined;
  #changes: number;
  #statement: ShardState['statement'];

  constructor(name: string, lanes: readonly Lane[], state: ShardState = { sequence: 0, changes: 0 }) {
    this.name = name;
    this.lanes = lanes;
    this.transaction = state.transaction;
    this.#sequence = state.sequence;
    this.#changes = state.changes;
    this.#statement = state.statement;
  }

  get state(): ShardState {
    return {
      transaction: this.transaction,
      sequence: this.#sequence,
      changes: this.#changes,
      statement: this.#statement,
    };
  }

  /** The lane whose head is next, if no partition can still bring something earlier. */
  ready(): Lane | undefined {
    for (;;) {
      const lane = this.#earliest();
      const entry = lane?.head()?.entry;
      if (!lane || !entry) return lane;
      for (const other of this.lanes) if (other !== lane && blocks(other, entry)) return undefined;
      if (entry.kind !== 'ddl' || !this.#isCopy(entry, lane)) return lane;
      lane.shift();
    }
  }

  /** Whether the next transaction has come in full. */
  canFinish(): boolean {
    for (const { nextEnd } of this.lanes) {
      if (!nextEnd) continue;
      if (this.lanes.length === 1 || this.lanes.every(({ furthest }) => hasPassed(furthest, nextEnd))) return true;
    }
    return false;
  }

  /** The lanes that must show more before this shard can go on. */
  blockers(): Lane[] {
    const entry = this.#earliest()?.head()?.entry;
    return entry ? this.lanes.filter((lane) => blocks(lane, entry)) : [];
  }

  take(lane: Lane): Item {
    const item = lane.head() as Item;
    const { entry } = item;
    lane.shift();
    if (entry?.rows) this.#statement = undefined;
    else if (entry?.kind === 'ddl') {
      const { sequence, file, position, time } = entry;
      this.#statement = { sequence, file, position, time, digest: digestOf(entry), partition: lane.partition.number };
    }
    return item;
  }

  /** It rises even where the service's sequence does not. */
  nextVersion({ sequence }: Entry): string {
    if (sequence > this.#sequence) {
      this.#sequence = sequence;
      this.#padded = undefined;
      this.#changes = 0;
    }
    this.#padded ??= String(this.#sequence).padStart(SEQUENCE_DIGITS, '0');
    return this.#padded + ordinal(this.#changes++);
  }

  #earliest(): Lane | undefined {
    let first: Lane | undefined;
    let earliest: Entry | undefined;
    for (const lane of this.lanes) {
      const head = lane.head();
      if (!head) continue;
      if (!head.entry) return lane;
      if (earliest && sourceOrder(head.entry, earliest) >= 0) continue;
      first = lane;
      earliest = head.entry;
    }
    return first;
  }

  /** Whether another partition has already brought this statement. */
  #isCopy(entry: Entry, { partition }: Lane): boolean {
    const last = this.#statement;
    return last?.digest === digestOf(entry) && last.partition !== partition.number && !logOrder(last, entry);
  }
}

const blocks = (lane: Lane, entry: Entry): boolean => !lane.head() && !hasPassed(lane.reached, entry);
