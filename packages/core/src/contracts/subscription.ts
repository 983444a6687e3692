import type { Change } from '../model/change.ts';

/** Row changes, schema changes, both, or just these operations. */
export type Deliver = 'all' | 'rows' | 'schema' | readonly Change['op'][];

export interface ThrottleOptions {
  /** For all of a source's backfills together. 0 holds them where they are. */
  readonly rowsPerSecond: number;
}

/** What `read` takes, and `configure` changes while the pipeline runs. */
export interface ReadOptions {
  /** Default: `all`. */
  readonly deliver?: Deliver | undefined;
  /** Default: null, which is no limit. */
  readonly throttle?: ThrottleOptions | null | undefined;
}

export interface AddOptions {
  /** `false` takes only new changes. Default: true. */
  readonly backfill?: boolean | undefined;
  /** Columns to leave out, besides those that the source's options leave out. */
  readonly exclude?: readonly string[] | undefined;
}

/** Changes what one source reads and delivers. Each call resolves once its change is committed with a checkpoint. */
export interface SourceControl {
  /** Takes up a table, or those that match a pattern now. One that is read already is left as it is. */
  add(table: string, options?: AddOptions): Promise<void>;
  /** Stops reading a table. Its rows stay in the targets. */
  remove(table: string): Promise<void>;
  /** Repairs a table: `truncate`, then its rows once more. */
  backfill(table: string): Promise<void>;
  /** Changes the options that are given, and keeps the others. */
  configure(options: ReadOptions): Promise<void>;
}

/** How the tables to read differ from a source's options. Names are as in `Change.table`. */
export interface TableEdits {
  /** To be read as well, unless the options leave them out with `!`. One that no longer exists is no error. */
  readonly added: Readonly<Record<string, AddOptions>>;
  readonly removed: readonly string[];
  /** To be read again, after a `truncate`. The first chunk's position must hold this work, as it is not asked twice. */
  readonly backfill: readonly string[];
  /** Snapshots are not delivered. A backfill would swallow the changes that it folds into them, so run none. */
  readonly skipsBackfills?: boolean;
}

/** Paces a source's backfills. Its limit may change at any time. */
export interface Throttle {
  /** The most rows to read at once. Infinity without a limit. */
  readonly rowsAtOnce: number;
  /** The milliseconds to go on with other work before asking again; 0 if rows may be read now. */
  delay(): number;
  spend(rows: number): void;
}

/** A table whose backfill is unfinished. */
export interface BackfillProgress {
  readonly table: string;
  readonly phase: 'waiting' | 'backfilling';
  /** The rows emitted so far, by earlier runs too. */
  readonly rows: number;
  /** The table's size by the database's statistics, if it has any. */
  readonly estimatedRows?: number | undefined;
}

/** A live change, and what the code said when it was made. It lapses when the code says something else. */
export interface Override<Value> {
  readonly value: Value;
  readonly code: Value;
}

/** The live changes to one source, as the checkpoint holds them. */
export interface Subscription {
  /** Rises with each change. */
  readonly revision: number;
  /** The revision that the source's positions account for. */
  readonly applied: number;
  /** Whether each table is read. */
  readonly tables: Readonly<Record<string, Override<boolean> & { readonly options?: AddOptions | undefined }>>;
  /** The tables that this revision asks to have read again. */
  readonly backfill: readonly string[];
  readonly deliver?: Override<readonly Change['op'][]> | undefined;
  readonly throttle?: Override<ThrottleOptions | null> | undefined;
}
