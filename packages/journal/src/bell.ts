import { type FSWatcher, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const BELL_FILE = 'bell';
/** A process may die between its commit and its ring, and some file systems report no changes. */
const RECHECK_INTERVAL = 1000;

/** Wakes the processes that wait on a directory. A ring is only a hint to look again, so a lost one costs only time. */
export class Bell {
  readonly #path: string;
  readonly #waiters = new Set<() => void>();
  #watcher: FSWatcher | undefined;

  constructor(directory: string) {
    this.#path = join(directory, BELL_FILE);
    try {
      this.#watcher = watch(directory, { persistent: false }, (event, name) => {
        if (event === 'rename' || name === BELL_FILE) this.#wake();
      }).on('error', () => this.close());
    } catch {
      // The system has run out of watches, which leaves the recheck.
    }
  }

  ring(): void {
    this.#wake();
    try {
      writeFileSync(this.#path, '');
    } catch {
      // The commit stands, and the recheck finds it.
    }
  }

  /** Resolves at the next ring or recheck, after the timeout, or when the signal aborts. */
  next(signal: AbortSignal, timeout: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', wake);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(timeout, RECHECK_INTERVAL));
      signal.addEventListener('abort', wake);
      this.#waiters.add(wake);
    });
  }

  close(): void {
    this.#watcher?.close();
  }

  #wake(): void {
    for (const wake of this.#waiters) wake();
  }
}
