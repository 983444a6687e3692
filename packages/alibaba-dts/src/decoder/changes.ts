import type { Change } from '@tailrace/core';
import { askFor, refuse } from '@tailrace/formats/authoring';
import { ddlChanges } from './ddl.ts';
import { Names } from './names.ts';
import type { DecoderSettings } from './options.ts';
import type { DtsRecord, Operation, SourceType } from './record.ts';
import { type RowOp, Rows } from './rows.ts';
import { Shapes } from './shapes.ts';
import { instantAt } from './times.ts';

const ROW_OPS = new Map<Operation, RowOp>([
  ['INSERT', 'insert'],
  ['UPDATE', 'update'],
  ['DELETE', 'delete'],
  ['INIT', 'snapshot'],
]);
const MARKERS = new Set<Operation>(['BEGIN', 'COMMIT', 'ROLLBACK', 'ABORT', 'HEARTBEAT', 'CHECKPOINT']);

/** Whether a record holds a row or a statement, as opposed to marking a place in the feed. */
export function holdsData({ operation, beforeImages, afterImages }: DtsRecord): boolean {
  if (MARKERS.has(operation)) return false;
  if (operation === 'DDL' || (operation !== 'INIT' && ROW_OPS.has(operation))) return true;
  return Boolean(beforeImages?.length || afterImages?.length);
}

/** The source's own id for a record's transaction. MySQL's `sourceTxid` is always 0. */
export const transactionOf = ({ tags, sourceTxid }: DtsRecord): string | null =>
  tags.GTID || (sourceTxid === '0' ? null : sourceTxid || null);

/** Turns records that hold data into changes. */
export class ChangeReader {
  readonly #settings: DecoderSettings;
  readonly #warn: (message: string) => void;
  readonly #names: Names;
  readonly #rows: Rows;
  readonly #shapes = new Map<SourceType, Shapes>();
  #second = -1;
  #committedAt = '';

  constructor(settings: DecoderSettings, warn: (message: string) => void = () => {}) {
    this.#settings = settings;
    this.#warn = warn;
    this.#names = new Names(settings);
    this.#rows = new Rows(settings.assume);
  }

  read(record: DtsRecord, id: string, version: string, transaction: string | null): Change[] {
    const { operation, sourceTimestamp } = record;
    if (sourceTimestamp !== this.#second)
      [this.#second, this.#committedAt] = [sourceTimestamp, instantAt(sourceTimestamp)];
    const stamp = { id, version, transaction, committedAt: this.#committedAt };
    if (operation === 'DDL') {
      return ddlChanges(record, stamp, { names: this.#names, settings: this.#settings, warn: this.#warn });
    }

    const op =
      ROW_OPS.get(operation) ?? refuse(`it holds data, and DTS does not say what operation ${operation} means`);
    const shapes = this.#shapesOf(record.source.sourceType);
    if (!shapes.isIncluded(record)) return [];
    if (op === 'snapshot' && !this.#settings.assume.init) {
      askFor(
        'it holds a row, and DTS does not say what operation INIT means',
        "If these are the rows of a full load, set assume: { init: 'snapshot' }.",
      );
    }
    return [this.#rows.changeOf(op, record, shapes, stamp)];
  }

  #shapesOf(source: SourceType): Shapes {
    const known = this.#shapes.get(source);
    if (known) return known;
    const shapes = new Shapes(source, this.#names, this.#settings);
    this.#shapes.set(source, shapes);
    return shapes;
  }
}
