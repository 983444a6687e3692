import { type Change, TailraceError } from '@tailrace/core';
import { within } from '@tailrace/formats/authoring';
import type { PartitionReader, RawMessage, ReaderOutput } from '@tailrace/kafka';
import { type ChangeReader, holdsData, transactionOf } from '../decoder/changes.ts';
import { type DtsRecord, readRecord } from '../decoder/record.ts';
import { FORMAT, type State, type Transaction } from './checkpoints.ts';
import type { Opening } from './opening.ts';
import { idAt, type Place, placeAfter, versionAt } from './place.ts';
import type { Seek } from './seek.ts';

/** A transaction's changes so far, and where the reader stood before them. */
interface Held {
  readonly state: State;
  readonly changes: Change[];
  bytes: number;
}

/** For a pipeline that several processes run. */
interface Sharing extends Pick<State, 'isKeptByGroup'> {
  /** No transaction is passed on in parts, and one of more bytes is refused. */
  readonly holdLimit: number;
}

/** Holding a small transaction keeps those before it from waiting for its end. */
const SMALL_TRANSACTION_BYTES = 256 * 1024;

const idOf = (begin: DtsRecord): string => transactionOf(begin) ?? begin.sourcePosition;

/** Follows the feed's one partition: numbers its changes, groups them into transactions and drops what was delivered. */
export class FeedReader implements PartitionReader<Change, State> {
  readonly from: bigint;
  readonly #changes: ChangeReader;
  readonly #holdLimit: number | undefined;
  readonly #isKeptByGroup: boolean;
  #place: Place;
  #seek: Seek | undefined;
  /** The transaction that a `start` with an offset may lie in. */
  #passedBegin: string | undefined;
  #transaction: Transaction | null = null;
  #held: Held | undefined;

  constructor({ from, place, seek, transaction }: Opening, changes: ChangeReader, sharing: Sharing | undefined) {
    this.from = from;
    this.#changes = changes;
    this.#holdLimit = sharing?.holdLimit;
    this.#isKeptByGroup = sharing?.isKeptByGroup ?? false;
    this.#place = place;
    this.#seek = seek;
    if (transaction) this.#begin(transaction, from);
  }

  get inTransaction(): boolean {
    return !this.#held && this.#transaction?.hasChanges === true;
  }

  state(): State {
    const target = this.#seek?.target ?? null;
    return (
      this.#held?.state ?? {
        format: FORMAT,
        place: this.#place,
        target,
        transaction: this.#transaction,
        heldFrom: null,
        isKeptByGroup: this.#isKeptByGroup,
      }
    );
  }

  read(message: RawMessage, output: ReaderOutput<Change>): void {
    const record = this.#recordIn(message);
    if (!record) return;
    const isData = holdsData(record);
    const place = placeAfter(this.#place, record, isData);
    const isNew = !this.#seek || this.#arrives(this.#seek, record, place, message.offset);
    this.#place = place;
    if (!isNew) return;
    if (isData) this.#deliver(record, message, output);
    else this.#mark(record, message.offset, output);
  }

  #recordIn({ value, offset }: RawMessage): DtsRecord | null {
    try {
      return readRecord(value);
    } catch (error) {
      if (this.#seek?.covers(this.#place, offset)) return null;
      throw error;
    }
  }

  #arrives(seek: Seek, record: DtsRecord, place: Place, offset: bigint): boolean {
    const where = seek.locate(place, offset);
    if (where !== 'before') this.#seek = undefined;
    if (where === 'past' && this.#passedBegin !== undefined && !this.#transaction) {
      this.#begin({ id: this.#passedBegin, hasChanges: false }, offset);
    }
    if (record.operation === 'BEGIN') this.#passedBegin = idOf(record);
    if (record.operation === 'COMMIT') this.#passedBegin = undefined;
    return where === 'past';
  }

  #mark(record: DtsRecord, offset: bigint, output: ReaderOutput<Change>): void {
    const { operation } = record;
    const isUndone = operation === 'ROLLBACK' || operation === 'ABORT';
    if (isUndone && this.#transaction?.hasChanges) {
      const problem = `the transaction before offset ${offset} has changes and ends in ${operation}`;
      throw new TailraceError('unexpected', `${problem}, and DTS does not say whether they count`, {
        remedy: 'Reset the pipeline with a start after it, and reload the targets.',
      });
    }
    // A BEGIN also ends a transaction whose COMMIT was damaged.
    if (isUndone || operation === 'COMMIT' || operation === 'BEGIN') this.#end(output);
    if (operation === 'BEGIN') this.#begin({ id: idOf(record), hasChanges: false }, offset);
  }

  #changesIn(record: DtsRecord, offset: bigint): Change[] {
    const place = this.#place;
    try {
      return this.#changes.read(record, idAt(place), versionAt(place), this.#transaction?.id ?? transactionOf(record));
    } catch (error) {
      // An undecodable message gets its position on its way to the dead letters.
      throw error instanceof TailraceError && error.kind !== 'record' ? within(`offset ${offset}`, error) : error;
    }
  }

  #deliver(record: DtsRecord, { offset, size }: RawMessage, output: ReaderOutput<Change>): void {
    const [transaction, held] = [this.#transaction, this.#held];
    const changes = this.#changesIn(record, offset);
    if (changes.length === 0) return;
    if (transaction && !transaction.hasChanges) this.#transaction = { ...transaction, hasChanges: true };
    for (const change of changes) {
      if (held) held.changes.push(change);
      else output.emit(change);
    }
    if (!transaction) output.countTransaction();
    if (!held) return;
    held.bytes += size;
    if (held.bytes <= (this.#holdLimit ?? SMALL_TRANSACTION_BYTES)) return;
    if (this.#holdLimit !== undefined) {
      throw new TailraceError(
        'config',
        `a transaction is larger than maxTransactionBytes, which is ${this.#holdLimit}`,
        {
          remedy: "Raise it, or use mode: 'assign', which passes a transaction on in parts.",
        },
      );
    }
    this.#release(output);
  }

  #begin(transaction: Transaction, offset: bigint): void {
    this.#transaction = transaction;
    if (this.#holdLimit === undefined && transaction.hasChanges) return;
    this.#held = { state: { ...this.state(), heldFrom: `${offset}` }, changes: [], bytes: 0 };
  }

  #release(output: ReaderOutput<Change>): void {
    const { changes = [], bytes = 0 } = this.#held ?? {};
    for (const change of changes) output.emit(change, change === changes[0] ? bytes : 0);
    this.#held = undefined;
  }

  #end(output: ReaderOutput<Change>): void {
    this.#release(output);
    if (this.#transaction?.hasChanges) output.countTransaction();
    this.#transaction = null;
  }
}
