import { type Change, type Epoch, TailraceError } from '@tailrace/core';
import { deleteRange, pastPrefix, shorten } from '../state/space.ts';
import { decodeRow, encodeRow, type Row, sameRow } from '../values/index.ts';
import { KeptTable } from './kept-table.ts';
import { prefixOf, RESET_REMEDY } from './manifest.ts';
import type { RowReader } from './row-reader.ts';

interface Edit {
  readonly key: string;
  readonly before: Row | undefined;
  after: Row | undefined;
  /** It was stored before a column was added. */
  readonly wasOutdated: boolean;
}

const MARK = new Uint8Array(0);

/** A table with a primary key. It knows each row's old values itself, so repeats and missing before images do no harm. */
export class KeyedTable extends KeptTable {
  /** By stored key. However often a row changes between flushes, views see only the net change. */
  #edits = new Map<string, Edit>();
  readonly #incompletePrefix = `${prefixOf(this.record.space)}i`;

  protected insert(image: object, record: object, reader: RowReader): void {
    const key = reader.key(image, record);
    if (key === undefined) throw reader.lacking("each row's key");
    this.#put(key, reader.row(image, record));
  }

  protected alter(change: Change & { readonly op: 'update' | 'delete' }, reader: RowReader): void {
    const { before, after } = change;
    const newKey = reader.key(after, change) ?? reader.key(change.key, change);
    const moved = change.op === 'update' ? reader.key(change.oldKey, change) : undefined;
    const oldKey = moved ?? (reader.hasSourceKey ? newKey : undefined) ?? reader.key(before, change) ?? newKey;
    if (oldKey === undefined || (after && newKey === undefined)) throw reader.lacking("each row's key");
    const old = this.#edit(oldKey);
    const row =
      after && (reader.row(after, change, old.after) ?? (before && reader.row({ ...before, ...after }, change)));
    if (after === null || newKey !== oldKey) {
      old.after = undefined;
      this.#noteWhether(oldKey, false);
    }
    if (after === null) return;
    if (newKey === oldKey && old.after) old.after = row as Row;
    else this.#put(newKey as string, row ?? undefined);
  }

  #edit(key: string): Edit {
    const stored = this.prefix + shorten(key);
    let edit = this.#edits.get(stored);
    if (edit === undefined) {
      const bytes = this.storage.state.get(stored);
      const values = bytes && decodeRow(bytes);
      const wasOutdated = values !== undefined && values.length < (this.record.outdated?.length ?? 0);
      const row = values && this.rows.padded(values);
      edit = { key: stored, before: row, after: row, wasOutdated };
      this.#edits.set(stored, edit);
    }
    return edit;
  }

  /** During a backfill, an update may bring part of a row whose whole is still to come. */
  #put(key: string, row: Row | undefined): void {
    if (row) this.#edit(key).after = row;
    this.#noteWhether(key, row === undefined && this.#edit(key).after === undefined);
  }

  #noteWhether(key: string, isIncomplete: boolean): void {
    if (!isIncomplete && this.record.incomplete === 0) return;
    const { state } = this.storage;
    const mark = this.#incompletePrefix + shorten(key);
    if ((state.get(mark) !== undefined) === isIncomplete) return;
    if (isIncomplete) state.set(mark, MARK);
    else state.delete(mark);
    this.record.incomplete += isIncomplete ? 1 : -1;
  }

  protected override truncate(): void {
    this.flush();
    super.truncate();
    this.record.size = 0;
    this.record.outdated = undefined;
    if (this.record.incomplete === 0) return;
    deleteRange(this.storage.state, this.#incompletePrefix, pastPrefix(this.#incompletePrefix));
    this.record.incomplete = 0;
  }

  flush(): void {
    if (this.#edits.size === 0) return;
    const { record } = this;
    const { state } = this.storage;
    for (const { key, before, after, wasOutdated } of this.#edits.values()) {
      if (wasOutdated && record.outdated) record.outdated.count--;
      if (before && after) {
        if (!wasOutdated && sameRow(before, after)) continue;
        state.set(key, encodeRow(after));
        for (const input of this.inputs) {
          if (!input.differs(before, after)) continue;
          input.push(after, 1);
          input.push(before, -1);
        }
      } else if (after) {
        state.set(key, encodeRow(after));
        record.size++;
        this.emit(after, 1);
      } else if (before) {
        state.delete(key);
        record.size--;
        this.emit(before, -1);
      }
    }
    this.#edits = new Map();
  }

  override settle(epoch: Epoch): void {
    super.settle(epoch);
    const { name } = this.plan.definition;
    if (this.record.outdated?.count) {
      throw new TailraceError(
        'config',
        `a newly kept column of ${name} is unknown for rows that its source did not send again`,
        {
          remedy: `Let the source backfill the table, or do without the column and ${RESET_REMEDY}.`,
        },
      );
    }
    this.record.outdated = undefined;
    if (this.record.incomplete === 0) return;
    const problem = `${name} got only part of a row that it has never seen whole`;
    throw new TailraceError('config', problem, {
      remedy: 'Backfill the table, or have the source send full row images.',
    });
  }
}
