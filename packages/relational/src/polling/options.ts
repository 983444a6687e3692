import { z } from 'zod';
import {
  type CaptureOptions,
  captureShape,
  type TableOptions,
  type TableRule,
  tableOptions,
  tablesOption,
} from '../tables/options.ts';

/** Given for the source, or for a table, which overrides it. */
export interface CursorOptions {
  /** A timestamp or number column that every insert and update sets to a value as high as any before. */
  readonly cursor?: string | undefined;
  /** For how many milliseconds, at least, rows behind the cursor are checked for late arrivals. Default: 120,000. */
  readonly lookback?: number | undefined;
  /** Says that a cursor without a time zone is written in UTC. Otherwise 12 more hours of rows are kept in check. */
  readonly utc?: boolean | undefined;
}

export interface PollingTableOptions extends TableOptions, CursorOptions {
  /** Columns that are unique together and never NULL. Default: the primary key. A view needs this. */
  readonly key?: readonly string[] | undefined;
  /** A boolean, number or nullable time. A row in which it is not NULL, false or 0 comes as a `delete`. */
  readonly deleted?: string | undefined;
}

export interface PollingOptions extends Omit<CaptureOptions, 'tables'>, CursorOptions {
  /** Names or patterns: `users`, `sales.orders`, `sales.*`, and `!sales.tmp_*` to leave tables out. */
  readonly tables: readonly string[] | Readonly<Record<string, PollingTableOptions>>;
  /** Milliseconds between two polls of a table. Default: 1,000. */
  readonly interval?: number | undefined;
}

export interface PollingRule extends TableRule, PollingTableOptions {}

export interface PollingSettings extends Omit<PollingOptions, 'tables'> {
  readonly rules: readonly PollingRule[];
}

export const DEFAULT_INTERVAL = 1000;
export const DEFAULT_LOOKBACK = 120_000;

const DAY = 86_400_000;
const column = z.string().min(1);

const cursorShape = {
  cursor: column.optional(),
  lookback: z
    .number()
    .min(0)
    .max(366 * DAY)
    .optional(),
  utc: z.boolean().optional(),
};

/** `PollingOptions`, to spread into a source's `z.strictObject`. */
export const pollingShape = {
  ...captureShape,
  ...cursorShape,
  tables: tablesOption(
    tableOptions.extend({ ...cursorShape, key: z.array(column).min(1).optional(), deleted: column.optional() }),
  ),
  interval: z.number().min(1).max(DAY).optional(),
};
