import { TailraceError } from '@tailrace/core';
import type { JournalReader, Piece } from './reader.ts';

export interface JournalEntry<T> {
  readonly sequence: number;
  /** When the journal took it, in milliseconds since 1970. */
  readonly time: number;
  readonly record: T;
}

export interface RecordsMessage<T> {
  readonly type: 'records';
  readonly entries: readonly JournalEntry<T>[];
  /** They end inside a transaction, which the next message continues. */
  readonly partial: boolean;
  /** A writer's backfill was under way for some of them. */
  readonly backfilling: boolean;
}

/** Ends a batch: the records up to `sequence` are whole transactions, and may be committed. */
export interface CheckpointMessage {
  readonly type: 'checkpoint';
  readonly sequence: number;
  /** How many transactions the batch had. */
  readonly transactions: number;
}

export type JournalMessage<T> = RecordsMessage<T> | CheckpointMessage;

export interface Subscriber<T> extends AsyncIterable<JournalMessage<T>> {
  /** The sequence number of the last checkpoint notice, or the one that reading started after. */
  readonly checkpoint: number;
  readonly committed: number;
  /** The next message, once there is one. Null after `close()`, `cancel()` or the signal. */
  receive(): Promise<JournalMessage<T> | null>;
  /** Durably gives up the records through `sequence`, which lies from `committed` to `checkpoint`. */
  commit(sequence: number): Promise<void>;
  /** Ends the subscription, frees its space, and closes. */
  cancel(): Promise<void>;
  /** Lets another reader in. The subscription stays, and keeps what has not been committed. */
  close(): Promise<void>;
}

export interface BatchRule {
  readonly transactions?: number | undefined;
  readonly wait: number;
}

/** A batch with more stored bytes than this arrives in several messages. */
const MESSAGE_SIZE = 2 ** 20;

export class ManualSubscriber<T> implements Subscriber<T> {
  readonly #reader: JournalReader;
  readonly #rule: BatchRule;
  readonly #onClose: () => void;
  #checkpoint: number;
  /** The highest number passed to `commit`, which may still be on its way to disk. */
  #requested: number;
  #batch: { transactions: number; bytes: number; readonly since: number; last: Piece } | undefined;
  #isComplete = false;
  #receiving: Promise<JournalMessage<T> | null> = Promise.resolve(null);

  constructor(reader: JournalReader, rule: BatchRule, onClose: () => void) {
    this.#reader = reader;
    this.#rule = rule;
    this.#onClose = onClose;
    this.#checkpoint = reader.committed;
    this.#requested = reader.committed;
  }

  get checkpoint(): number {
    return this.#checkpoint;
  }

  get committed(): number {
    return this.#reader.committed;
  }

  receive(): Promise<JournalMessage<T> | null> {
    // A failure stays, since the records gathered before it were never handed over.
    this.#receiving = this.#receiving.then(() => this.#next());
    return this.#receiving;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<JournalMessage<T>> {
    for (let message = await this.receive(); message; message = await this.receive()) yield message;
  }

  async commit(sequence: number): Promise<void> {
    if (!Number.isSafeInteger(sequence)) {
      throw new TailraceError('config', 'expected a whole number', {
        place: 'commit()',
        remedy: 'Pass the sequence of a checkpoint notice or of an entry.',
      });
    }
    if (sequence > this.#checkpoint) {
      throw new TailraceError('position', `${sequence} is past the last checkpoint, ${this.#checkpoint}`, {
        place: 'commit()',
        remedy: 'Wait for a checkpoint notice that covers it.',
      });
    }
    if (sequence < this.#requested) {
      throw new TailraceError('position', `${sequence} is before ${this.#requested}, which is already committed`, {
        place: 'commit()',
        remedy: 'To read records again, use assign().',
      });
    }
    this.#requested = sequence;
    await this.#reader.commit(sequence);
  }

  cancel(): Promise<void> {
    return this.#reader.cancel().finally(() => this.close());
  }

  close(): Promise<void> {
    this.#onClose();
    return this.#reader.close();
  }

  async #next(): Promise<JournalMessage<T> | null> {
    const pieces = await this.#gather();
    if (this.#reader.isStopped || !this.#batch) return null;
    const { last, transactions } = this.#batch;
    if (pieces.length > 0) {
      const backfilling = pieces.some((piece) => piece.backfilling);
      return { type: 'records', entries: pieces.flatMap(entriesOf<T>), partial: last.partial, backfilling };
    }
    this.#batch = undefined;
    this.#isComplete = false;
    this.#checkpoint = last.sequence;
    return { type: 'checkpoint', sequence: last.sequence, transactions };
  }

  /** The next message's share of the batch; nothing once all of it has been handed over. */
  async #gather(): Promise<Piece[]> {
    const pieces: Piece[] = [];
    for (let bytes = 0; !this.#isComplete && bytes < MESSAGE_SIZE; ) {
      const piece = await this.#reader.next(this.#timeLeft());
      if (!piece) this.#isComplete = true;
      else if (piece.records.length > 0) {
        pieces.push(piece);
        bytes += piece.bytes;
        this.#add(piece);
      }
    }
    return pieces;
  }

  #add(piece: Piece): void {
    this.#batch ??= { transactions: 0, bytes: 0, since: performance.now(), last: piece };
    const batch = this.#batch;
    batch.transactions += piece.transactions;
    batch.bytes += piece.bytes;
    batch.last = piece;
    const { transactions } = this.#rule;
    this.#isComplete =
      !piece.partial && (transactions ? batch.transactions >= transactions : batch.bytes >= MESSAGE_SIZE);
  }

  #timeLeft(): number {
    const batch = this.#batch;
    return !batch || batch.last.partial ? Infinity : batch.since + this.#rule.wait - performance.now();
  }
}

function entriesOf<T>({ records, sequence, time }: Piece): JournalEntry<T>[] {
  const first = sequence - records.length + 1;
  return records.map((record, index) => ({ sequence: first + index, time, record: record as T }));
}
