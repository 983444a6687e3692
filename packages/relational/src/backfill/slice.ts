import type { Row, Snapshot, TableSchema } from '@tailrace/core';

/** A key's values as the database would read them. Only the database can order two of these. */
export type KeyLiterals = readonly string[];

/** The next rows in key order (from the start if `after` is null), or the rows of some keys. */
export type SliceRequest = { readonly after: KeyLiterals | null } | { readonly keys: readonly KeyLiterals[] };

/** Some rows of a table, read under one database snapshot. */
export interface Slice {
  /** A place in the log, beyond every transaction that the snapshot saw. The log must get there even if idle. */
  readonly at: string;
  /** At least one, and only one for a request by keys. Large reads suit the database, small chunks the collector. */
  readonly parts: readonly SlicePart[];
  /** For a request by keys: how many of them, from the first, the slice answers. At least one. */
  readonly keysRead: number;
  sees(transaction: string): boolean;
}

/** The rows of one chunk. */
export interface SlicePart {
  readonly bytes: number;
  /** The last row's key, or null if the table has no more rows. */
  readonly cursor: KeyLiterals | null;
  /** An id is the prefix plus whatever names this version of the row. */
  rows(idPrefix: string, version: string): Snapshot[];
}

/** The database's part of a backfill. */
export interface SliceSource {
  /** Never called twice at once. Undefined if the table's definition has changed, so that the read must be repeated. */
  read(table: string, request: SliceRequest): Promise<Slice | undefined>;
  /** Transactions that may have written to the table and are not visible yet. */
  writers(table: string): Promise<string[]>;
  /** Those of the transactions that a snapshot taken now would not see. */
  unfinished(transactions: readonly string[]): Promise<string[]>;
  /** For each key, whether it sorts at or before the cursor. */
  atOrBefore(table: string, keys: readonly KeyLiterals[], cursor: KeyLiterals): Promise<boolean[]>;
  literalsOf(key: Partial<Row>, schema: TableSchema): KeyLiterals;
}

/** One pass over one table. It is plain JSON, kept in the source's position. */
export type BackfillJob = {
  readonly table: string;
  /** Tells this pass's ids from those of any other pass over the table. */
  readonly generation: string;
  /** The rows go to new outputs alone. */
  readonly replay: boolean;
  /** Rows up to this key have been emitted, except those in `missing`. */
  readonly cursor: KeyLiterals | 'start' | 'end';
  /** Keys that a row moved to without bringing all its columns. They are read again. */
  readonly missing: readonly KeyLiterals[];
};
