const MAX_FETCHES = 16;
const MAX_HELD_BYTES = 16 * 1024 * 1024;

/** Bounds what all shards together fetch ahead. Shards take turns in the order that they asked. */
export class PageBudget {
  #fetches = 0;
  #held = 0;
  readonly #waiting: (() => void)[] = [];

  /** Runs a fetch once there is room for its page. */
  async admit<R>(fetch: () => Promise<R>): Promise<R> {
    await new Promise<void>((resolve) => {
      this.#waiting.push(resolve);
      this.#advance();
    });
    try {
      return await fetch();
    } finally {
      this.#fetches--;
      // By then the page has been handed on, and is counted.
      setImmediate(() => this.#advance());
    }
  }

  /** Counts a page until `taken` settles. */
  async hold(bytes: number, taken: Promise<void>): Promise<void> {
    this.#held += bytes;
    await taken.finally(() => {
      this.#held -= bytes;
      this.#advance();
    });
  }

  #advance(): void {
    while (this.#waiting.length > 0 && this.#fetches < MAX_FETCHES && this.#held < MAX_HELD_BYTES) {
      this.#fetches++;
      this.#waiting.shift()?.();
    }
  }
}
