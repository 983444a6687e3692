import type { Clock } from '../contracts/context.ts';

/** A timer set for longer would fire at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Lets the parts of a run wait on each other's state. Whoever changes state that a condition reads calls `notify`. */
export class Monitor {
  /** Not a Set, whose outgrown tables would keep old checks, and the batches that they close over, from being freed. */
  #checks: readonly (() => void)[] = [];
  readonly #clock: Clock;
  readonly #signal: AbortSignal;

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
    signal.addEventListener('abort', () => this.notify());
  }

  notify(): void {
    for (const check of this.#checks) check();
  }

  /** Resolves to true once the condition holds, or to false after the timeout. Rejects when the run ends. */
  until(condition: () => unknown, timeout = Infinity): Promise<boolean> {
    return new Promise((resolve, reject) => {
      let cancelTimer: (() => void) | undefined;
      let isSettled = false;
      const settle = <V>(how: (value: V) => void, value: V): void => {
        isSettled = true;
        this.#checks = this.#checks.filter((other) => other !== check);
        cancelTimer?.();
        how(value);
      };
      const check = (): void => {
        if (isSettled) return;
        try {
          this.#signal.throwIfAborted();
          if (condition()) settle(resolve, true);
        } catch (error) {
          settle(reject, error);
        }
      };
      this.#checks = [...this.#checks, check];
      check();
      if (!isSettled && timeout < Infinity) {
        cancelTimer = this.#clock.schedule(() => settle(resolve, false), Math.min(Math.max(timeout, 0), LONGEST_TIMER));
      }
    });
  }

  async sleep(milliseconds: number): Promise<void> {
    await this.until(() => false, milliseconds);
  }
}
