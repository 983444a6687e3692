import { type Change, type Chunk, type Logger, TailraceError } from '@tailrace/core';
import { quoted } from '@tailrace/formats/authoring';
import type { RawMessage } from '@tailrace/kafka';
import { type ChangeSettings, ChangeWriter, Draft, type Turn } from './changes.ts';
import type { Lane } from './lane.ts';
import { Partition, type PartitionSettings, shardOf } from './partition.ts';
import { type FeedState, positionsOf } from './position.ts';
import { Shard, type ShardState } from './shard.ts';
import { Statements } from './statements.ts';

export interface FeedSettings extends PartitionSettings, ChangeSettings {
  readonly maxBufferBytes: number;
}

const CHUNK_BYTES = 512 * 1024;
const CHUNK_RECORDS = 4096;
/** A partition with less than this waiting is always read on. */
const READ_AHEAD_BYTES = 2 ** 20;
const MAX_SHARDS = 1024;

const isOpen = ({ transaction }: Shard): boolean => transaction !== undefined;
const wouldStall = (shard: Shard): boolean => !shard.canFinish() && shard.ready() !== undefined;

/** A subscription's topic as one stream of changes, in the source's order. It does no I/O. */
export class Feed {
  readonly #settings: FeedSettings;
  readonly #topicId: string;
  readonly #partitions: readonly Partition[];
  readonly #shards: Shard[] = [];
  readonly #statements: Statements;
  readonly #writer: ChangeWriter;
  /** Shards take turns to go first. */
  #lastShard = 0;
  /** The first chunk fixes where reading starts. */
  #hasMoved = true;

  constructor(settings: FeedSettings, state: FeedState, logger: Logger) {
    const isAlone = state.partitions.length === 1;
    this.#settings = settings;
    this.#topicId = state.topicId;
    this.#partitions = state.partitions.map((partition, number) => new Partition(number, isAlone, settings, partition));
    this.#statements = new Statements(this.#shards, state.rounds);
    this.#writer = new ChangeWriter(settings, logger);
    for (const [name, shard] of state.shards ?? []) this.#addShard(name, shard);
  }

  /** Takes in what a partition holds up to the offset `next`. Throws if messages are missing. */
  accept(number: number, messages: Iterable<RawMessage>, next: bigint): void {
    const partition = this.#partitions[number] as Partition;
    for (const message of messages) {
      const shard = shardOf(message);
      if (!partition.lanes.has(shard)) this.#addShard(shard);
      partition.accept(message, shard);
    }
    partition.next = Number(next);
    this.#hasMoved = true;
  }

  /** The next chunk, or undefined if more messages are needed. */
  take(): Chunk<Change> | undefined {
    const draft = new Draft();
    // The runtime holds a partial chunk until one ends at a boundary, so the first boundary after it ends the next.
    const wasPartial = this.#shards.some(isOpen);
    for (let turn = this.#nextTurn(); turn; turn = this.#nextTurn()) {
      this.#writer.write(turn, draft);
      this.#hasMoved = true;
      const isFull = draft.bytes >= CHUNK_BYTES || draft.records.length + draft.undecodable.length >= CHUNK_RECORDS;
      if (isFull) return this.#chunkOf(draft);
      if (this.#shards.some(isOpen)) continue;
      // Whole transactions do not wait in a chunk for the end of an unfinished one.
      if (wasPartial || (draft.transactions > 0 && this.#shards.some(wouldStall))) return this.#chunkOf(draft);
    }
    return this.#hasMoved ? this.#chunkOf(draft) : undefined;
  }

  /** The partitions to read more of, once `take` has nothing. The others have run ahead. */
  wanted(): number[] {
    const isLight = ({ bytes }: { bytes: number }): boolean => bytes < READ_AHEAD_BYTES;
    if (!this.#isCrowded) {
      const lacks = ({ lanes }: Partition): boolean => [...lanes.values()].some((lane) => !lane.head());
      return this.#partitions.filter((each) => isLight(each) || lacks(each)).map(({ number }) => number);
    }
    const blocking = this.#shards.flatMap((shard) => shard.blockers()).map(({ partition }) => partition);
    const wanted = [...new Set(blocking.filter(isLight).map(({ number }) => number))];
    if (wanted.length > 0) return wanted;
    const { maxBufferBytes } = this.#settings;
    throw new TailraceError(
      'config',
      `more than ${maxBufferBytes} bytes of changes wait for ${this.awaited() ?? 'a COMMIT'}`,
      {
        remedy: 'Raise maxBufferBytes.',
      },
    );
  }

  /** What holds changes back now, if anything, for a message. */
  awaited(): string | undefined {
    for (const shard of this.#shards) {
      const ofShard = shard.name === '' ? '' : ` of shard ${quoted(shard.name)}`;
      const numbers = shard.blockers().map(({ partition }) => partition.number);
      if (numbers.length > 0) return `a later message or checkpoint${ofShard} in partition ${numbers.join(', ')}`;
      if (isOpen(shard)) return `a COMMIT${ofShard}`;
      const entry = shard.ready()?.head()?.entry;
      const other = entry?.kind === 'ddl' ? this.#statements.awaited(shard, entry) : undefined;
      if (other) return `shard ${quoted(other.name)} to send a statement too, or any later change`;
    }
    return undefined;
  }

  get #isCrowded(): boolean {
    return this.#partitions.reduce((sum, { bytes }) => sum + bytes, 0) > this.#settings.maxBufferBytes;
  }

  #addShard(name: string, state?: ShardState): void {
    if (this.#shards.length >= MAX_SHARDS) {
      throw new TailraceError('config', `topic "${this.#settings.topic}" names more than ${MAX_SHARDS} shards`, {
        remedy: "Check that the topic is a subscription's.",
      });
    }
    const lanes = this.#partitions.map((partition) => partition.laneOf(name));
    this.#shards.push(new Shard(name, lanes, state));
  }

  #nextTurn(): Turn | undefined {
    const shards = this.#shards;
    // Interleaved transactions might never all end together, so the others wait while there is room.
    const mustBeOpen = shards.length > 1 && shards.some(isOpen) && !this.#isCrowded;
    for (let step = 1; step <= shards.length; step++) {
      const index = (this.#lastShard + step) % shards.length;
      const shard = shards[index] as Shard;
      const lane = mustBeOpen && !isOpen(shard) ? undefined : shard.ready();
      const turn = lane && this.#turnOf(shard, lane);
      if (!turn) continue;
      this.#lastShard = index;
      return turn;
    }
    return undefined;
  }

  #turnOf(shard: Shard, lane: Lane): Turn | undefined {
    const { partition } = lane;
    const entry = lane.head()?.entry;
    if (entry?.kind !== 'ddl') return { item: shard.take(lane), shard, partition, isLate: false };
    if (this.#statements.awaited(shard, entry)) return undefined;
    return { item: shard.take(lane), shard, partition, isLate: !this.#statements.settle(shard, entry) };
  }

  #chunkOf({ records, undecodable, bytes, transactions }: Draft): Chunk<Change> {
    // Checkpoints that follow the last change belong to this position.
    for (const shard of this.#shards) for (const lane of shard.lanes) lane.head();
    this.#hasMoved = false;
    const positions = positionsOf({
      topic: this.#settings.topic,
      topicId: this.#topicId,
      partitions: this.#partitions.map((partition) => partition.state()),
      shards: this.#shards.map(({ name, state }) => [name, state]),
      rounds: this.#statements.rounds,
    });
    return { records, undecodable, bytes, transactions, positions, partial: this.#shards.some(isOpen) };
  }
}
