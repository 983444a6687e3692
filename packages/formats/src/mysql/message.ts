import { type Change, messageText } from '@tailrace/core';
import { arrival, deletion, type Stamp, tableName, update } from '../changes/build.ts';
import type { Declarations } from '../changes/declared.ts';
import { type Layout, tablesOption } from '../changes/layout.ts';
import type { Shape } from '../changes/layouts.ts';
import { asInt64, isMembers, type Members, parseExactly } from '../values/carriers.ts';
import { askFor, quoted, refuse, within } from '../values/faults.ts';
import { instantOfNanos, NANOS, type Unit } from '../values/temporal.ts';

// What Canal's and Maxwell's messages have in common.

export type RowOp = 'snapshot' | 'insert' | 'update' | 'delete';

export const FULL_IMAGES_SETTING = 'set binlog_row_image to FULL';

export function parseMessage(bytes: Uint8Array, producer: string): Members & { readonly type: string } {
  const message = parseExactly(messageText(bytes));
  if (isMembers(message) && typeof message.type === 'string') return message as Members & { type: string };
  return refuse(`it is not a ${producer} message, which has a type`, 'Check that the source has the right format.');
}

export function tableOf({ database, table }: Members): string {
  if (typeof database === 'string' && typeof table === 'string' && table !== '') return tableName(database, table);
  return refuse('it names no database and table');
}

export function namesOf(raw: unknown, member: string): string[] {
  return Array.isArray(raw) && raw.every((name) => typeof name === 'string')
    ? raw
    : refuse(`its ${member} is not a list of names`);
}

export const rowOf = (raw: unknown, member: string): Members =>
  isMembers(raw) ? raw : refuse(`its ${member} holds no row`);

export function commitTime(raw: unknown, unit: Unit): string | null {
  try {
    return raw === undefined || raw === null || raw === 0 ? null : instantOfNanos(asInt64(raw) * NANOS[unit]);
  } catch (error) {
    throw within('its time', error);
  }
}

/** `names` are the columns of a message. With partial images, only the options can say what others the table has. */
export function shapeOf(declared: Declarations, table: string, key: readonly string[], names: Members): Shape {
  const fullImages = declared.fullImages(table) ?? true;
  const shape = { table, key, fullImages, fullImagesSetting: FULL_IMAGES_SETTING, omitsColumns: !fullImages };
  if (fullImages) return shape;
  const columns = declared.columnNames(table);
  const stray = Object.keys(names).find((name) => !columns.includes(name));
  if (stray === undefined) return shape;
  return askFor(
    `${quoted(table)} has partial images, so all its columns must be declared, and ${quoted(stray)} is not`,
    `Give the format ${tablesOption(table, `columns: { ${quoted(stray)}: 'text' }`)}.`,
  );
}

/** `old` holds only the columns that an update changed. */
export function changeOf(op: RowOp, layout: Layout, stamp: Stamp, data: Members, old: Members): Change {
  if (op === 'snapshot' || op === 'insert') return arrival(op, layout, stamp, layout.row(data));
  const { fullImages } = layout.schema;
  const row = fullImages ? layout.row(data) : layout.image(data);
  if (op === 'delete') return deletion(layout, stamp, row);
  return update(layout, stamp, { ...(fullImages ? row : layout.keyOf(row)), ...layout.image(old) }, row);
}
