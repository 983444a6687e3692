import { parseOptions } from '@tailrace/core';
import { z } from 'zod';
import { type ConnectionOptions, connectionShape } from '../connection/options.ts';

export interface PostgresSinkOptions extends ConnectionOptions {
  /** The one table that takes every record. Plain rows need it. */
  readonly table?: string | undefined;
  /** With `table`: the columns that identify a row. Plain rows are upserted by it, and appended without it. */
  readonly key?: string | readonly string[] | undefined;
  /** Target names by source name. Other tables keep their own. */
  readonly tables?: Readonly<Record<string, string>> | ((table: string) => string | undefined) | undefined;
  /** Milliseconds of silence after which this process counts as frozen and loses its transaction. Default 15,000. */
  readonly freezeTimeout?: number | undefined;
}

const name = z.string().trim().min(1);
const rename = z.custom<(table: string) => string | undefined>((value) => typeof value === 'function');

const schema = z
  .strictObject({
    ...connectionShape,
    table: name.optional(),
    key: z
      .union([name.transform((only) => [only]), z.array(name).min(1)], 'must be a column name or a list of them')
      .refine((names) => new Set(names).size === names.length, 'names a column twice')
      .optional(),
    tables: z.union([rename, z.record(name, name)], 'must be target names by source name, or a function').optional(),
    freezeTimeout: z.int().min(500).max(86_400_000).default(15_000),
  })
  .refine(({ table, key }) => table || !key, { path: ['key'], error: 'needs `table`' })
  .refine(({ table, tables }) => !table || !tables, { path: ['tables'], error: 'cannot be combined with `table`' });

export type SinkSettings = z.output<typeof schema>;

export const settingsOf = (options: PostgresSinkOptions): SinkSettings => parseOptions('postgresSink', schema, options);
