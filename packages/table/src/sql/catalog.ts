import type { SelectStmt } from 'libpg-query';
import type { UserFunction } from '../expressions/index.ts';
import type { SortKey } from '../plan/nodes.ts';
import { BindError, type SqlType } from '../values/index.ts';

export interface ColumnDefinition {
  readonly name: string;
  readonly type: SqlType;
  readonly notNull: boolean;
  /** Left out of `*`: what a change says about itself, or a view's sort key. */
  readonly system?: boolean;
}

/** How an append-only table tells the time. Lengths are in microseconds. */
export interface EventTime {
  readonly column: string;
  readonly lateness: bigint;
  readonly dropsLateRows: boolean;
  readonly partitionColumn: string | undefined;
  /** How many partitions to wait for before the watermark first moves. */
  readonly partitions: number;
  readonly idleTimeout: bigint | undefined;
}

export interface TableDefinition {
  readonly name: string;
  readonly columns: readonly ColumnDefinition[];
  /** Undefined if rows may repeat. */
  readonly key: readonly string[] | undefined;
  readonly eventTime?: EventTime | undefined;
  readonly retention?: bigint | undefined;
  /** The stored result of a view. */
  readonly isView?: boolean;
  /** That view's ORDER BY, by positions in `columns`. */
  readonly order?: readonly (Omit<SortKey, 'expr'> & { readonly at: number })[];
}

export interface Query {
  readonly statement: SelectStmt;
  readonly parameters: readonly unknown[];
}

/** What a query may name. */
export interface SqlCatalog {
  readonly tables: ReadonlyMap<string, TableDefinition>;
  /** Expanded in place, as PostgreSQL expands its views. */
  readonly views: ReadonlyMap<string, Query>;
  readonly functions: ReadonlyMap<string, UserFunction>;
}

/** The one of `names` that `written` means: itself, else the only one that it ends, else the one in `public`. */
export function matchTableName(written: string, names: readonly string[], location?: number): string | undefined {
  if (names.includes(written)) return written;
  const matches = names.filter((name) => name.endsWith(`.${written}`));
  if (matches.length <= 1) return matches[0];
  if (matches.includes(`public.${written}`)) return `public.${written}`;
  throw new BindError('42P09', `table name "${written}" could mean ${matches.join(' or ')}`, location);
}

export function findTable(catalog: SqlCatalog, written: string, location?: number): TableDefinition {
  const names = [...catalog.tables.keys()];
  const name = matchTableName(written, names, location);
  if (name !== undefined) return catalog.tables.get(name) as TableDefinition;
  const known = [...names, ...catalog.views.keys()].join(', ');
  const hint = known ? `there are ${known}` : 'declare streams that bring no schema with createTable()';
  throw new BindError('42P01', `relation "${written}" does not exist (${hint})`, location);
}
