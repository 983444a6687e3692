export type LogFields = Readonly<Record<string, unknown>>;

/** `console` fits. */
export interface Logger {
  debug(message: string, fields?: LogFields): void;
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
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
