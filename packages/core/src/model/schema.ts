/**
 * A column's type, whatever the database. Each kind has one exact JavaScript form:
 *
 * - `boolean`: boolean. `int16`, `int32`, `float32`, `float64`: number. `int64`: bigint.
 * - `decimal`: a string with all its digits, or `NaN`, `Infinity`, `-Infinity`.
 * - `date` `2024-02-29`, `time` `13:00:00.25`, `timetz` `13:00:00+02:00`, `timestamp` `2024-02-29T13:00:00.000001`,
 *   `timestamptz` the same in UTC with `Z`, `interval` `P1Y2M3DT4H5M6.5S`. Fractions have no trailing zeros. Years
 *   outside 0000 to 9999 are signed and six digits or more (1 BC is 0000, 2 BC is -000001). Also `infinity`, `-infinity`.
 * - `bytes`: Uint8Array. `json`: JSON text. `text`, `uuid`, `enum`: string. `array`: an array, nested per dimension.
 * - `other`: the database's own text for a type with no common form.
 * - `unknown`: a computed column that has only been NULL so far.
 */
export type ColumnType = (
  | { readonly kind: PlainKind }
  | { readonly kind: 'decimal'; readonly precision?: number; readonly scale?: number }
  | { readonly kind: 'text'; readonly length?: number }
  | { readonly kind: 'enum'; readonly labels: readonly string[] }
  | { readonly kind: 'array'; readonly element: ColumnType }
) & {
  /** The source's own built-in type, which lets a target of the same dialect match it exactly. */
  readonly native?: { readonly dialect: string; readonly name: string };
};

type PlainKind =
  | 'boolean'
  | 'int16'
  | 'int32'
  | 'int64'
  | 'float32'
  | 'float64'
  | 'date'
  | 'time'
  | 'timetz'
  | 'timestamp'
  | 'timestamptz'
  | 'interval'
  | 'bytes'
  | 'json'
  | 'uuid'
  | 'other'
  | 'unknown';

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  readonly nullable: boolean;
}

/** Changes of one table share one schema object until the table changes, so it can key a cache. */
export interface TableSchema {
  readonly columns: readonly Column[];
  /** The key's column names. Empty for a table without a key. */
  readonly key: readonly string[];
  /** Whether every update and delete carries whole rows. */
  readonly fullImages: boolean;
  /** Without `fullImages`: the source's setting that turns them on, such as an `ALTER TABLE` statement. */
  readonly fullImagesSetting?: string;
}

/** Schemas by table name. */
export type Catalog = ReadonlyMap<string, TableSchema>;
