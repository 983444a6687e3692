import type { Positions } from './source.ts';

/** Positions by source id. */
export type SourcePositions = Readonly<Record<string, Positions>>;

/** How far a pipeline has got. It is plain JSON: a transactional sink stores it whole and hands it back unchanged. */
export interface Checkpoint {
  readonly format: number;
  /** Names one unbroken run of epochs. A reset starts another. */
  readonly history: string;
  /** Raised by each process that takes over. */
  readonly fence: number;
  readonly epoch: number;
  readonly positions: SourcePositions;
  readonly plan: PlanRecord;
  /** In a sink's copy: whether every sink without transactions already had everything up to this epoch. */
  readonly othersDelivered?: boolean;
}

/** What a restart must know of the pipeline that wrote a checkpoint. */
export interface PlanRecord {
  readonly strategy: 'direct' | 'staged';
  readonly outputs: readonly string[];
  /** The outputs that store a checkpoint of their own. */
  readonly transactional: readonly string[];
  readonly states: readonly string[];
  readonly afterReset: boolean;
  /** The latest replay that each source was asked for. */
  readonly replays: Readonly<Record<string, number>>;
  /** The replay under way, with the new outputs and new states that it fills. */
  readonly replay?:
    | { readonly number: number; readonly outputs: readonly string[]; readonly states: readonly string[] }
    | undefined;
}
