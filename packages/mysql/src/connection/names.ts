import { TailraceError } from '@tailrace/core';
import mysql from 'mysql2/promise';

/** The catalog's own spelling of a table's name. `schema` is its database. */
export interface TableName {
  readonly schema: string | undefined;
  readonly name: string;
}

/** Where sinks keep their checkpoints, in the database that they write to. No pattern selects these tables. */
export const BOOKKEEPING_PREFIX = '_tailrace_';

export const quoteIdentifier = (name: string): string => `\`${name.replaceAll('`', '``')}\``;
/** Relies on the pinned `sql_mode`, in which a backslash escapes. */
export const quoteLiteral = (text: string): string => mysql.escape(text);

const partsOf = ({ schema, name }: TableName): string[] => (schema === undefined ? [name] : [schema, name]);

/** For SQL. */
export const quoteTable = (table: TableName): string => partsOf(table).map(quoteIdentifier).join('.');

/** For `Change.table` and `Resource.name`: `shop.Users`. A part that would not read back has double quotes, as for any source. */
export const formatTableName = (table: TableName): string =>
  partsOf(table)
    .map((part) => (/[."`]|^\s|\s$/.test(part) ? `"${part.replaceAll('"', '""')}"` : part))
    .join('.');

const PART = /("(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`\s](?:[^."]*[^."\s])?)/.source;
const NAME = new RegExp(String.raw`^\s*(?:${PART}\s*\.\s*)?${PART}\s*$`);

function unquoted(part: string): string {
  const quote = /^["`]/.exec(part)?.[0];
  return quote ? part.slice(1, -1).replaceAll(quote + quote, quote) : part;
}

/** Reads a name with its letter case kept: the inverse of `formatTableName`. Backticks quote too. */
export function parseTableName(text: string): TableName {
  const [, schema, name] = NAME.exec(text) ?? [];
  if (name === undefined) {
    throw new TailraceError('config', `${JSON.stringify(text)} is not a table name`, {
      remedy: 'Write it as table or database.table, with backticks around a part that holds a dot.',
    });
  }
  return { schema: schema === undefined ? undefined : unquoted(schema), name: unquoted(name) };
}
