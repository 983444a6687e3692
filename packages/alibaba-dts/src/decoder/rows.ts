import { type Change, isWhole, type Row, type Value } from '@tailrace/core';
import {
  arrival,
  askFor,
  deletion,
  type Field,
  inColumn,
  quoted,
  refuse,
  type Stamp,
  setMember,
  tablesOption,
  update,
} from '@tailrace/formats/authoring';
import type { Assumptions } from './options.ts';
import type { Cell, DtsRecord, Image } from './record.ts';
import type { RowRecord, Shape, Shapes } from './shapes.ts';

export type RowOp = 'snapshot' | 'insert' | 'update' | 'delete';

/** The vendor's SDK takes an empty image for none. */
function imageOf(sent: DtsRecord['beforeImages'], columns: number): Image | null {
  if (typeof sent === 'string') return refuse('it has text in place of a row, and DTS does not say what that means');
  if (!sent?.length) return null;
  return sent.length === columns ? sent : refuse(`it has ${sent.length} values for ${columns} columns`);
}

function hasFields(record: DtsRecord): record is RowRecord {
  return Array.isArray(record.fields) && record.fields.length > 0;
}

/** Reads the records that hold a row. */
export class Rows {
  readonly #emptyNull: Assumptions['emptyNull'];

  constructor({ emptyNull }: Assumptions) {
    this.#emptyNull = emptyNull;
  }

  changeOf(op: RowOp, record: DtsRecord, shapes: Shapes, stamp: Stamp): Change {
    if (!hasFields(record)) return refuse(`it is ${record.operation}, but lists no columns`);
    const { length } = record.fields;
    const before = op === 'update' || op === 'delete' ? imageOf(record.beforeImages, length) : null;
    const after = op === 'delete' ? null : imageOf(record.afterImages, length);
    if (!(op === 'delete' ? before : after)) refuse(`it is ${record.operation}, but holds no row`);
    const isPartial = (op === 'update' && !before) || this.#lacksColumns(before) || this.#lacksColumns(after);
    const shape = shapes.of(record, before, after, isPartial);
    const { layout } = shape;
    const [oldRow, newRow] = [before && this.#rowOf(before, shape), after && this.#rowOf(after, shape)];
    if (isPartial) complete(op, shape, oldRow, newRow);
    if (op === 'update') return update(layout, stamp, oldRow, newRow as Row);
    return op === 'delete' ? deletion(layout, stamp, oldRow as Row) : arrival(op, layout, stamp, newRow as Row);
  }

  #lacksColumns(image: Image | null): boolean {
    if (image) for (const cell of image) if (cell?.EmptyObject && this.#isAbsent(cell)) return true;
    return false;
  }

  #isAbsent({ EmptyObject }: Cell): boolean {
    if (EmptyObject === 'NONE' || this.#emptyNull) return EmptyObject === 'NONE' || this.#emptyNull === 'absent';
    return askFor(
      'it holds EmptyObject.NULL, and DTS does not say whether that is NULL or a column that was not sent',
      "Compare the row with the database, and set assume: { emptyNull: 'null' } or 'absent'.",
    );
  }

  #rowOf(image: Image, { layout, columns }: Shape): Row {
    const row: Row = {};
    let at = 0;
    try {
      for (; at < image.length; at++) {
        const cell = image[at];
        const { name, read } = columns[at] as Field;
        if (cell && !cell.EmptyObject) setMember(row, name, read(cell));
        else if (!cell || !this.#isAbsent(cell)) setMember<Value>(row, name, null);
      }
    } catch (error) {
      throw inColumn(layout.table, (columns[at] as Field).name, error);
    }
    return row;
  }
}

/** Gives an update the key columns that it left alone, and refuses a change that cannot be applied without guessing. */
function complete(op: RowOp, { layout: { table, schema } }: Shape, before: Row | null, after: Row | null): void {
  if (op === 'insert' || op === 'snapshot') {
    const missing = schema.columns.find(({ name }) => !Object.hasOwn(after as Row, name))?.name ?? '';
    refuse(`its new row of ${quoted(table)} lacks column ${quoted(missing)}`, 'Have the source log whole rows.');
  }
  if (schema.key.length === 0 && !isWhole(before, schema)) {
    askFor(
      `${quoted(table)} has no primary key and its old rows are not whole, so the row cannot be found`,
      `Set ${tablesOption(table, 'key: [...]')}, or have the source log whole rows.`,
    );
  }
  for (const name of schema.key) {
    if (after && before && !Object.hasOwn(after, name) && Object.hasOwn(before, name)) {
      setMember(after, name, before[name] ?? null);
    }
  }
}
