import { createHash } from 'node:crypto';
import {
  type Catalog,
  type Change,
  isChange,
  isWhole,
  keyText,
  missingImages,
  type Row,
  splitMove,
  type TableSchema,
  TailraceError,
  type Update,
} from '@tailrace/core';
import type { SinkSettings } from './options.ts';

type Partitioning = Pick<SinkSettings, 'partitionKey' | 'ordered'>;
type Selector = NonNullable<SinkSettings['partitionKey']>;

/** A record and the key that it travels under, if it has one. */
export interface Placed {
  readonly record: unknown;
  readonly key: string | undefined;
}

const MAX_KEY_LENGTH = 256;
const LONE_SURROGATE = /\p{Surrogate}/u;

export const digestOf = (input: string | Uint8Array): string => createHash('sha256').update(input).digest('hex');

/** The key itself where Kinesis accepts it, else its digest. */
export function validKey(key: string): string {
  return key === '' || key.length > MAX_KEY_LENGTH || LONE_SURROGATE.test(key) ? digestOf(key) : key;
}

/** Refuses tables whose changes could not be placed without guessing. */
export function checkTables(tables: Catalog, selector: Selector | undefined): void {
  if (!selector) return;
  for (const [table, schema] of tables) {
    if (Array.isArray(selector)) checkColumns(selector, table, schema);
    const readsKeyAlone = Array.isArray(selector) && selector.every((name) => schema.key.includes(name));
    if (!readsKeyAlone && !schema.fullImages) throw needsImages(selector, table, schema);
  }
}

/** A record under its key. A row that moves becomes a delete under the old key and a whole row under the new one. */
export function place(record: unknown, partitioning: Partitioning): Placed[] {
  if (!isChange(record)) return [{ record, key: keyOfPlain(record, partitioning.partitionKey) }];
  if (record.op === 'truncate' || record.op === 'ddl') return [{ record, key: record.table }];
  if (record.op === 'update') return placeUpdate(record, partitioning);
  return [{ record, key: keyOfRow(record, record.key, record.after ?? record.before, partitioning) }];
}

function placeUpdate(update: Update, partitioning: Partitioning): Placed[] {
  // A column that is absent after the update kept its value.
  const after = update.before ? { ...update.before, ...update.after } : update.after;
  const from = keyOfRow(update, update.oldKey ?? update.key, update.before, partitioning);
  const to = keyOfRow(update, update.key, after, partitioning);
  if (from === to && !update.oldKey) return [{ record: update, key: to }];
  const [departure, arrival] = splitMove({ ...update, after });
  return [
    { record: departure, key: from },
    { record: arrival, key: to },
  ];
}

function keyOfRow(
  { table, schema }: Change,
  key: Partial<Row> | null,
  image: Partial<Row> | null,
  { partitionKey: selector, ordered }: Partitioning,
): string | undefined {
  if (!selector) {
    if (key) return keyText(key);
    // Any two changes of a keyless table may concern the same row, so only the table's order is safe.
    return ordered ? table : undefined;
  }
  if (typeof selector === 'function') {
    if (!isWhole<Row>(image, schema)) throw lacksColumns(selector, table, schema);
    return textOf(selector(image, table));
  }
  const values = selector.map((name) => (key && Object.hasOwn(key, name) ? key[name] : image?.[name]));
  if (values.includes(undefined)) {
    checkColumns(selector, table, schema);
    throw lacksColumns(selector, table, schema);
  }
  return keyText(values);
}

function keyOfPlain(record: unknown, selector: Selector | undefined): string | undefined {
  if (typeof selector === 'function') return textOf(selector(record as Row, undefined));
  const fields: Partial<Row> = Object(record);
  if (!selector) return fields.key === undefined ? undefined : textOf(fields.key);
  const absent = selector.find((name) => fields[name] === undefined);
  if (absent) throw new Error(`it has no field "${absent}", which partitionKey names`);
  return keyText(selector.map((name) => fields[name]));
}

function textOf(key: unknown): string {
  if (key === undefined) throw new Error('the partitionKey function returned undefined');
  if (key instanceof Promise) {
    key.catch(() => {});
    throw new TailraceError('config', 'the partitionKey function returned a promise', {
      remedy: 'Look the key up in an earlier step, such as mapBatch(), and return it directly.',
    });
  }
  return keyText([key]);
}

function checkColumns(names: readonly string[], table: string, schema: TableSchema): void {
  const columns = schema.columns.map(({ name }) => name);
  const unknown = names.find((name) => !columns.includes(name));
  if (unknown === undefined) return;
  throw new TailraceError('config', `partitionKey names the column "${unknown}", which ${table} does not have`, {
    remedy: `Name one of ${columns.join(', ')}, or give a function.`,
  });
}

/** Where a table has full images, the fault is one row's: `completeRows()` passes on what it cannot complete. */
function lacksColumns(selector: Selector, table: string, schema: TableSchema): TailraceError {
  if (!schema.fullImages) return needsImages(selector, table, schema);
  return new TailraceError('record', 'its old row is not known, so neither is its partition key', {
    remedy:
      'completeRows() knows only the rows that it has seen: backfill the table, lengthen its ttl, or have the source send full row images.',
  });
}

function needsImages(selector: Selector, table: string, schema: TableSchema): TailraceError {
  const subject = Array.isArray(selector)
    ? `A partitionKey outside the row's key (${selector.join(', ')})`
    : 'A partitionKey function';
  return missingImages(`${subject} needs whole rows`, table, schema);
}
