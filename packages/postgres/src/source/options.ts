import { createHash } from 'node:crypto';
import { type ConnectorContext, parseOptions, toTailraceError } from '@tailrace/core';
import { TablePattern } from '@tailrace/relational';
import { z } from 'zod';
import { type Address, type ConnectionOptions, connectionShape } from '../connection/index.ts';

export type RewritePolicy = 'backfill' | 'stop' | 'ignore';

export interface TableOptions {
  /** Columns to leave out of every image and of the schema. */
  readonly exclude?: readonly string[] | undefined;
  /** Overrides the source's `backfill`. */
  readonly backfill?: boolean | undefined;
  /** Overrides the source's `onRewrite`. */
  readonly onRewrite?: RewritePolicy | undefined;
}

export interface PostgresSourceOptions extends ConnectionOptions {
  /** Names or patterns: `users`, `sales.orders`, `sales.*`, and `!sales.tmp_*` to leave tables out. */
  readonly tables: readonly string[] | Readonly<Record<string, TableOptions>>;
  /** Whether the rows that a table already has are read too. Default: true. */
  readonly backfill?: boolean | undefined;
  /**
   * What to do when a table's rows change without being logged, as by `ALTER COLUMN … TYPE`. Default: `backfill`
   * (emit `truncate` and read the table again) for a table that is backfilled, else `stop`.
   */
  readonly onRewrite?: RewritePolicy | undefined;
  /** The replication slot to create. Default: derived from the database, the pipeline and the source's id. */
  readonly slot?: string | undefined;
  /** The publication to create, or an existing one to use as it is. Default: the slot's default name. */
  readonly publication?: string | undefined;
}

export interface TableRule extends TableOptions {
  readonly pattern: TablePattern;
}

export interface Settings extends Omit<PostgresSourceOptions, 'tables' | 'url'>, Address {
  readonly rules: readonly TableRule[];
}

export interface ObjectNames {
  readonly slot: string;
  readonly publication: string;
}

const policies = {
  backfill: z.boolean().optional(),
  onRewrite: z.enum(['backfill', 'stop', 'ignore']).optional(),
};

export const tableOptions = z.strictObject({ exclude: z.array(z.string().min(1)).optional(), ...policies });

export const tablesOption = (tableOptions: z.ZodType<TableOptions>) =>
  z.preprocess(
    (tables) =>
      Array.isArray(tables) && tables.every((name) => typeof name === 'string')
        ? Object.fromEntries(tables.map((name) => [name, {}]))
        : tables,
    z
      .record(z.string(), tableOptions, { error: 'must be a list of table names, or an object of options by name' })
      .refine((tables) => Object.keys(tables).some((name) => !/^\s*!/.test(name)), 'must name at least one table'),
  );

export const sourceOptions = z.strictObject({
  ...connectionShape,
  ...policies,
  tables: tablesOption(tableOptions),
  slot: z
    .string()
    .regex(/^[a-z0-9_]{1,63}$/, 'must be 1 to 63 lower-case letters, digits and underscores')
    .optional(),
  publication: z
    .string()
    .refine((name) => name !== '' && Buffer.byteLength(name) < 64 && !name.includes('\0'), 'must be 1 to 63 bytes')
    .optional(),
});

export function rulesOf(caller: string, tables: Readonly<Record<string, TableOptions>>): TableRule[] {
  try {
    return Object.entries(tables).map(([text, own]) => ({ ...own, pattern: new TablePattern(text) }));
  } catch (error) {
    throw toTailraceError(error, `${caller}()`);
  }
}

export function settingsOf(options: PostgresSourceOptions): Settings {
  const { tables, ...rest } = parseOptions('postgresSource', sourceOptions, options);
  return { ...rest, rules: rulesOf('postgresSource', tables) };
}

export const digest = (value: unknown, length = 8): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, length);

/** Slots are shared by a server's databases, and their names are short and in lower case; hence the hash. */
export function objectNames(
  settings: Pick<Settings, 'slot' | 'publication'>,
  { pipeline, id }: Pick<ConnectorContext, 'pipeline' | 'id'>,
  database: string,
): ObjectNames {
  const readable = `${pipeline}_${id}`.toLowerCase().replace(/[^a-z0-9]/g, '_');
  const hash = createHash('sha256')
    .update(JSON.stringify([database, pipeline, id]))
    .digest('hex');
  const name = `tailrace_${readable.slice(0, 43)}_${hash.slice(0, 10)}`;
  return { slot: settings.slot ?? name, publication: settings.publication ?? name };
}
