import {
  type CaptureOptions,
  captureOptions,
  changeOptions,
  mysqlOptions,
  type TableOptions,
} from '@tailrace/formats/authoring';
import { z } from 'zod';

/** What the vendor's documents and clients leave open. A record that needs one of these stops the run until it is set. */
export interface Assumptions {
  /** What the value `EmptyObject.NULL` stands for. */
  readonly emptyNull?: 'null' | 'absent' | undefined;
  /** The unit of a date's or time's fraction, for sources other than MySQL and PostgreSQL. */
  readonly fraction?: 'us' | 'ns' | undefined;
  /** That an `INIT` record is a row of a full load. */
  readonly init?: 'snapshot' | undefined;
}

export interface DecoderOptions extends CaptureOptions {
  /** Keys and column types by table name, in place of what the messages give. The entry `*` applies to every table. */
  readonly tables?: Readonly<Record<string, TableOptions>> | undefined;
  /** `logical` merges a sharded table's shards, and leaves the database out of a name with a schema. Default: `logical`. */
  readonly names?: 'logical' | 'physical' | undefined;
  /** What becomes of a date with a zero month or day, such as `0000-00-00`. Default: `refuse`. */
  readonly zeroDates?: 'refuse' | 'null' | undefined;
  readonly assume?: Assumptions | undefined;
}

const hasNoArray = ({ columns = {} }: { columns?: Record<string, { kind: string }> | undefined }): boolean =>
  Object.values(columns).every(({ kind }) => kind !== 'array');

export const decoderOptions = captureOptions.extend({
  tables: changeOptions.tables.refine((tables) => Object.values(tables).every(hasNoArray), 'DTS sends no arrays'),
  names: z.enum(['logical', 'physical']).default('logical'),
  zeroDates: mysqlOptions.shape.zeroDates,
  assume: z
    .strictObject({
      emptyNull: z.enum(['null', 'absent']).optional(),
      fraction: z.enum(['us', 'ns']).optional(),
      init: z.literal('snapshot').optional(),
    })
    .default({}),
});

export type DecoderSettings = z.output<typeof decoderOptions>;
