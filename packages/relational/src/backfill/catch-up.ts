import { type Change, isWhole, keyText, type Row, type Snapshot, type Update } from '@tailrace/core';

export interface CaughtUp {
  readonly rows: Snapshot[];
  /** Updates whose row the outputs may lack, and which the slice cannot supply. */
  readonly incomplete: Update[];
}

/**
 * Brings a slice's rows to the log's position, given the changes that the log has emitted and the slice did not see.
 * A row that the log has since deleted, or sent whole, is left out: the outputs are ahead of the slice there.
 */
export function catchUp(slice: readonly Snapshot[], unseen: readonly Change[]): CaughtUp {
  const rows = new Map(slice.map((row) => [keyText(row.key ?? {}), row]));
  const incomplete = new Map<string, Update>();
  // Keys whose row came from the log, not from the slice.
  const arrived = new Set<string>();

  for (const change of unseen) {
    if (change.key === null) continue;
    const key = keyText(change.key);
    const from = change.op === 'update' && change.oldKey ? keyText(change.oldKey) : key;
    const row = rows.get(from);
    const unknown = from !== key || arrived.has(from);
    rows.delete(from);
    rows.delete(key);
    incomplete.delete(from);
    incomplete.delete(key);

    if (change.op !== 'update' || isWhole(change.after, change.schema)) arrived.add(key);
    else if (row) {
      const after = { ...row.after, ...(change.after as Row) };
      rows.set(key, { ...row, id: `${row.id}+${change.id}`, key: change.key, after });
    } else if (unknown) {
      arrived.add(key);
      incomplete.set(key, change);
    }
  }
  return { rows: [...rows.values()], incomplete: [...incomplete.values()] };
}
