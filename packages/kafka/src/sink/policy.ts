import {
  type Change,
  isWhole,
  keyText,
  missingImages,
  type Row,
  splitMove,
  type TableSchema,
  TailraceError,
  type Update,
} from '@tailrace/core';
import type { TablePattern } from '@tailrace/relational';
import { type Policy, type SinkSettings, TABLE_MARK } from './options.ts';

export function policyFor(table: string, { partitionBy }: SinkSettings): Policy {
  if (!Array.isArray(partitionBy)) return partitionBy;
  const dot = table.indexOf('.');
  const name = { schema: table.slice(0, Math.max(dot, 0)), name: table.slice(dot + 1) };
  const matches = (patterns: readonly TablePattern[]): boolean => {
    const hits = patterns.filter((pattern) => pattern.select([name], [name.schema]).length > 0);
    return hits.length > 0 && !hits.some(({ negated }) => negated);
  };
  return partitionBy.find(({ tables }) => matches(tables))?.by ?? 'key';
}

/** A policy in words. Layouts store these, so they must not change. */
export function describePolicy(policy: Policy, { format, key }: SinkSettings): string {
  if (typeof policy === 'object') return `columns ${policy.columns.join(', ')}`;
  if (policy === 'table') return 'table';
  const own = typeof key === 'string' && key !== 'key' ? `the field ${key}` : 'key';
  return `${policy === 'tableAndKey' ? 'table and ' : ''}${format.encodeKey ? "the format's key" : own}`;
}

/** Refuses a table whose changes could not be placed without guessing. */
export function checkColumns(columns: readonly string[], table: string, schema: TableSchema): void {
  const known = schema.columns.map(({ name }) => name);
  const unknown = columns.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new TailraceError('config', `partitionBy names the column "${unknown}", which ${table} does not have`, {
      remedy: `Name one of ${known.join(', ')}, or give each table a rule of its own.`,
    });
  }
  if (!schema.fullImages && columns.some((name) => !schema.key.includes(name)))
    throw needsImages(columns, table, schema);
}

function needsImages(columns: readonly string[], table: string, schema: TableSchema): TailraceError {
  return missingImages(`Partitioning outside the row's key (${columns.join(', ')}) needs whole rows`, table, schema);
}

/** The values of a row's partition columns, as text to hash. */
export function columnsText(
  columns: readonly string[],
  { table, schema }: Change,
  key: Partial<Row> | null,
  image: Partial<Row> | null,
): string {
  const values = columns.map((name) => (key && Object.hasOwn(key, name) ? key[name] : image?.[name]));
  if (!values.includes(undefined)) return keyText(values);
  checkColumns(columns, table, schema);
  throw needsImages(columns, table, schema);
}

/** A table's own topic. Characters that Kafka does not allow in a name become `_`. */
export const fillTemplate = (template: string, table: string): string =>
  template.replaceAll(TABLE_MARK, table.replace(/[^\w.-]/gu, '_'));

export interface Addressed {
  readonly change: Change;
  readonly topic: string;
}

/** An update as it is, or if its row moves, as a delete in the old place and a whole insert in the new. */
export function placeUpdate(
  update: Update,
  policy: Policy,
  topicOf: (change: Change) => string,
  asksRow: boolean,
): Addressed[] {
  const { before, oldKey, key, schema } = update;
  const topic = topicOf(update);
  const wasIn =
    asksRow && isWhole<Row>(before, schema) ? topicOf({ ...update, key: oldKey ?? key, after: before }) : topic;
  const columns = typeof policy === 'object' ? policy.columns : undefined;
  if (!oldKey && wasIn === topic && !columns) return [{ change: update, topic }];

  // A column that is absent after the update kept its value.
  const after = { ...before, ...update.after };
  const stays = columns && columnsText(columns, update, key, before) === columnsText(columns, update, key, after);
  if (!oldKey && wasIn === topic && stays) return [{ change: update, topic }];
  const [departure, arrival] = splitMove({ ...update, after });
  return [
    { change: departure, topic: wasIn },
    { change: arrival, topic },
  ];
}
