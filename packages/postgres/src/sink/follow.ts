import { type Change, type TableSchema, TailraceError } from '@tailrace/core';
import { isUniqueBy, sameColumns, type Target, type TargetColumn } from './catalog.ts';
import { addColumn, isTyped } from './ddl.ts';
import { holds, sqlTypeOf } from './types.ts';

/**
 * A source table as the sink last saw it. Only this tells a change at the source, which the target should follow, from
 * a target that the user made different on purpose.
 */
export interface Followed {
  readonly key: readonly string[];
  readonly columns: readonly { readonly name: string; readonly type: string; readonly nullable: boolean }[];
}

/** `mapRows()` learns a schema from its results, so that of an update or delete may lack columns that rows have. */
export const showsAllColumns = ({ op }: Change): boolean => op === 'insert' || op === 'snapshot' || op === 'ddl';

/** Only a `ddl` change says that a column is gone. */
export function followedOf(change: Change, key: readonly string[], last: Followed | undefined): Followed {
  const all = change.schema.columns;
  const typed = all.filter(isTyped).map(({ name, type, nullable }) => ({ name, type: sqlTypeOf(type), nullable }));
  const kept = (last?.columns ?? []).filter(({ name }) => {
    const column = all.find((other) => other.name === name);
    return column ? !isTyped(column) : change.op !== 'ddl';
  });
  return { key, columns: [...typed, ...kept].sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

export interface SchemaChange {
  readonly source: string;
  readonly target: Target;
  readonly schema: TableSchema;
  /** Whether a column that `schema` lacks is known to be missing. */
  readonly complete: boolean;
  readonly last: Followed | undefined;
  readonly next: Followed;
  isEmpty(): Promise<boolean>;
}

async function retype(column: TargetColumn, from: string, to: string, change: SchemaChange): Promise<string[]> {
  if (from === to || column.type === to || column.generated || !holds(column.type, from)) return [];
  const alter = `alter column ${column.sql} type ${to}`;
  const converted = `${alter} using ${column.sql}::text::${to}`;
  if (holds(column.type, to)) return [];
  if (column.type === from && (await change.isEmpty())) return [converted];
  // By way of text, a `real` 0.1 stays 0.1.
  if (holds(to, column.type)) return [column.type === 'real' ? converted : alter];
  throw new TailraceError('schema', `column "${column.name}" of ${change.source} changed from ${from} to ${to}`, {
    remedy: `Convert the existing rows as the source did, with ALTER TABLE ${change.target.sql} ALTER COLUMN ${column.sql} TYPE ${to} USING ..., and start again.`,
  });
}

function checkKey({ source, target, last, next }: SchemaChange): void {
  if (!last || sameColumns(last.key, next.key) || !isUniqueBy(target, last.key) || isUniqueBy(target, next.key)) return;
  throw new TailraceError('schema', `the key of ${source} changed from (${last.key}) to (${next.key})`, {
    remedy: `Change the primary key of ${target.name} likewise, and start again.`,
  });
}

/** The `ALTER TABLE` actions that let a target take a source table's rows. None of them loses a value. */
export async function alterationsFor(change: SchemaChange): Promise<string[]> {
  const { source, target, schema, complete, last, next } = change;
  checkKey(change);
  const actions = schema.columns.filter((column) => isTyped(column) && !target.columns.has(column.name)).map(addColumn);
  for (const column of target.columns.values()) {
    const was = last?.columns.find(({ name }) => name === column.name);
    const now = next.columns.find(({ name }) => name === column.name);
    const required = complete && column.notNull && !column.hasDefault;
    if (was && now) actions.push(...(await retype(column, was.type, now.type, change)));
    const relaxed = now ? column.notNull && now.nullable && !was?.nullable : required;
    if (was && relaxed && !next.key.includes(column.name)) {
      actions.push(`alter column ${column.sql} drop not null`);
    } else if (required && !target.hasTriggers && !schema.columns.some(({ name }) => name === column.name)) {
      throw new TailraceError('schema', `${target.name} requires column "${column.name}", which ${source} lacks`, {
        remedy: 'Give the column a default, or drop its NOT NULL.',
      });
    }
  }
  return actions;
}
