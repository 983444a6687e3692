import type { Clock } from '../contracts/context.ts';
import type { Throttle } from '../contracts/subscription.ts';

/** Rows are read this many milliseconds' worth at a time, and a new limit is noticed as soon. */
const STEP = 250;

/** Rows that were read are a debt, which time pays off. Idle time earns at most one step's credit. */
export class RowThrottle implements Throttle {
  readonly #clock: Clock;
  readonly #rowsPerSecond: () => number;
  #debt = 0;
  #paidAt: number;

  constructor(clock: Clock, rowsPerSecond: () => number) {
    this.#clock = clock;
    this.#rowsPerSecond = rowsPerSecond;
    this.#paidAt = clock.now();
  }

  get rowsAtOnce(): number {
    return Math.max(1, Math.floor((this.#rowsPerSecond() * STEP) / 1000));
  }

  delay(): number {
    const rate = this.#pay();
    return rate === 0 ? STEP : Math.min(Math.max(Math.ceil(this.#debt / rate), 0), STEP);
  }

  spend(rows: number): void {
    if (this.#pay() < Infinity) this.#debt += rows;
  }

  /** Returns the rows a millisecond. */
  #pay(): number {
    const [rate, now] = [this.#rowsPerSecond() / 1000, this.#clock.now()];
    const elapsed = Math.max(now - this.#paidAt, 0);
    this.#debt = rate === Infinity ? 0 : Math.max(this.#debt - elapsed * rate, -rate * STEP);
    this.#paidAt = now;
    return rate;
  }
}
