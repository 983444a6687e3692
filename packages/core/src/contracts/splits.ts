import type { Json } from './source.ts';

/** Where one split stands while several processes share a pipeline. Plain JSON, stored whole. */
export interface SplitCheckpoint {
  readonly format: number;
  /** Raised by each process that claims the split. */
  readonly fence: number;
  readonly position?: Json | undefined;
}

export type SplitCheckpoints = ReadonlyMap<string, SplitCheckpoint>;

/** Split checkpoints by name, in a sink or a store. The runtime makes up the names and compares the fences. */
export interface SplitLedger {
  /** Every checkpoint, as last committed. It takes no lock. */
  list(): Promise<SplitCheckpoints>;
  /**
   * Opens a transaction unless one is open, locks these names in the order given (even those with no checkpoint yet) and
   * returns their checkpoints. The locks must lapse if this process freezes.
   */
  lock(names: readonly string[]): Promise<SplitCheckpoints>;
  /** Writes within the transaction. Null removes. */
  save(checkpoints: ReadonlyMap<string, SplitCheckpoint | null>): Promise<void>;
  /** Commits durably. A sink's records of the same transaction commit too, and its own checkpoint stays as it is. */
  commit(): Promise<void>;
  rollback(): Promise<void>;
}

/** This process's place among those that share a pipeline. All count in the same order. */
export interface Membership {
  readonly index: number;
  readonly count: number;
}

/** A store as one of several processes uses it. Calls on `splits` never overlap each other. */
export interface SharedStore {
  readonly splits: SplitLedger;
  /** Takes or renews this process's lease as a member. Called about once a second. */
  renew(): Promise<Membership>;
  /** Gives the lease up. */
  close(): Promise<void>;
}
