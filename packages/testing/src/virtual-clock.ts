import type { Clock } from '@tailrace/core';

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

/** Time that passes only when it is told to. Timers that are due together fire in the order they were set. */
export class VirtualClock implements Clock {
  #now: number;
  readonly #timers: Timer[] = [];

  constructor(now = Date.UTC(2025, 0, 1)) {
    this.#now = now;
  }

  now(): number {
    return this.#now;
  }

  schedule(callback: () => void, milliseconds: number): () => void {
    const timer = { at: this.#now + milliseconds, callback };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** Fires the first timer that is due by a time, and says whether there was one. If not, it is then that time. */
  step(until = Infinity): boolean {
    const timer = this.#timers[0];
    if (!timer || timer.at > until) {
      if (until < Infinity) this.#now = Math.max(this.#now, until);
      return false;
    }
    this.#timers.shift();
    this.#now = timer.at;
    timer.callback();
    return true;
  }
}
