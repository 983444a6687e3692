import { askFor, isIncluded, quoted, refuse, tableName } from '@tailrace/formats/authoring';
import { LRUCache } from 'lru-cache';
import type { DecoderSettings } from './options.ts';
import type { DtsRecord } from './record.ts';

const CACHED_CHARACTERS = 2 ** 23;

export const cacheByName = <V extends object | string>(weigh: (value: V) => number): LRUCache<string, V> =>
  new LRUCache<string, V>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (value, name) => 100 + name.length + weigh(value),
  });

/** `db`, `db.table` or `db.schema.table`, in which a part's own dots are escaped. */
export function partsOf({ objectName }: DtsRecord): string[] {
  const parts = objectName ? objectName.split('.', 4) : [];
  if (parts.length > 3) refuse(`its objectName ${quoted(objectName as string)} has more than three parts`);
  return parts.map((part) => part.replaceAll('\\u002E', '.'));
}

/** Turns the source's names into those of changes, which have two parts. */
export class Names {
  readonly #settings: DecoderSettings;
  /** The database that was left out of each name. */
  readonly #databases = cacheByName<string>((database) => database.length);

  constructor(settings: DecoderSettings) {
    this.#settings = settings;
  }

  /** Whether the record is of one shard among those that make up a table. */
  isShard([database, ...rest]: readonly string[], { tags }: DtsRecord): boolean {
    const { l_db_name: logicalDatabase, l_tb_name: logicalTable } = tags;
    if (this.#settings.names === 'physical') return false;
    return (logicalDatabase || database) !== database || (logicalTable || rest.at(-1)) !== rest.at(-1);
  }

  /** Undefined for a table that is not to be read. */
  tableOf(parts: readonly string[], { tags }: DtsRecord): string | undefined {
    if (parts.length < 2 || parts.includes('')) refuse('it names no database and table');
    const { names } = this.#settings;
    const [database, schema, name] = (parts.length === 2 ? [parts[0], '', parts[1]] : parts) as [
      string,
      string,
      string,
    ];
    const logicalDatabase = tags.l_db_name || database;
    const table =
      names === 'physical'
        ? tableName(schema ? `${database}.${schema}` : database, name)
        : tableName(schema || logicalDatabase, tags.l_tb_name || name);
    if (!isIncluded(this.#settings, table)) return undefined;
    if (schema && names === 'logical') this.#keepApart(table, logicalDatabase);
    return table;
  }

  #keepApart(table: string, database: string): void {
    const other = this.#databases.get(table) ?? database;
    this.#databases.set(table, other);
    if (other === database) return;
    askFor(
      `databases ${quoted(other)} and ${quoted(database)} both have a table ${quoted(table)}`,
      "Set names: 'physical', which keeps the database in a table's name.",
    );
  }
}
