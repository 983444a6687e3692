import type { ColumnType } from '@tailrace/core';
import { z } from 'zod';
import { memberOf } from '../values/carriers.ts';
import { MAX_SCALE } from '../values/decimal.ts';

const PLAIN_KINDS = [
  'boolean',
  'int16',
  'int32',
  'int64',
  'float32',
  'float64',
  'date',
  'timetz',
  'interval',
  'bytes',
  'json',
  'uuid',
  'other',
] as const;
const COUNTED_KINDS = ['time', 'timestamp', 'timestamptz'] as const;

type PlainKind = (typeof PLAIN_KINDS)[number];
type CountedKind = (typeof COUNTED_KINDS)[number];

type Scalar =
  | { readonly kind: PlainKind }
  /** `unit` says what a number counts, where Debezium sends one. */
  | { readonly kind: CountedKind; readonly unit?: 'ms' | 'us' | 'ns' }
  | { readonly kind: 'decimal'; readonly precision?: number; readonly scale?: number }
  | { readonly kind: 'text'; readonly length?: number }
  | { readonly kind: 'enum'; readonly labels: readonly string[] };

/** A column's type: a kind, such as `'int32'`, or a kind with its details. */
export type DeclaredType =
  PlainKind | CountedKind | 'decimal' | 'text' | Scalar | { readonly kind: 'array'; readonly element: DeclaredType };

export type Declared = Scalar | { readonly kind: 'array'; readonly element: Declared };

/** What a table's messages do not say. */
export interface TableOptions {
  /** The key's columns; `[]` for a table without a key. */
  readonly key?: string | readonly string[] | undefined;
  /** Types by column name. They take the place of any that the messages give. */
  readonly columns?: Readonly<Record<string, DeclaredType>> | undefined;
  /** Whether updates and deletes carry whole old rows. */
  readonly fullImages?: boolean | undefined;
}

export interface ChangeOptions {
  /** By table name, such as `public.users`. The entry `*` applies to every table. */
  readonly tables?: Readonly<Record<string, TableOptions>> | undefined;
  /** Takes a column with no known type as JSON shows it: as text, a boolean, a decimal or JSON. */
  readonly inferTypes?: boolean | undefined;
}

const declaredType: z.ZodType<Declared> = z.preprocess(
  (type) => (typeof type === 'string' ? { kind: type } : type),
  z.discriminatedUnion('kind', [
    z.strictObject({ kind: z.enum(PLAIN_KINDS) }),
    z.strictObject({ kind: z.enum(COUNTED_KINDS), unit: z.enum(['ms', 'us', 'ns']).optional() }),
    z.strictObject({
      kind: z.literal('decimal'),
      precision: z.int().positive().optional(),
      scale: z.int().min(-MAX_SCALE).max(MAX_SCALE).optional(),
    }),
    z.strictObject({ kind: z.literal('text'), length: z.int().positive().optional() }),
    z.strictObject({ kind: z.literal('enum'), labels: z.array(z.string()) }),
    z.strictObject({ kind: z.literal('array'), element: z.lazy(() => declaredType) }),
  ]),
);

const tableOptions = z.strictObject({
  key: z.union([z.string().transform((name) => [name]), z.array(z.string())]).optional(),
  columns: z.record(z.string(), declaredType).optional(),
  fullImages: z.boolean().optional(),
});

export const changeOptions = {
  tables: z.record(z.string(), tableOptions).default({}),
  inferTypes: z.boolean().default(false),
};

export type ChangeSettings = z.output<z.ZodObject<typeof changeOptions>>;

const ALL_TABLES = '*';

/** What the options say of each table. */
export class Declarations {
  readonly #tables: ChangeSettings['tables'];

  constructor({ tables }: ChangeSettings) {
    this.#tables = tables;
  }

  get names(): string[] {
    return Object.keys(this.#tables).filter((name) => name !== ALL_TABLES);
  }

  key(table: string): readonly string[] | undefined {
    return memberOf(this.#tables, table)?.key ?? this.#tables[ALL_TABLES]?.key;
  }

  fullImages(table: string): boolean | undefined {
    return memberOf(this.#tables, table)?.fullImages ?? this.#tables[ALL_TABLES]?.fullImages;
  }

  columnNames(table: string): string[] {
    return Object.keys(memberOf(this.#tables, table)?.columns ?? {});
  }

  type(table: string, column: string): Declared | undefined {
    const from = (name: string): Declared | undefined => memberOf(memberOf(this.#tables, name)?.columns ?? {}, column);
    return from(table) ?? from(ALL_TABLES);
  }
}

/** The model's type for a declared one. */
export function columnTypeOf(declared: Declared): ColumnType {
  if (declared.kind === 'array') return { kind: 'array', element: columnTypeOf(declared.element) };
  if ('unit' in declared) return { kind: declared.kind };
  if (declared.kind !== 'decimal') return declared;
  // Without a precision, or with a scale outside it, a decimal has no limits in common form.
  const { precision, scale = 0 } = declared;
  return precision && scale >= 0 && scale <= precision ? { kind: 'decimal', precision, scale } : { kind: 'decimal' };
}
