import type { WriteContext } from '../contracts/sink.ts';
import type { BatchLimits } from '../operators/batch.ts';
import type { Parcel } from './strategy.ts';

export interface Piece {
  readonly records: readonly unknown[];
  readonly context: WriteContext;
}

/** Consecutive parcels that go to a sink together. */
export class Group {
  last: Parcel | undefined;
  count = 0;
  weight = 0;
  transactions = 0;
  backfilling = false;
  /** When the oldest record was read. */
  since = Infinity;
  readonly #parts: (readonly unknown[])[] = [];

  add(parcel: Parcel): void {
    this.last = parcel;
    if (parcel.records.length === 0) return;
    this.#parts.push(parcel.records);
    this.backfilling ||= parcel.backfilling;
    this.count += parcel.records.length;
    this.weight += parcel.weight;
    this.transactions += parcel.transactions;
    this.since = Math.min(this.since, parcel.time);
  }

  reaches({ records, bytes, transactions }: Required<BatchLimits>): boolean {
    return this.count >= records || this.weight >= bytes || this.transactions >= transactions;
  }

  /** The records, in writes of at most `size`. */
  pieces(size: number): Piece[] {
    const records = this.#parts.length === 1 ? (this.#parts[0] as readonly unknown[]) : this.#parts.flat();
    return Array.from({ length: Math.ceil(records.length / Math.min(size, Number.MAX_SAFE_INTEGER)) }, (_, index) => {
      const start = index === 0 ? 0 : index * size;
      // A cut by count may fall inside a transaction.
      const partial = start + size < records.length || (this.last?.partial ?? false);
      return { records: records.slice(start, start + size), context: { backfilling: this.backfilling, partial } };
    });
  }
}
