import type { Row, Snapshot, TableSchema } from '@tailrace/core';

/** A key's values as the database would read them. Only the database can order two of these. */
export type KeyLiterals = readonly string[];

/** The keys above `after`, up to and including `upTo`. */
export type KeyRange = { readonly after: KeyLiterals; readonly upTo: KeyLiterals };

/** The keys that a scan has yet to pass. Its first slice fixes `upTo`, and rows beyond that come from the log. */
export type Unread = KeyRange | 'all' | 'none';

/** The first rows in key order of a range or the whole table, or the rows of some keys. */
export type SliceRequest = { readonly scan: KeyRange | 'all' } | { readonly keys: readonly KeyLiterals[] };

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
  /** What is left of the scan after these rows. A scan of `all` goes up to the greatest key that its snapshot saw. */
  readonly rest: KeyRange | 'none';
  /** An id is the prefix plus whatever names this version of the row. */
  rows(idPrefix: string, version: string): Snapshot[];
}

/** The database's part of a backfill. */
export interface SliceSource {
  /**
   * Never called twice at once, and of earlier slices only the latest is still in use. Undefined if the table's
   * definition has changed, so that the read must be repeated. `maxRows` is the throttle's limit, or Infinity.
   */
  read(table: string, request: SliceRequest, maxRows: number): Promise<Slice | undefined>;
  /** Transactions that may have written to the table and are not visible yet. */
  writers(table: string): Promise<string[]>;
  /** Those of the transactions that a snapshot taken now would not see. */
  unfinished(transactions: readonly string[]): Promise<string[]>;
  /** For each key, whether it lies in the range. */
  within(table: string, keys: readonly KeyLiterals[], range: KeyRange): Promise<boolean[]>;
  /** The table's size by the database's statistics, for `status()`. */
  estimatedRows?(table: string): number | undefined;
  literalsOf(key: Partial<Row>, schema: TableSchema): KeyLiterals;
}

/** One pass over one table. It is plain JSON, kept in the source's position. */
export type BackfillJob = {
  readonly table: string;
  /** Tells this pass's ids from those of any other pass over the table. */
  readonly generation: string;
  /** The rows go to new outputs alone. */
  readonly replay: boolean;
  /** The rows of all other keys have been emitted, except those in `missing`. */
  readonly unread: Unread;
  /** Keys that a row moved to without bringing all its columns. They are read by themselves. */
  readonly missing: readonly KeyLiterals[];
  /** In a replay: unread keys that a row moved to after it had been emitted. The scan passes over them. */
  readonly early?: readonly KeyLiterals[] | undefined;
  /** It has started over, so the outputs may hold rows that are unread. */
  readonly repeats?: boolean | undefined;
  /** How many rows have been emitted. */
  readonly rows?: number | undefined;
};
