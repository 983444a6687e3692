import { type Change, type Row, type Sink, type TableSchema, toJsonText } from '@tailrace/core';
import { memorySink } from '@tailrace/testing';
import { expect } from 'vitest';

/** Applies a view's changes as a keyed sink would, and fails on any that is not an exact, net change. */
export class Mirror {
  schema: TableSchema | undefined;
  readonly sink: Sink<Change<object>>;
  readonly #target = memorySink<Change<object>>({ transactional: true });
  readonly #rows = new Map<string, { row: Row; columns: string }>();
  readonly #versions = new Map<string, string>();
  readonly #ids = new Set<string>();
  #applied = 0;

  constructor() {
    const target = this.#target;
    this.sink = {
      ...target,
      open: (context) => {
        [this.schema] = context.tables.values();
        return target.open(context);
      },
    } as Sink<Change<object>>;
  }

  /** Without the key column that is added to a view that has none. */
  rows(): Row[] {
    const { batches } = this.#target;
    for (; this.#applied < batches.length; this.#applied++) {
      for (const change of batches[this.#applied] ?? []) this.#apply(change as Change);
    }
    return [...this.#rows.values()].map(({ row: { _key, ...row } }) => row);
  }

  #apply(change: Change) {
    if (change.op === 'truncate') return this.#rows.clear();
    const key = toJsonText(change.key);
    const oldKey = change.op === 'update' && change.oldKey ? toJsonText(change.oldKey) : key;
    const [before, after] = [change.before, change.after].map((image) => toJsonText(image));
    const columns = toJsonText(change.schema.columns.map(({ name, type }) => [name, type]));
    const held = this.#rows.get(oldKey);
    // After an edit of the view's columns, a before image can only have those that are left.
    const follows =
      held && held.columns !== columns
        ? change.before !== null
        : before !== after && before === toJsonText(held?.row ?? null);
    const isExact = follows && !this.#ids.has(change.id) && change.version > (this.#versions.get(key) ?? '');
    if (!isExact) expect.fail(`${toJsonText({ ...change, schema: 0 })} does not follow ${toJsonText(held)}`);
    this.#ids.add(change.id);
    this.#versions.set(key, change.version);
    this.#rows.delete(oldKey);
    if (change.after) this.#rows.set(key, { row: change.after as Row, columns });
  }
}
