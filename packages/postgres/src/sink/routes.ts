import { TailraceError } from '@tailrace/core';
import { foldTableName, parseTableName, type TableName } from '../connection/names.ts';
import type { SinkSettings } from './options.ts';

/** The spellings under which a target may exist, best first, and the one to create if it does not. */
export interface Route {
  readonly spellings: readonly TableName[];
  readonly create: TableName;
}

/** A name that the user typed may be meant letter for letter, or as SQL would read it. */
export const typedRoute = (text: string): Route => ({
  spellings: [parseTableName(text), foldTableName(text)],
  create: foldTableName(text),
});

const exactRoute = (text: string): Route => ({ spellings: [parseTableName(text)], create: parseTableName(text) });

/** Whether a key of the `tables` option means a source table. A key without a schema matches in any. */
export function means(typed: string, source: string): boolean {
  const { schema, name } = parseTableName(source);
  return typedRoute(typed).spellings.some((key) => key.name === name && (key.schema ?? schema) === schema);
}

/** Where a source table's changes go. */
export function routeOf(source: string, { table, tables = {} }: SinkSettings): Route {
  if (table !== undefined) return typedRoute(table);
  if (typeof tables === 'function') {
    const renamed: unknown = tables(source) ?? source;
    if (typeof renamed === 'string') return exactRoute(renamed);
    throw new TailraceError('config', `the \`tables\` function gave no name for ${source}`, {
      remedy: 'Return a table name, or undefined to keep it.',
    });
  }
  const entries = Object.entries(tables);
  const entry = entries.find(([typed]) => typed === source) ?? entries.find(([typed]) => means(typed, source));
  return entry ? typedRoute(entry[1]) : exactRoute(source);
}

/** Throws now for a name that would fail later. */
export function checkNames({ table, tables = {} }: SinkSettings): void {
  const names = typeof tables === 'function' ? [] : Object.entries(tables).flat();
  for (const name of table === undefined ? names : [table]) parseTableName(name);
}
