import type { Guarantee } from '../contracts/sink.ts';
import type { Positions } from '../contracts/source.ts';
import type { BackfillProgress, ThrottleOptions } from '../contracts/subscription.ts';
import type { Change } from '../model/change.ts';

/** Counts are since this process started the pipeline. A standby has no sources or outputs to report yet. */
export interface Status {
  readonly state: 'starting' | 'standby' | 'running' | 'stopping' | 'stopped' | 'failed';
  readonly strategy: 'direct' | 'staged' | undefined;
  /** The last epoch to have left the operators. */
  readonly epoch: number;
  /** The estimated bytes of the records that are queued or waiting to commit. */
  readonly memory: number;
  readonly deadLetters: number;
  /** The passing faults that are being retried now, or what a standby waits for. */
  readonly retrying: readonly string[];
  readonly sources: Readonly<Record<string, SourceStatus>>;
  readonly outputs: Readonly<Record<string, OutputStatus>>;
}

export interface SourceStatus {
  readonly records: number;
  readonly backfilling: boolean;
  /** Empty for a source that has no tables. */
  readonly tables: Readonly<Record<string, TableStatus>>;
  /** The operations that are delivered, and the limit on backfills, live changes included. */
  readonly deliver: readonly Change['op'][];
  readonly throttle: ThrottleOptions | null;
  /** The positions that are durable in every sink. */
  readonly acknowledged: Positions;
}

export type TableStatus = { readonly phase: 'streaming' | 'removed' } | Omit<BackfillProgress, 'table'>;

export interface OutputStatus {
  readonly guarantee: Guarantee;
  readonly records: number;
  /** The last epoch that is durable in this sink. */
  readonly epoch: number;
  /** The bytes that wait for it: in memory if the pipeline is direct, in the store if it is staged. */
  readonly backlog: number;
}
