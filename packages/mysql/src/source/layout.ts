import type { Column, Row, TableSchema } from '@tailrace/core';
import { within } from '@tailrace/formats/authoring';
import { columnTypeOf } from '../connection/index.ts';
import type { Settings } from './options.ts';
import type { Cell } from './values/cells.ts';

interface Declared {
  readonly name: string;
  readonly declaration: string;
  readonly nullable: boolean;
}

/** The catalog shows a character beyond Unicode's first plane as a question mark, so such labels are not known. */
const hasDoubtfulLabels = (declaration: string): boolean => /\?|[\u{10000}-\u{10ffff}]/u.test(declaration);

const losesZeroDates = ({ name, declaration }: Declared, key: readonly string[], { zeroDates }: Settings): boolean =>
  zeroDates === 'null' && /^(date|timestamp)/.test(declaration) && !key.includes(name);

/** The same for a table as the log describes it and as the catalog does. */
export function schemaOf(columns: readonly Declared[], key: readonly string[], settings: Settings): TableSchema {
  const columnOf = (column: Declared): Column => ({
    name: column.name,
    type: hasDoubtfulLabels(column.declaration) ? { kind: 'text' } : columnTypeOf(column.declaration),
    nullable: column.nullable || losesZeroDates(column, key, settings),
  });
  return { columns: columns.map(columnOf), key, fullImages: true };
}

export interface Field extends Declared {
  /** Its place among the row's cells. */
  readonly index: number;
  readonly cell: Cell;
}

/** Where each cell of a row starts and ends. NULL starts at -1. */
export type Bounds = number[];

const ZERO_DATE = /^\d{4}-(00|\d\d-00)/;

const zeroAsNull =
  (cell: Cell): Cell =>
  (buffer, start, end) => {
    const text = String(cell(buffer, start, end));
    return ZERO_DATE.test(text) ? null : text;
  };

/**
 * Compiles one object literal for the table. That is several times faster than assigning columns in a loop, and wide
 * rows stay out of the engine's dictionary mode. Names enter the code only as JSON strings.
 */
function compile<F>(fields: readonly Field[], parameters: string, codeOf: (field: Field, cell: string) => string): F {
  const properties = fields.map((field, i) => {
    // In a literal, only the computed form of `__proto__` makes a property.
    const property = field.name === '__proto__' ? '["__proto__"]' : JSON.stringify(field.name);
    return `${property}: ${codeOf(field, `cell${i}`)}`;
  });
  const body = `return (${parameters}) => ({ ${properties.join(', ')} });`;
  return new Function(...fields.map((_, i) => `cell${i}`), body)(...fields.map(({ cell }) => cell));
}

const fromBounds = ({ index }: Field, cell: string): string =>
  `bounds[${2 * index}] < 0 ? null : ${cell}(buffer, bounds[${2 * index}], bounds[${2 * index + 1}])`;

/** How cells become a table's rows and keys. */
export class Layout {
  readonly table: string;
  readonly schema: TableSchema;
  readonly keyFields: readonly Field[];
  readonly keyOf: (row: Row) => Row | null;
  readonly #row: (buffer: Buffer, bounds: Bounds) => Row;
  readonly #fields: readonly Field[];

  constructor(table: string, schema: TableSchema, fields: readonly Field[], settings: Settings) {
    this.table = table;
    this.schema = schema;
    this.#fields = fields.map((field) =>
      losesZeroDates(field, schema.key, settings) ? { ...field, cell: zeroAsNull(field.cell) } : field,
    );
    this.keyFields = schema.key.flatMap((name) => fields.filter((field) => field.name === name));
    this.#row = compile(this.#fields, 'buffer, bounds', fromBounds);
    this.keyOf =
      schema.key.length > 0 ? compile(this.keyFields, 'row', ({ name }) => `row[${JSON.stringify(name)}]`) : () => null;
  }

  /** Throws an error that names the column, if one cannot be read. */
  row(buffer: Buffer, bounds: Bounds): Row {
    try {
      return this.#row(buffer, bounds);
    } catch (error) {
      const culprit = this.#fields.find((field) => !isReadable(field, buffer, bounds));
      throw within(`column ${culprit?.name} of ${this.table}`, error);
    }
  }
}

function isReadable({ index, cell }: Field, buffer: Buffer, bounds: Bounds): boolean {
  const [start = -1, end = 0] = bounds.slice(2 * index);
  try {
    if (start >= 0) cell(buffer, start, end);
    return true;
  } catch {
    return false;
  }
}
