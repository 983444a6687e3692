import { TailraceError } from '@tailrace/core';
import { refuse } from '@tailrace/formats/authoring';
import type { Entry, WireFormat } from '../decode/entry.ts';
import { Counter, type Numbering, type Step } from './counter.ts';
import { type Anchor, Item } from './item.ts';
import type { Reached } from './order.ts';
import { Repeats } from './repeats.ts';
import { Assembly } from './segments.ts';

export interface LaneState {
  readonly anchor: Anchor;
  /** The last item that has left. Those up to it are read again from the anchor, and passed over. */
  readonly done: readonly [offset: number, index: number];
  readonly reached: Reached | undefined;
}

export interface LaneSettings {
  readonly format: WireFormat;
  readonly maxMessageBytes: number;
  readonly numbering: Numbering;
}

/** What a lane knows of its partition, and tells it. */
export interface LaneOwner {
  readonly number: number;
  readonly isAlone: boolean;
  /** The weight of all its lanes' items. */
  bytes: number;
  placeOf(offset: number): string;
  passCheckpoint(offset: number): void;
}

const ITEM_OVERHEAD = 400;
const NO_BYTES = Buffer.alloc(0);

const weigh = (item: Item): number => item.packed.size + ITEM_OVERHEAD;
const isMarker = ({ kind }: Entry): boolean => kind === 'checkpoint' || kind === 'heartbeat';
const isChange = (entry: Entry): boolean => !isMarker(entry) && entry.kind !== 'unknown';

/** One shard's messages in one partition, as a queue of entries without the repeats. */
export class Lane {
  readonly partition: LaneOwner;
  readonly counter: Counter;
  /** Earlier messages were dealt with by an earlier run. */
  readonly from: number;
  reached: Reached | undefined;
  readonly #settings: LaneSettings;
  readonly #assembly: Assembly;
  readonly #repeats: Repeats;
  #anchor: Anchor;
  #hasBegun: boolean;
  #done: LaneState['done'];
  #queue: Item[] = [];
  #first = 0;
  /** The queued entries that end a transaction. */
  readonly #ends: Entry[] = [];
  /** A PostgreSQL transaction, which only its COMMIT can show to be a repeat. */
  #held: Item[] | undefined;

  constructor(partition: LaneOwner, settings: LaneSettings, state: LaneState | undefined) {
    this.partition = partition;
    this.counter = new Counter(state?.anchor.counter);
    this.from = state?.anchor.offset ?? 0;
    this.reached = state?.reached;
    this.#settings = settings;
    this.#assembly = new Assembly(settings.maxMessageBytes);
    this.#repeats = new Repeats(state?.anchor.repeats);
    this.#hasBegun = state?.anchor.hasBegun ?? false;
    this.#done = state?.done ?? [-1, 0];
    this.#anchor = this.#anchorAt(this.from);
  }

  get nextEnd(): Entry | undefined {
    return this.#ends[0];
  }

