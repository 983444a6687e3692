import { type TableSchema, TailraceError } from '@tailrace/core';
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

export function followedOf(schema: TableSchema, key: readonly string[], last: Followed | undefined): Followed {
  const columns = schema.columns.flatMap((column) => {
    const { name, type, nullable } = column;
    if (isTyped(column)) return [{ name, type: sqlTypeOf(type), nullable }];
    return (last?.columns ?? []).filter((known) => known.name === name).map((known) => ({ ...known, nullable }));
  });
  return { key, columns };
}

export interface SchemaChange {
  readonly source: string;
  readonly target: Target;
  readonly schema: TableSchema;
  readonly last: Followed | undefined;
  readonly next: Followed;
  isEmpty(): Promise<boolean>;
}

async function retype(column: TargetColumn, from: string, to: string, change: SchemaChange): Promise<string[]> {
  if (from === to || column.type === to || column.generated || !holds(column.type, from)) return [];
  const alter = `alter column ${column.sql} type ${to}`;
  if (column.type === from && (await change.isEmpty())) return [`${alter} using ${column.sql}::text::${to}`];
  if (holds(column.type, to)) return [];
  if (holds(to, column.type)) return [alter];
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
  const { source, target, schema, last, next } = change;
  checkKey(change);
  const actions = schema.columns.filter((column) => isTyped(column) && !target.columns.has(column.name)).map(addColumn);
  for (const column of target.columns.values()) {
    const was = last?.columns.find(({ name }) => name === column.name);
    const now = next.columns.find(({ name }) => name === column.name);
    const required = column.notNull && !column.hasDefault;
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
