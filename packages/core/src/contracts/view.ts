import type { Stream } from './batch.ts';
import type { KeyValueReader } from './store.ts';

/** Something that a pipeline returns beside its outputs, and that `running.views` then offers as a `Handle`. */
export interface View<Handle> {
  /** The runtime subscribes to this, so that the view is kept up even if nothing writes it anywhere. */
  readonly changes: Stream<unknown>;
  /** Called once for each start, before the first epoch. */
  attach(context: ViewContext): Handle;
}

export interface ViewContext {
  /**
   * Reads a state as of the last commit, with no commit under way. Waits while the process is a standby, and rejects
   * once the run has ended.
   */
  readCommitted<R>(stateId: string, read: (state: KeyValueReader) => R): Promise<R>;
  /** Settles when the run ends, and rejects if it failed. */
  readonly done: Promise<void>;
}
