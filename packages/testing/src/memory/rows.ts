import { type Change, type Row, toJsonText } from '@tailrace/core';

/** The rows that a run of changes leaves in each table, in the order that they were first written. */
export class Rows {
  /** Rows that are alike in a table without a key share an entry. */
  readonly #tables = new Map<string, Map<string, Row[]>>();

  get tables(): string[] {
    return [...this.#tables.keys()];
  }

  of(table: string): Row[] {
    return [...(this.#tables.get(table)?.values() ?? [])].flat().map((row) => ({ ...row }));
  }

  /** By its key, or by all its columns if it has none. */
  find(table: string, identity: object): Row | undefined {
    return this.#tables.get(table)?.get(textOf(identity))?.[0];
  }

  apply(change: Change): void {
    const rows = this.#tables.get(change.table) ?? new Map<string, Row[]>();
    this.#tables.set(change.table, rows);
    if (change.op === 'truncate') rows.clear();
    if (change.op === 'truncate' || change.op === 'ddl') return;

    const { key, before, after } = change;
    const oldKey = change.op === 'update' ? change.oldKey : undefined;
    const from = textOf(oldKey ?? key ?? before ?? {});
    const earlier = change.op === 'update' || change.op === 'delete' ? rows.get(from)?.pop() : undefined;
    // A column that an update leaves out keeps its value.
    const row = after && ({ ...(earlier ?? (oldKey && this.find(change.table, key ?? {}))), ...after } as Row);
    if (row && key) rows.set(textOf(key), [row]);
    else if (row) rows.set(textOf(row), [...(rows.get(textOf(row)) ?? []), row]);
    if (rows.get(from)?.length === 0) rows.delete(from);
  }
}

function textOf(columns: object): string {
  return toJsonText(Object.entries(columns).sort(([a], [b]) => (a < b ? -1 : 1)));
}