  /** The furthest that the partition has shown, queued or not. */
  get furthest(): Reached | undefined {
    return (this.#first < this.#queue.length ? this.#queue.at(-1)?.entry : undefined) ?? this.reached;
  }

  /** Where to resume, once the partition has been read up to `next`. */
  state(next: number): LaneState {
    const waiting = this.#queue[this.#first]?.anchor ?? (this.#isMidway ? this.#anchor : undefined);
    return { anchor: waiting ?? this.#anchorAt(Math.max(next, this.from)), done: this.#done, reached: this.reached };
  }

  accept(offset: number, value: Buffer | null, number: bigint | undefined, fault?: unknown): void {
    if (!this.#isMidway) this.#anchor = this.#anchorAt(offset);
    const step = this.counter.step(number);
    if (step.restarts) this.#repeats.beginResend();
    else if (!step.follows) this.#repeats.endResend();
    let bytes = value ?? NO_BYTES;
    let entries: Entry[] = [];
    try {
      if (fault) throw fault;
      const whole = this.#wholeOf(value ?? refuse('it has no value'), step);
      if (!whole) return;
      bytes = whole;
      entries = this.#settings.format.entries(whole);
    } catch (error) {
      if (error instanceof TailraceError && error.kind !== 'record') throw error;
      this.#add(Item.ofFault(offset, this.#anchor, bytes, error));
    }
    let { isOld } = step;
    for (let index = 0; index < entries.length; index++) {
      const entry = entries[index] as Entry;
      if (!this.#admit(entry, offset, index, isOld) || !isOld || !isChange(entry)) continue;
      this.#rewindCounter(offset);
      isOld = false;
    }
  }

  /** The next item that is not a checkpoint or heartbeat. Those need no turn, and only move `reached`. */
  head(): Item | undefined {
    for (;;) {
      const item = this.#queue[this.#first];
      if (!item?.entry || !isMarker(item.entry)) return item;
      this.shift();
    }
  }

  shift(): void {
    const item = this.#queue[this.#first++] as Item;
    if (this.#first * 2 > this.#queue.length) {
      this.#queue = this.#queue.slice(this.#first);
      this.#first = 0;
    }
    const { entry, offset, index } = item;
    this.partition.bytes -= weigh(item);
    this.#done = [offset, index];
    if (!entry) return;
    if (entry === this.#ends[0]) this.#ends.shift();
    const { kind, sequence, position, time } = entry;
    // A heartbeat's coordinates need not be those of the task.
    const file = kind === 'heartbeat' || entry.isPostgres ? '' : entry.file;
    const afterCheckpoint = this.reached?.earlier === undefined ? 0 : this.reached.sequence;
    const earlier = kind === 'checkpoint' ? afterCheckpoint : undefined;
    this.reached = { sequence, file, position, time, earlier };
    if (kind === 'checkpoint' && index === 0) this.partition.passCheckpoint(offset);
  }

  get #isMidway(): boolean {
    return this.#assembly.isOpen || this.#held !== undefined;
  }

  #anchorAt(offset: number): Anchor {
    return { offset, counter: this.counter.state, repeats: this.#repeats.state, hasBegun: this.#hasBegun };
  }

  #wholeOf(value: Buffer, { isOld, follows }: Step): Buffer | undefined {
    const segment = this.#settings.format.segment(value);
    const { index, total } = segment;
    if (index === 0) this.#hasBegun = true;
    else if (!this.#hasBegun || (isOld && !follows)) return undefined;
    if (this.#assembly.lacksStartOf(segment)) {
      return isOld ? undefined : refuse(`it is part ${index + 1} of ${total}, and the part before it is missing`);
    }
    if (total === 1 && !isOld) this.#assembly.abandon();
    return this.#assembly.add(segment);
  }

  /** Returns false for a repeat. */
  #admit(entry: Entry, offset: number, index: number, isOld: boolean): boolean {
    if (entry.kind === 'checkpoint') this.counter.passCheckpoint();
    if (entry.rows && !this.partition.isAlone && entry.sequence === 0 && (entry.file === '' || entry.position === 0)) {
      throw new TailraceError(
        'config',
        `the rows at ${this.partition.placeOf(offset)} have no sequence or log position to merge partitions by`,
        {
          remedy: 'Use a task with one partition.',
        },
      );
    }
    const seenRows = isChange(entry) ? this.#repeats.admit(entry, isOld) : 0;
    if (seenRows === undefined) return false;
    if (entry.isPostgres && entry.kind === 'ddl' && !this.#held && !this.#repeats.admitStatement(entry)) return false;
    const item = Item.ofEntry(offset, index, this.#anchor, entry, seenRows);
    if (entry.isPostgres && entry.kind === 'begin' && this.partition.isAlone) {
      this.#release(false);
      this.#held = [];
    }
    this.#add(item);
    if (entry.kind === 'commit' && this.#held) this.#release(this.#repeats.admitCommit(entry));
    else if (entry.kind === 'rollback') this.#release(true);
    return true;
  }

  #rewindCounter(offset: number): void {
    if (this.counter.state.hasHole && this.#settings.numbering === 'shard') {
      throw new TailraceError(
        'position',
        `changes may be lost before ${this.partition.placeOf(offset)}: a unit that the service sent again has a gap`,
        {
          remedy: 'Copy the tables anew, and reset the pipeline with a start after the gap.',
        },
      );
    }
    this.counter.rewind();
  }

  #add(item: Item): void {
    this.partition.bytes += weigh(item);
    if (this.#held) this.#held.push(item);
    else this.#enqueue(item, true);
  }

  #release(isNew: boolean): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const item of held) this.#enqueue(item, isNew || !item.entry || isMarker(item.entry));
  }

  #enqueue(item: Item, isWanted: boolean): void {
    const offset = this.#done[0];
    if (isWanted && (item.offset > offset || (item.offset === offset && item.index > this.#done[1]))) {
      this.#queue.push(item);
      if (item.entry?.kind === 'commit') this.#ends.push(item.entry);
    } else this.partition.bytes -= weigh(item);
  }
}
