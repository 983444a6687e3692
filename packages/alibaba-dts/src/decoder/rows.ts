import type { Change, Row, Value } from '@tailrace/core';
import {
  arrival,
  askFor,
  completeKey,
  deletion,
  type Field,
  inColumn,
  refuse,
  requireWhole,
  type Stamp,
  setMember,
  update,
  withoutDoubtfulNulls,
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
    const [sentRow, newRow] = [before && this.#rowOf(before, shape), after && this.#rowOf(after, shape)];
    const oldRow = sentRow && shape.doubtsOldNulls ? withoutDoubtfulNulls(layout.schema, sentRow) : sentRow;
    if (isPartial && (op === 'insert' || op === 'snapshot')) requireWhole(layout, newRow as Row);
    else if (isPartial) completeKey(layout, oldRow, newRow);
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
