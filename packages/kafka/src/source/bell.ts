/** Wakes those who wait for something to change. They look again themselves. */
export class Bell {
  #waiting = new Set<() => void>();

  readonly ring = (): void => {
    for (const wake of this.#waiting) wake();
  };

  /** Until the next ring, or at most this long. */
  wait(milliseconds?: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      const timer = milliseconds === undefined ? undefined : setTimeout(wake, milliseconds);
      this.#waiting.add(wake);
    });
  }
}
