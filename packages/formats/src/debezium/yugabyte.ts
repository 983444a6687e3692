import { createHash } from 'node:crypto';
import { type Change, toJsonText } from '@tailrace/core';
import { asInt64, isMembers, isNumeric, type Members, numeralOf, setMember } from '../values/carriers.ts';
import { askFor, quoted, refuse } from '../values/faults.ts';
import { instantOfNanos, NANOS } from '../values/temporal.ts';
import { type ConnectSchema, ROUTING_FIELD } from './connect.ts';

// YugabyteDB's connectors wrap each column in a cell, `{ value, set }`. A column that was not sent has no cell.

export interface ImageMode {
  /** Whether an update's new row has only its key and the columns that changed. */
  readonly isPartial: boolean;
  /** The changes whose old row has true values beyond its key. */
  readonly oldValues: readonly Change['op'][];
  readonly fullImages: boolean;
}

const CHANGE: ImageMode = { isPartial: true, oldValues: [], fullImages: false };
const CHANGE_OLD_NEW: ImageMode = { ...CHANGE, oldValues: ['update'] };
const DEFAULT: ImageMode = { ...CHANGE, isPartial: false };
const FULL: ImageMode = { isPartial: false, oldValues: ['update', 'delete'], fullImages: true };

/** By the name of a stream's before-image mode, or of a table's replica identity. */
export const IMAGE_MODES = {
  CHANGE,
  CHANGE_OLD_NEW,
  MODIFIED_COLUMNS_OLD_AND_NEW_IMAGES: CHANGE_OLD_NEW,
  DEFAULT,
  NOTHING: DEFAULT,
  FULL_ROW_NEW_IMAGE: { ...DEFAULT, oldValues: ['delete'] } as ImageMode,
  FULL,
  ALL: FULL,
} as const;

export type YugabyteMode = keyof typeof IMAGE_MODES;

/** As `source.connector` names the gRPC connector. */
export const YUGABYTE = 'yugabytedb';

const notACell = (name: string): never =>
  refuse(
    `its column ${quoted(name)} is not a { value, set } cell`,
    'If the connector does not wrap columns, give the format yugabyte: false.',
  );

const isCell = (raw: unknown): raw is Members =>
  isMembers(raw) && 'value' in raw && Object.keys(raw).length === (typeof raw.set === 'boolean' ? 2 : 1);

/** A row's plain values, with undefined for each column that was not sent. Null if none was. */
export function unwrapRow(cells: Members | null): Members | null {
  if (!cells) return null;
  const row: Record<string, unknown> = {};
  let isEmpty = true;
  for (const name of Object.keys(cells)) {
    const cell = cells[name];
    if (name === ROUTING_FIELD) row[name] = cell;
    else if (cell !== null && !isCell(cell)) notACell(name);
    else setMember(row, name, cell === null || cell.set === false ? undefined : cell.value);
    isEmpty &&= row[name] === undefined;
  }
  return isEmpty ? null : row;
}

/** The schema of what a column's cell holds. */
export function unwrapNode({ field = '', fields }: ConnectSchema): ConnectSchema {
  return { ...(fields?.find((member) => member.field === 'value') ?? notACell(field)), field };
}

/** Read as they stand, cells would pass for JSON columns, and the NULLs that `PGCompatible` makes up for real ones. */
export function checkNotYugabyte({ connector }: Members, row: Members | null): void {
  if (connector !== YUGABYTE && !(row && looksWrapped(row))) return;
  askFor(
    "it seems to come from one of YugabyteDB's connectors",
    "Give the format the stream's before-image mode, as in yugabyte: 'CHANGE', or yugabyte: false if columns are not wrapped and updates carry whole rows.",
  );
}

function looksWrapped(row: Members): boolean {
  let hasCell = false;
  for (const name in row) {
    if (row[name] === null) continue;
    if (!isCell(row[name])) return false;
    hasCell = true;
  }
  return hasCell;
}

/** A hybrid time is microseconds above a counter of 12 bits. This is the start of 2016, before YugabyteDB's time. */
const EARLIEST_HYBRID_TIME = 1_451_606_400_000_000n << 12n;

/** The gRPC connector's `ts_ms` is nonsense in the releases that have no `commit_time`. */
export function hybridCommitTime({ commit_time: raw }: Members): string | null {
  const time = asInt64(raw ?? 0);
  return time < EARLIEST_HYBRID_TIME ? null : instantOfNanos((time >> 12n) * NANOS.us);
}

/** A change's own place in the log. All changes of a transaction share a hybrid time, so that is none. */
function placeOf({ lsn }: Members): string | undefined {
  if (typeof lsn === 'string' && lsn.includes(':')) return lsn;
  return isNumeric(lsn) && Number(numeralOf(lsn)) < EARLIEST_HYBRID_TIME ? numeralOf(lsn) : undefined;
}

/**
 * A connector that restarts sends changes again, and a partial update cannot be applied once its row has been deleted.
 * An id that a repeat shares lets `deduplicate()` remove it.
 */
export function withLastingId(change: Change, source: Members): Change {
  const place = placeOf(source);
  if (place === undefined || !change.key) return change;
  const { table, transaction, op, key, after } = change;
  // Sorted, as a restart may reorder the columns. A place is one tablet's, and a snapshot's rows share one.
  const values = Object.entries(after ?? key).sort(([a], [b]) => (a < b ? -1 : 1));
  const digest = createHash('sha256').update(toJsonText([place, transaction, op, values]));
  return { ...change, id: `${table}@${digest.digest('base64url').slice(0, 22)}` };
}
