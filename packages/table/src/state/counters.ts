import { decodeRow, encodeRow } from '../values/index.ts';
import { Cell, Cells } from './cells.ts';
import type { Storage } from './storage.ts';

class Counter extends Cell {
  count: number;

  constructor(key: string, bytes: Uint8Array | undefined) {
    super(key);
    this.count = bytes ? (decodeRow(bytes)[0] as number) : 0;
  }

  encode(): Uint8Array | undefined {
    return this.count === 0 ? undefined : encodeRow([this.count]);
  }
}

/** Numbers by key; zero takes no room. */
export class Counters {
  readonly #cells: Cells<Counter>;

  constructor(storage: Storage, prefix: string) {
    this.#cells = new Cells(storage, prefix, (key, bytes) => new Counter(key, bytes));
  }

  /** Returns the count before. */
  add(key: string, amount: number): number {
    const counter = this.#cells.get(key);
    counter.count += amount;
    if (amount !== 0) this.#cells.changed(counter);
    return counter.count - amount;
  }

  set(key: string, count: number): void {
    const counter = this.#cells.get(key);
    if (counter.count === count) return;
    counter.count = count;
    this.#cells.changed(counter);
  }
}
