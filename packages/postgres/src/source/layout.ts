import type { Row, TableSchema } from '@tailrace/core';
import type { Parser } from './values.ts';

/** A row as the server sends it: text, NULL, or undefined for a large value that an update left alone. */
export type Cells = (string | null | undefined)[];

export interface Field {
  readonly name: string;
  /** Its place among the cells. */
  readonly index: number;
  readonly parse: Parser | undefined;
}

/**
 * Compiles one object literal for the table. That is several times faster than assigning columns in a loop, and wide
 * rows stay out of the engine's dictionary mode. Names enter the code only as JSON strings.
 */
function compile<From>(
  fields: readonly Field[],
  codeOf: (field: Field, parser: string) => string,
): (from: From) => Row {
  const properties = fields.map((field, i) => {
    // In a literal, only the computed form of `__proto__` makes a property.
    const property = field.name === '__proto__' ? '["__proto__"]' : JSON.stringify(field.name);
    return `${property}: ${codeOf(field, `parse${i}`)}`;
  });
  const body = `return (from) => { let cell; return { ${properties.join(', ')} }; };`;
  return new Function(...fields.map((_, i) => `parse${i}`), body)(...fields.map(({ parse }) => parse));
}

const fromCells = ({ index, parse }: Field, parser: string): string =>
  parse ? `(cell = from[${index}]) === null ? null : ${parser}(cell)` : `from[${index}]`;

const fromRow = ({ name }: Field): string => `from[${JSON.stringify(name)}]`;

/** How cells become a table's rows and keys. */
export class Layout {
  readonly table: string;
  readonly schema: TableSchema;
  readonly keyIndexes: readonly number[];
  /** Every cell must be present. */
  readonly row: (cells: Cells) => Row;
  readonly key: (cells: Cells) => Row | null;
  readonly keyOf: (row: Row) => Row | null;
  readonly #fields: readonly Field[];

  constructor(table: string, schema: TableSchema, fields: readonly Field[]) {
    const keyFields = schema.key.flatMap((name) => fields.filter((field) => field.name === name));
    this.table = table;
    this.schema = schema;
    this.keyIndexes = keyFields.map(({ index }) => index);
    this.row = compile(fields, fromCells);
    this.key = keyFields.length > 0 ? compile(keyFields, fromCells) : () => null;
    this.keyOf = keyFields.length > 0 ? compile(keyFields, fromRow) : () => null;
    this.#fields = fields;
  }

  /** The columns that were sent. */
  image(cells: Cells): Row {
    if (!cells.includes(undefined)) return this.row(cells);
    return Object.fromEntries(
      this.#fields.flatMap(({ name, index, parse }) => {
        const cell = cells[index];
        return cell === undefined ? [] : [[name, cell !== null && parse ? parse(cell) : cell]];
      }),
    );
  }
}
