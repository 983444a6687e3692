import type { KeyValueReader, State } from '@tailrace/core';
import { RedoLog } from './redo-log.ts';

export interface Cached {
  writeBack(): void;
  /** Forgets what was not used since the last call. */
  age(): void;
}

/** The state of one `tables()`, and the memory budget that all its caches share. */
export class Storage {
  /** Replaced for each epoch. */
  state: State;
  readonly log: RedoLog;
  readonly #caches: Cached[] = [];
  readonly #budget: number;
  #used = 0;

  constructor(state: State, budget: number) {
    this.state = state;
    this.log = new RedoLog(budget / 3);
    this.#budget = budget;
  }

  /** For reading committed state through the classes that wrote it. */
  static readOnly(reader: KeyValueReader): Storage {
    const refuse = (): never => {
      throw new Error('committed state is read-only');
    };
    return new Storage(
      { get: (key) => reader.get(key), range: (range) => reader.range(range), set: refuse, delete: refuse },
      0,
    );
  }

  register(cache: Cached): void {
    this.#caches.push(cache);
  }

  /** Notes about how much heap a cache has taken. */
  charge(bytes: number): void {
    this.#used += bytes;
  }

  /** Ends an epoch. Each cache holds two generations, so together they stay within the budget. */
  writeBack(): void {
    for (const cache of this.#caches) cache.writeBack();
    this.log.trim(this.state);
    if (this.#used * 2 <= this.#budget) return;
    for (const cache of this.#caches) cache.age();
    this.#used = 0;
  }
}
