import { type Column, TailraceError } from '@tailrace/core';
import { quoteIdentifier, quoteTable, type TableName } from '../connection/names.ts';
import { sqlTypeOf } from './types.ts';

const MAX_NAME_BYTES = 63;

/** PostgreSQL would cut a long name short, and the table or column would then never be found. */
export function checkedName(name: string, kind: 'schema' | 'record' = 'schema'): string {
  if (name !== '' && Buffer.byteLength(name) <= MAX_NAME_BYTES && !/\0|\p{Surrogate}/u.test(name)) return name;
  throw new TailraceError(kind, `${JSON.stringify(name.slice(0, 100))} cannot be a name in PostgreSQL`, {
    remedy: `Rename it to between 1 and ${MAX_NAME_BYTES} bytes of text.`,
  });
}

/** A column that has only been NULL waits until its type is known. */
export const isTyped = ({ type }: Column): boolean => type.kind !== 'unknown';

function definitionOf({ name, type }: Column, inKey: boolean): string {
  const sqlType = sqlTypeOf(type);
  // json has no equality.
  return `${quoteIdentifier(checkedName(name))} ${inKey ? sqlType.replace(/^json\b/, 'jsonb') : sqlType}`;
}

/** Only the key is constrained: the source enforces the rest, and may relax it at any time. */
export function createTable(table: TableName, columns: readonly Column[], key: readonly string[]): string {
  checkedName(table.name);
  const inKey = ({ name }: Column): boolean => key.includes(name);
  const parts = columns.filter((column) => isTyped(column) || inKey(column)).map((c) => definitionOf(c, inKey(c)));
  const constraint = columns.some((column) => inKey(column) && column.nullable) ? 'unique' : 'primary key';
  if (key.length > 0) parts.push(`${constraint} (${key.map(quoteIdentifier).join(', ')})`);
  return `create table ${quoteTable(table)} (${parts.join(', ')})`;
}

export const addColumn = (column: Column): string => `add column if not exists ${definitionOf(column, false)}`;
