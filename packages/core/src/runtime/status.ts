import type { Guarantee } from '../contracts/sink.ts';
import type { Positions } from '../contracts/source.ts';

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
  /** The positions that are durable in every sink. */
  readonly acknowledged: Positions;
}

export interface OutputStatus {
  readonly guarantee: Guarantee;
  readonly records: number;
  /** The last epoch that is durable in this sink. */
  readonly epoch: number;
  /** The bytes that wait for it: in memory if the pipeline is direct, in the store if it is staged. */
  readonly backlog: number;
}
