import { z } from 'zod';
import type { Batch } from '../contracts/batch.ts';
import type { AnyChange, Change, Row, Update } from '../model/change.ts';
import { TailraceError } from '../model/error.ts';
import { asInsert, isWhole, splitMove } from '../model/images.ts';
import { parseOptions } from '../model/options.ts';
import type { TableSchema } from '../model/schema.ts';
import { KeptRows } from './kept-rows.ts';
import { stateIdSchema, ttlSchema } from './kept-values.ts';
import { eachRecord, type Operator, operator } from './operator.ts';
import { requireChange } from './require-change.ts';

export interface CompleteRowsOptions {
  /** Names the state in the store. The default is made of the sources' ids, so a second use on them needs one. */
  readonly id?: string;
  /** Milliseconds after a row's last change at which it is forgotten. Default: never. */
  readonly ttl?: number;
}

const NAME = 'completeRows()';

const optionsSchema = z.strictObject({ id: stateIdSchema.optional(), ttl: ttlSchema });

const completedSchemas = new WeakMap<TableSchema, TableSchema>();

function completed(schema: TableSchema): TableSchema {
  // Rows without a key cannot be kept.
  if (schema.fullImages || schema.key.length === 0) return schema;
  const whole = completedSchemas.get(schema) ?? { columns: schema.columns, key: schema.key, fullImages: true };
  completedSchemas.set(schema, whole);
  return whole;
}

/** Keeps the latest row of each key, and fills in absent columns and before images from it. */
export function completeRows<C extends AnyChange>(options: CompleteRowsOptions = {}): Operator<C, C> {
  const { id: givenId, ttl } = parseOptions('completeRows', optionsSchema, options);

  return operator(NAME, (batch: Batch<C>) => {
    const { epoch, origins } = batch;
    const sources = [...new Set(origins.map(({ source }) => source))].sort();
    const id = givenId ?? `completeRows:${sources.join('+')}`;
    const tables = new Map(Array.from(batch.tables, ([table, schema]) => [table, completed(schema)]));
    if (epoch.opening) {
      epoch.declareState(id, { fillFrom: origins });
      return { ...batch, tables };
    }

    const rows = new KeptRows(epoch, id, ttl);
    const awaitsBackfill = ({ table }: Change): boolean =>
      ttl === undefined && sources.every((source) => epoch.isBackfilling(source, table));
    const records = eachRecord<C, Change>(NAME, batch, (record, output) => {
      const change = requireChange(record);
      output.push(...complete({ ...change, schema: completed(change.schema) }, rows, awaitsBackfill));
    });
    rows.tidy(batch.records.length);
    return { ...batch, tables, records: records as C[] };
  });
}

/** In a table that `awaitsBackfill`, a row that is not kept is one that no later step has seen, and that a backfill will bring. */
function complete(change: Change, rows: KeptRows, awaitsBackfill: (change: Change) => boolean): Change[] {
  const { table, key, schema } = change;
  if (change.op === 'truncate') rows.truncate(table);
  if (!key) return [change];

  if (change.op === 'snapshot' || change.op === 'insert') {
    rows.set(table, key, change.after);
    return [change];
  }
  const oldKey = (change.op === 'update' && change.oldKey) || key;
  const kept = rows.get(table, oldKey);
  const known = overlay(schema, kept, change.before);
  // A column that a kept row lacks was added since, and was NULL.
  const before = kept ? withNulls(schema, known) : isWhole<Row>(known, schema) ? known : null;

  if (change.op === 'update') {
    const after = overlay(schema, known, change.after);
    if (!isWhole(after, schema)) return awaitsBackfill(change) ? [] : neverSeen(change);
    if (change.oldKey) rows.delete(table, oldKey);
    rows.set(table, key, after);
    if (before) return [{ ...change, before, after }];
    return awaitsBackfill(change) ? [asInsert(change)] : splitMove(change);
  }
  rows.delete(table, key);
  if (before) return [{ ...change, before } as Change];
  return awaitsBackfill(change) ? [] : [change];
}

/** The table's columns as `sent` has them, or else as `base` has. */
function overlay({ columns }: TableSchema, base: Partial<Row> | undefined, sent: Partial<Row> | null): Partial<Row> {
  return Object.fromEntries(columns.map(({ name }) => [name, sent?.[name] === undefined ? base?.[name] : sent[name]]));
}

function withNulls({ columns }: TableSchema, row: Partial<Row>): Row {
  return Object.fromEntries(columns.map(({ name }) => [name, row[name] ?? null]));
}

function neverSeen({ table }: Update): never {
  throw new TailraceError('record', `an update of ${table} lacks columns, and its row was never seen or has expired`, {
    remedy: 'Backfill the table, lengthen the ttl, or have the source send full row images.',
  });
}
