import { formatTableName } from '../connection/index.ts';
import type { RowsFormat } from './binlog/events.ts';
import type { RowImages } from './binlog/rows.ts';
import type { LoggedColumn } from './binlog/table-map.ts';
import { type ForeignKey, foreignKeysOf, type TableInfo } from './catalog.ts';
import type { Bounds } from './layout.ts';
import type { Site } from './site.ts';
import { isSameName } from './sql/alterations.ts';

/** Changes of `parent` that foreign keys pass on to a table inside InnoDB, out of the log's sight. */
export type Cascade = {
  readonly parent: string;
  readonly onDelete: boolean;
  /** Updates of these columns. */
  readonly columns: readonly string[];
};

/** Follows foreign keys upwards for as long as their actions can reach the table. */
export async function cascadesOf(site: Site, table: TableInfo): Promise<Cascade[]> {
  // MySQL 9.6 acts on foreign keys above the engine, and logs the rows.
  if (site.settings.cascades === 'ignore' || site.variables.innodb_native_foreign_keys === 'OFF') return [];
  const found = new Map<string, Cascade>();

  async function climb(keys: readonly ForeignKey[], below: Omit<Cascade, 'parent'>): Promise<void> {
    for (const key of keys) {
      const isWatched = key.columns.some((column) => below.columns.includes(column));
      const cascade = {
        parent: formatTableName(key.parent),
        onDelete: key.onDelete === 'delete' ? below.onDelete : key.onDelete === 'update' && isWatched,
        columns: key.followsUpdates && isWatched ? key.referenced : [],
      };
      const id = JSON.stringify(cascade);
      if (found.has(id) || (!cascade.onDelete && cascade.columns.length === 0)) continue;
      found.set(id, cascade);
      await climb(await foreignKeysOf(site, key.parent), cascade);
    }
  }

  await climb(table.foreignKeys, { onDelete: true, columns: table.columns.map(({ name }) => name) });
  return [...found.values()];
}

/** Whether a rows event of the parent may have set a cascade off. Without `columns` its rows cannot be read. */
export function setsOff(
  cascade: Cascade,
  op: RowsFormat['op'],
  images: RowImages,
  columns: readonly LoggedColumn[] | undefined,
): boolean {
  if (op === 'insert' || !images.checksForeignKeys) return false;
  if (op === 'delete') return cascade.onDelete;
  if (!columns) return cascade.columns.length > 0;
  const watched = columns.flatMap(({ name }, i) => (cascade.columns.some((own) => isSameName(own, name)) ? [i] : []));
  const [before, after]: [Bounds, Bounds] = [[], []];
  while (images.next(columns, before) && images.next(columns, after)) {
    if (watched.some((index) => !images.agree(index, before, after))) return true;
  }
  return false;
}
