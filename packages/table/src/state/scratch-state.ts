import type { KeyRange, State } from '@tailrace/core';
// The main entry has only a default export, which Node and bundlers unwrap differently.
import { BTreeEx } from 'sorted-btree/extended/index.js';

/** State that lasts for one query. */
export class ScratchState implements State {
  readonly #entries = new BTreeEx<string, Uint8Array>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));

  get(key: string): Uint8Array | undefined {
    return this.#entries.get(key);
  }

  set(key: string, value: Uint8Array): void {
    this.#entries.set(key, value);
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  /** Forwards only, as operators read. */
  *range({ from, to }: KeyRange): Generator<readonly [string, Uint8Array]> {
    for (const entry of this.#entries.entries(from)) {
      if (entry[0] >= to) return;
      yield entry;
    }
  }
}
