import type { TableSchema } from '@tailrace/core';
import {
  type Problem,
  parentsFirst,
  type QualifiedName,
  TablePattern,
  type TableRule,
  type Treatment,
  tablesMeant,
  treatmentOf,
  unmatchedExcludes,
} from '@tailrace/relational';
import { BOOKKEEPING_PREFIX, formatTableName } from '../connection/index.ts';
import { type Cascade, cascadesOf } from './cascades.ts';
import { describeTable, type ListedTable, listTables, SYSTEM_DATABASES, type TableInfo } from './catalog.ts';
import { schemaOf } from './layout.ts';
import { checkServer, tableProblems } from './prerequisites.ts';
import type { Site } from './site.ts';

export interface CapturedTable extends Treatment {
  /** As in `Change.table`. */
  readonly name: string;
  readonly info: TableInfo;
  readonly rules: readonly TableRule[];
  readonly schema: TableSchema;
  readonly cascades: readonly Cascade[];
}

export interface Survey {
  readonly listed: readonly ListedTable[];
  readonly tables: readonly CapturedTable[];
  readonly problems: readonly Problem[];
  /** Why tables that newly match a pattern were passed over. */
  readonly postponed: readonly Problem[];
}

export const isBookkeeping = ({ schema, name }: QualifiedName): boolean =>
  schema === 'tailrace' || name.startsWith(BOOKKEEPING_PREFIX);
/** The copies that gh-ost and pt-online-schema-change fill and then swap in. */
export const isShadow = ({ name }: QualifiedName): boolean => /^_.+_(gho|ghc|del|new|old)$/s.test(name);
export const hasOwnRows = ({ type }: ListedTable): boolean => type === 'BASE TABLE' || type === 'SYSTEM VERSIONED';
const isOrdinary = (table: ListedTable): boolean => hasOwnRows(table) && !isBookkeeping(table) && !isShadow(table);
const searchPathOf = ({ server }: Site): string[] => (server.database === undefined ? [] : [server.database]);

/** Whether the options would select a table of this name, whether or not it exists. */
export function wouldSelect(site: Site, table: QualifiedName): boolean {
  const rules = site.settings.rules.filter(({ pattern }) => pattern.select([table], searchPathOf(site)).length > 0);
  if (isBookkeeping(table) || SYSTEM_DATABASES.includes(table.schema)) return false;
  return (
    rules.some(({ pattern }) => !pattern.wild || !isShadow(table)) && !rules.some(({ pattern }) => pattern.negated)
  );
}

/** The tables that the argument of a live change means. */
export function resolveEntry(entry: string, listed: readonly ListedTable[], site: Site): string[] {
  const candidates = new TablePattern(entry).wild ? listed.filter(isOrdinary) : listed;
  return tablesMeant(entry, candidates, searchPathOf(site)).map(formatTableName);
}

function matchRules(site: Site, listed: readonly ListedTable[], problems: Problem[]): Map<ListedTable, TableRule[]> {
  const { rules } = site.settings;
  const searchPath = searchPathOf(site);
  const matches = new Map<ListedTable, TableRule[]>();
  const refuse = (problem: string, remedy: string): void => void problems.push({ problem, remedy });
  const ordinary = listed.filter(isOrdinary);

  for (const rule of rules.filter(({ pattern }) => !pattern.negated)) {
    const { pattern } = rule;
    const found = pattern.select(pattern.wild ? ordinary : listed, searchPath);
    const names = found.map(formatTableName).join(' and ');
    if (found.length === 0) {
      if (rule.isLive) continue;
      refuse(
        pattern.wild ? `no table matches ${pattern.text}` : `table ${pattern.text} does not exist`,
        "Create it, grant SELECT on it, or correct or remove it in tables; a name without a database is in the url's.",
      );
    } else if (found.some(isBookkeeping)) {
      refuse(`${names} is Tailrace's own bookkeeping, which would feed itself`, 'Remove it from tables.');
    } else if (!pattern.wild && found.length > 1) {
      refuse(`${pattern.text} could mean ${names}`, 'Spell it exactly, in backticks.');
    } else if (!found.every(hasOwnRows)) {
      refuse(`${names} is a view or a sequence, whose changes are not logged`, 'Capture the tables behind it.');
    } else for (const table of found) matches.set(table, [...(matches.get(table) ?? []), rule]);
  }
  const hadMatches = matches.size > 0;
  for (const { pattern } of rules.filter((rule) => rule.pattern.negated)) {
    for (const table of pattern.select(listed, searchPath)) matches.delete(table);
  }
  if (hadMatches && matches.size === 0) refuse('tables leaves out every table', 'Remove a "!" entry.');
  return matches;
}

/**
 * Finds the tables that the options select, and whatever stands in the way. While running, `captured` has the tables
 * so far: a new one may be half-way through its migration, so it is taken up only once nothing is wrong with it.
 */
export async function survey(site: Site, captured?: ReadonlySet<string>): Promise<Survey> {
  const { settings } = site;
  const { status, problems } = await checkServer(site);
  const selected: (CapturedTable & Pick<TableInfo, 'parents'>)[] = [];
  const listed = await listTables(site);
  for (const [table, rules] of matchRules(site, listed, problems)) {
    const info = await describeTable(site, table);
    const treatment = treatmentOf(
      info.columns.map(({ name }) => name),
      rules,
      settings,
    );
    const columns = info.columns.filter(({ name }) => !treatment.excluded.includes(name));
    const schema = schemaOf(columns, info.key, settings);
    const cascades = await cascadesOf(site, info);
    selected.push({ ...treatment, name: formatTableName(info), info, rules, schema, cascades, parents: info.parents });
  }
  for (const rule of settings.rules) {
    const picked = selected.filter(({ rules, info }) => rules.includes(rule) && info.isReadable);
    problems.push(
      ...unmatchedExcludes(
        rule,
        picked.map(({ info }) => info),
      ),
    );
  }

  const postponed: Problem[] = [];
  const tables = parentsFirst(selected, ({ name }) => name).filter((table) => {
    const own = tableProblems(table, site, status);
    const isDue = !captured || table.named || captured.has(table.name);
    (isDue ? problems : postponed).push(...own);
    return isDue || own.length === 0;
  });
  return { listed, tables, problems, postponed };
}
