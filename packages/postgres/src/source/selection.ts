import type { Problem } from '@tailrace/relational';
import { TablePattern, type TableRule, type Treatment, tablesMeant, treatmentOf } from '@tailrace/relational';
import { formatTableName } from '../connection/index.ts';
import type { ColumnInfo, KeyInfo, ListedTable, TableInfo } from './catalog.ts';
import type { Settings } from './options.ts';

/** Where sinks and stores keep their checkpoints. */
export const BOOKKEEPING_SCHEMA = 'tailrace';

/** A table with the options that apply to it. */
export interface SelectedTable extends Treatment {
  /** As in `Change.table`. */
  readonly name: string;
  readonly info: TableInfo;
  readonly key: KeyInfo | undefined;
  /** The columns that are not excluded. */
  readonly columns: readonly ColumnInfo[];
}

const isTable = ({ kind }: ListedTable): boolean => kind === 'r' || kind === 'p';

/** The tables that the argument of a live change means. */
export function resolveEntry(entry: string, listed: readonly ListedTable[], searchPath: readonly string[]): string[] {
  const { wild } = new TablePattern(entry);
  const candidates = listed.filter(
    (table) => !wild || (isTable(table) && table.parent === null && table.schema !== BOOKKEEPING_SCHEMA),
  );
  return tablesMeant(entry, candidates, searchPath).map(formatTableName);
}

/** The rules that pick each table, by its oid. */
export function matchRules(
  rules: readonly TableRule[],
  listed: readonly ListedTable[],
  searchPath: readonly string[],
): { matches: Map<number, TableRule[]>; problems: Problem[] } {
  const matches = new Map<number, TableRule[]>();
  const problems: Problem[] = [];
  const refuse = (problem: string, remedy: string): void => void problems.push({ problem, remedy });
  const candidates = listed.filter(({ schema }) => schema !== BOOKKEEPING_SCHEMA);
  const roots = candidates.filter((table) => isTable(table) && table.parent === null);

  for (const rule of rules.filter(({ pattern }) => !pattern.negated)) {
    const { pattern } = rule;
    const found = pattern.select(pattern.wild ? roots : candidates, searchPath);
    const names = found.map(formatTableName).join(' and ');
    if (pattern.namesSchema(BOOKKEEPING_SCHEMA)) {
      refuse(`${pattern.text} is Tailrace's own bookkeeping, which would feed itself`, 'Remove it from tables.');
    } else if (found.length === 0) {
      if (rule.isLive) continue;
      const problem = pattern.wild ? `no table matches ${pattern.text}` : `table ${pattern.text} does not exist`;
      refuse(problem, 'Create it, or correct or remove it in tables; a name without a schema follows search_path.');
    } else if (!pattern.wild && found.length > 1) {
      refuse(`${pattern.text} could mean ${names}`, 'Spell it exactly, in double quotes.');
    } else if (!found.every(isTable)) {
      refuse(`${names} is a view or a foreign table, whose changes are not logged`, 'Capture the tables behind it.');
    } else for (const { oid } of found) matches.set(oid, [...(matches.get(oid) ?? []), rule]);
  }

  for (const { pattern } of rules.filter((rule) => rule.pattern.negated)) {
    for (const { oid } of pattern.select(candidates, searchPath)) matches.delete(oid);
  }
  if (matches.size === 0 && problems.length === 0) refuse('tables leaves out every table', 'Remove a "!" entry.');

  const byOid = new Map(listed.map((table) => [table.oid, table]));
  for (const table of listed.filter(({ oid }) => matches.has(oid))) {
    for (let above = byOid.get(table.parent ?? 0); above; above = byOid.get(above.parent ?? 0)) {
      if (!matches.has(above.oid)) continue;
      refuse(`${formatTableName(table)} is a partition of ${formatTableName(above)}`, 'Capture only one of the two.');
    }
  }
  return { matches, problems };
}

/** The key is what the log identifies rows by. With whole old rows in the log, any unique NOT NULL index will do. */
function keyOf({ identity, keys }: TableInfo): KeyInfo | undefined {
  if (identity === 'i') return keys.find((key) => key.identity);
  return keys.find((key) => key.primary) ?? (identity === 'f' ? keys.find((key) => key.immediate) : undefined);
}

export function applyRules(info: TableInfo, rules: readonly TableRule[], settings: Settings): SelectedTable {
  const treatment = treatmentOf(
    info.columns.map(({ name }) => name),
    rules,
    settings,
  );
  const columns = info.columns.filter(({ name }) => !treatment.excluded.includes(name));
  return { ...treatment, name: formatTableName(info), info, key: keyOf(info), columns };
}
