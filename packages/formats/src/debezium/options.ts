import type { AnyChange, ChangesOf, Decoder, Encoder } from '@tailrace/core';
import { z } from 'zod';
import { type CaptureOptions, captureOptions } from '../changes/capture.ts';
import { type ChangeOptions, changeOptions } from '../changes/declared.ts';
import { type TruncateOptions, truncateOptions } from '../changes/truncates.ts';
import { IMAGE_MODES, type YugabyteMode } from './yugabyte.ts';

/** Writes any change, and reads those of the given tables. */
export interface DebeziumFormat<Tables> extends Encoder<AnyChange>, Decoder<ChangesOf<Tables>> {}

export interface DebeziumOptions extends ChangeOptions, TruncateOptions, CaptureOptions {
  /** Debezium's `unavailable.value.placeholder`. */
  readonly placeholder?: string | undefined;
  /** Debezium's `decimal.handling.mode`. Writing defaults to `precise`; reading needs it only for declared decimals. */
  readonly decimalMode?: 'precise' | 'string' | 'double' | undefined;
  /**
   * Reading: what a tombstone means when its delete was not seen, as after compaction. Default `delete`, but `ignore`
   * in YugabyteDB's modes with partial updates, whose topics cannot be compacted.
   */
  readonly tombstones?: 'delete' | 'ignore' | undefined;
  /** Reading: columns come in YugabyteDB's `{ value, set }` cells, in this before-image mode or replica identity. */
  readonly yugabyte?: YugabyteMode | Lowercase<YugabyteMode> | false | undefined;
  /** Reading, with `yugabyte`: what becomes of a new row's column that has no cell. Default `refuse`. */
  readonly unsetColumns?: 'refuse' | 'null' | undefined;
  /** Writing: Debezium's `interval.handling.mode`. The default is `string`, since `numeric` approximates months. */
  readonly intervalMode?: 'string' | 'numeric' | undefined;
  /** Writing: Debezium's `topic.prefix`, for `source.name` and the schemas' names. Default `tailrace`. */
  readonly prefix?: string | undefined;
  /** Writing: `source.db` of PostgreSQL envelopes. Default: the prefix. */
  readonly database?: string | undefined;
  /** Writing: whose `source` block to write. Default `mysql` for a table with MySQL's types, else `postgresql`. */
  readonly connector?: 'postgresql' | 'mysql' | undefined;
}

const MODE_NAMES = Object.keys(IMAGE_MODES) as YugabyteMode[];

export const debeziumOptions = z.strictObject({
  ...changeOptions,
  ...truncateOptions,
  ...captureOptions.shape,
  placeholder: z
    .string()
    .regex(/^(hex:([\da-fA-F]{2})+$|(?!hex:).)/s, 'expected text, or hex: and pairs of hex digits')
    .default('__debezium_unavailable_value'),
  decimalMode: z.enum(['precise', 'string', 'double']).optional(),
  tombstones: z.enum(['delete', 'ignore']).optional(),
  yugabyte: z
    .preprocess(
      (mode) => (typeof mode === 'string' ? mode.toUpperCase() : mode),
      z.literal([false, ...MODE_NAMES], `expected false, or one of ${MODE_NAMES.join(', ')}`),
    )
    .optional(),
  unsetColumns: z.enum(['refuse', 'null']).default('refuse'),
  intervalMode: z.enum(['string', 'numeric']).default('string'),
  prefix: z.string().min(1).default('tailrace'),
  database: z.string().optional(),
  connector: z.enum(['postgresql', 'mysql']).optional(),
});

export type DebeziumSettings = z.output<typeof debeziumOptions>;
