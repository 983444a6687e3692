import { selectColumns } from '@tailrace/relational';
import { formatTableName } from '../connection/index.ts';
import type { ColumnInfo, KeyInfo, ListedTable, TableInfo } from './catalog.ts';
import type { RewritePolicy, Settings, TableRule } from './options.ts';
import type { Problem } from './problems.ts';

/** Where sinks and stores keep their checkpoints. */
export const BOOKKEEPING_SCHEMA = 'tailrace';

/** A table with the options that apply to it. */
export interface SelectedTable {
  /** As in `Change.table`. */
  readonly name: string;
  readonly info: TableInfo;
  /** Whether a rule gives its very name, rather than a pattern. */
  readonly named: boolean;
  readonly key: KeyInfo | undefined;
  readonly excluded: readonly string[];
  /** The columns that are not excluded. */
  readonly columns: readonly ColumnInfo[];
  readonly backfill: boolean;
  readonly onRewrite: RewritePolicy;
}

const isTable = ({ kind }: ListedTable): boolean => kind === 'r' || kind === 'p';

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

const excludedBy = (typed: string, info: TableInfo): string[] =>
  selectColumns(
    typed,
    info.columns.map(({ name }) => name),
  );

/** Every rule's `exclude` applies. For other options a name beats a pattern, and a later pattern an earlier one. */
export function applyRules(info: TableInfo, rules: readonly TableRule[], settings: Settings): SelectedTable {
  const ranked = [...rules].sort((a, b) => Number(b.pattern.wild) - Number(a.pattern.wild));
  const option = <K extends 'backfill' | 'onRewrite'>(name: K): TableRule[K] | Settings[K] =>
    ranked.findLast((rule) => rule[name] !== undefined)?.[name] ?? settings[name];
  const excluded = rules.flatMap(({ exclude = [] }) => exclude.flatMap((typed) => excludedBy(typed, info)));
  const backfill = option('backfill') ?? true;
  return {
    name: formatTableName(info),
    info,
    named: rules.some(({ pattern }) => !pattern.wild),
    key: keyOf(info),
    excluded,
    columns: info.columns.filter(({ name }) => !excluded.includes(name)),
    backfill,
    onRewrite: option('onRewrite') ?? (backfill ? 'backfill' : 'stop'),
  };
}

/** A misspelt `exclude` would let the real column through. Under a pattern, one table with the column is enough. */
export function unmatchedExcludes(rule: TableRule, tables: readonly TableInfo[]): Problem[] {
  if (tables.length === 0) return [];
  return (rule.exclude ?? [])
    .filter((typed) => !tables.some((info) => excludedBy(typed, info).length > 0))
    .map((typed) => ({
      problem: `exclude names the column ${JSON.stringify(typed)}, which ${rule.pattern.text} does not have`,
      remedy: `Correct it; the columns are ${[...new Set(tables.flatMap((t) => t.columns.map((c) => c.name)))].slice(0, 50).join(', ')}.`,
    }));
}
