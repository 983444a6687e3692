export type LogFields = Readonly<Record<string, unknown>>;

/** `console` fits. */
export interface Logger {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

/** The runtime's only way to time, so that tests can replace it. */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Calls back after a delay, and returns a function that cancels. A delay of 0 lets pending I/O run first. */
  schedule(callback: () => void, milliseconds: number): () => void;
}

/** What the runtime tells every connector. */
export interface ConnectorContext {
  /** The pipeline's name: letters, digits, `_` and `-`. */
  readonly pipeline: string;
  /** The source's or output's id, unique in the pipeline, with the same characters. */
  readonly id: string;
  readonly logger: Logger;
  /** Aborts when the runtime gives this connection up. Whatever is waiting should then settle. */
  readonly signal: AbortSignal;
}

/** A table, topic or stream, named so that a source and a sink can tell that they mean the same one. */
export interface Resource {
  /** The same for every connection to one database or cluster, however its address is spelled. */
  readonly system: string;
  readonly name: string;
}
