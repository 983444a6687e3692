import type { TableSchema } from './schema.ts';

export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];

/** A row whose columns are not declared. */
export type Row = Record<string, Value>;

interface ChangeOf<Table extends string> {
  /** Unique in its source, and the same on every replay. */
  readonly id: string;
  /** Among one key's changes, a later one has the greater version, compared as strings. */
  readonly version: string;
  /** Such as `public.users`. */
  readonly table: Table;
  readonly schema: TableSchema;
  /** The source's transaction id; null in a backfill. */
  readonly transaction: string | null;
  /** The commit time as an ISO string in UTC; null in a backfill. */
  readonly committedAt: string | null;
}

/** A row read by a backfill. It replaces any row of the same key. */
export interface Snapshot<R = Row, Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'snapshot';
  /** The key's columns, or null for a table without a key. */
  readonly key: Partial<R> | null;
  readonly before: null;
  readonly after: R;
}

export interface Insert<R = Row, Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'insert';
  readonly key: Partial<R> | null;
  readonly before: null;
  readonly after: R;
}

/** A column that the source did not send is absent from an image, which is not NULL: it keeps its old value. */
export interface Update<R = Row, Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'update';
  readonly key: Partial<R> | null;
  /** Present only when the key changed. */
  readonly oldKey?: Partial<R>;
  readonly before: Partial<R> | null;
  readonly after: Partial<R>;
}

export interface Delete<R = Row, Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'delete';
  readonly key: Partial<R> | null;
  /** At least the key's columns. */
  readonly before: Partial<R>;
  readonly after: null;
}

export interface Truncate<Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'truncate';
  readonly key: null;
  readonly before: null;
  readonly after: null;
}

/** The table's definition changed; `schema` is the new one. */
export interface Ddl<Table extends string = string> extends ChangeOf<Table> {
  readonly op: 'ddl';
  /** The statement, where the source reports it. */
  readonly statement: string | null;
  readonly key: null;
  readonly before: null;
  readonly after: null;
}

export type Change<R = Row, Table extends string = string> =
  Snapshot<R, Table> | Insert<R, Table> | Update<R, Table> | Delete<R, Table> | Truncate<Table> | Ddl<Table>;

/** Any change, whatever its row type. */
export type AnyChange = Change<object>;

/** The changes of several tables, from row types by table name. Checking `table` narrows the row type. */
export type ChangesOf<Tables> = { [Table in keyof Tables & string]: Change<Tables[Table], Table> }[keyof Tables &
  string];

/** The row type of a change type. */
export type RowOf<C> = C extends { readonly op: 'insert'; readonly after: infer R } ? R : never;

const OPS: ReadonlySet<unknown> = new Set(['snapshot', 'insert', 'update', 'delete', 'truncate', 'ddl']);

/** Tells a change from a plain event. */
export function isChange(record: unknown): record is Change {
  const { op, table, schema } = (record ?? {}) as Partial<Change>;
  return OPS.has(op) && typeof table === 'string' && Array.isArray(schema?.columns);
}
