import type { Row } from '@tailrace/core';
import { type Field, quoted, within } from '@tailrace/formats/authoring';
import type { Cell } from './entry.ts';

/** Makes a row of one cell for each field. A cell that was not sent becomes NULL. */
export type RowBuilder = (cells: readonly Cell[]) => Row;

/** An object literal that calls each reader by name is much faster than a loop over the fields. */
export function rowBuilder(fields: readonly Field[]): RowBuilder {
  const blame = (index: number, error: unknown): unknown =>
    within(`column ${quoted((fields[index] as Field).name)}`, error);
  const members = fields.map(({ name }, index) => {
    // In a literal, only the computed form of `__proto__` makes a property.
    const property = name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
    return `${property}: (cell = cells[at = ${index}] ?? null) === null ? null : read${index}(cell)`;
  });
  const body = `return (cells) => {
    let cell, at;
    try { return { ${members} }; } catch (error) { throw blame(at, error); }
  };`;
  const bind = new Function('blame', ...fields.map((_, index) => `read${index}`), body);
  return bind(blame, ...fields.map(({ read }) => read));
}
