import type { Delete, Insert, Row, Update } from './change.ts';
import { TailraceError } from './error.ts';
import type { TableSchema } from './schema.ts';

/** Whether an image has every column of its table. */
export function isWhole<R extends object>(image: Partial<R> | null, schema: TableSchema): image is R {
  return image !== null && schema.columns.every(({ name }) => (image as Row)[name] !== undefined);
}

/** The key's columns of an image, or null for a table without a key. */
export function keyOf<R extends object>(image: Partial<R>, schema: TableSchema): Partial<R> | null {
  if (schema.key.length === 0) return null;
  return Object.fromEntries(schema.key.map((name) => [name, (image as Row)[name]])) as Partial<R>;
}

/** The error for a step that would have to guess a column. `need` reads like "whereRows() needs whole rows". */
export function missingImages(need: string, table: string, schema: TableSchema): TailraceError {
  const setting = schema.fullImagesSetting ?? 'have the source send full row images';
  return new TailraceError('config', `${need}, but updates and deletes of ${table} do not carry every column`, {
    remedy: `Put completeRows() before this step, or ${setting}.`,
  });
}

/** An update as the row's departure from its old place. */
export function asDelete<R extends object>(update: Update<R>): Delete<R> {
  const { oldKey, ...rest } = update;
  const key = oldKey ?? update.key;
  return { ...rest, op: 'delete', key, before: update.before ?? key ?? {}, after: null };
}

/** An update as the whole row's arrival in a new place. */
export function asInsert<R extends object>(update: Update<R>): Insert<R> {
  const { oldKey: _, after, ...rest } = update;
  if (!isWhole(after, update.schema))
    throw missingImages('A row that moves must be whole', update.table, update.schema);
  return { ...rest, op: 'insert', before: null, after };
}

/** A row that moves between keys or partitions, as a delete and then an insert, each with an id and a version of its own. */
export function splitMove<R extends object>(update: Update<R>): [Delete<R>, Insert<R>] {
  return [
    { ...asDelete(update), id: `${update.id}.0`, version: `${update.version}.0` },
    { ...asInsert(update), id: `${update.id}.1`, version: `${update.version}.1` },
  ];
}
