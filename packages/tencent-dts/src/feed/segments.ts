import { refuse } from '@tailrace/formats/authoring';
import type { Segment } from '../decode/entry.ts';

const MAX_PARTS = 100_000;

/** Puts split messages together again, for one shard in one partition. */
export class Assembly {
  readonly #maxBytes: number;
  #parts: Buffer[] = [];
  #bytes = 0;
  /** How many parts the message in progress has, or 0. */
  #total = 0;
  /** The message in progress was refused, and its other parts are passed over. */
  #isRefused = false;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get isOpen(): boolean {
    return this.#total > 0;
  }

  /** Whether this is a later part whose predecessor was not seen. */
  lacksStartOf({ index, total }: Segment): boolean {
    return index > 0 && (total !== this.#total || (index > this.#parts.length && !this.#isRefused));
  }

  /** Gives up an unfinished message, which the service sends again from its start. */
  abandon(): void {
    if (this.#total === 0) return;
    this.#parts = [];
    this.#bytes = 0;
    this.#total = 0;
    this.#isRefused = false;
  }

  /** Returns the whole once this has completed it. */
  add({ index, total, data }: Segment): Buffer | undefined {
    if (total === 1) return data.length > this.#maxBytes ? this.#refuseSize() : data;
    if (total === this.#total && this.#parts[index]?.equals(data)) return undefined;
    if (index === 0) {
      this.abandon();
      this.#total = total;
    }
    const isLast = index === total - 1;
    if (this.#isRefused) return isLast ? void this.abandon() : undefined;

    for (const replaced of this.#parts.splice(index)) this.#bytes -= replaced.length;
    this.#bytes += data.length;
    if (this.#bytes > this.#maxBytes || total > MAX_PARTS) {
      this.#parts = [];
      this.#isRefused = true;
      if (isLast) this.abandon();
      return total > MAX_PARTS ? refuse(`it is split into more than ${MAX_PARTS} parts`) : this.#refuseSize();
    }
    // A view would keep a whole reply of the broker in memory.
    this.#parts.push(isLast ? data : Buffer.from(data));
    if (!isLast) return undefined;
    const whole = Buffer.concat(this.#parts);
    this.abandon();
    return whole;
  }

  #refuseSize(): never {
    return refuse(
      `it takes more than ${this.#maxBytes} bytes when whole`,
      'Raise maxMessageBytes, or give the pipeline a deadLetter sink.',
    );
  }
}
