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
function compile(fields: readonly Field[]): (cells: Cells) => Row {
  const properties = fields.map(({ name, index, parse }, i) => {
    // In a literal, only the computed form of `__proto__` makes a property.
    const property = name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
    return `${property}: ${parse ? `(cell = cells[${index}]) === null ? null : parse${i}(cell)` : `cells[${index}]`}`;
  });
  const body = `return (cells) => { let cell; return { ${properties.join(', ')} }; };`;
  return new Function(...fields.map((_, i) => `parse${i}`), body)(...fields.map(({ parse }) => parse));
}

/** How cells become a table's rows and keys. */
export class Layout {
  readonly table: string;
  readonly schema: TableSchema;
  readonly keyIndexes: readonly number[];
  /** Every cell must be present. */
  readonly row: (cells: Cells) => Row;
  readonly key: (cells: Cells) => Row | null;
  readonly #fields: readonly Field[];

  constructor(table: string, schema: TableSchema, fields: readonly Field[]) {
    const keyFields = schema.key.flatMap((name) => fields.filter((field) => field.name === name));
    this.table = table;
    this.schema = schema;
    this.keyIndexes = keyFields.map(({ index }) => index);
    this.row = compile(fields);
    this.key = keyFields.length > 0 ? compile(keyFields) : () => null;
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
