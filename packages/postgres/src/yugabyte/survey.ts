import { quoteIdentifier, quoteTable } from '../connection/index.ts';
import { type CatalogDialect, describeTables, listTables, type TableInfo } from '../source/catalog.ts';
import { tableProblems } from '../source/prerequisites.ts';
import type { Problem } from '../source/problems.ts';
import { describePublication, listOf, type Publication, publicationProblems } from '../source/publication.ts';
import { applyRules, matchRules, type SelectedTable, unmatchedExcludes } from '../source/selection.ts';
import { parentsFirst } from '../source/survey.ts';
import { RESET } from './errors.ts';
import { CREATE_MARKS, grantMarks, MARKS, MARKS_NAME } from './marks.ts';
import type { Server, Site } from './site.ts';

export interface Survey {
  readonly tables: readonly SelectedTable[];
  /** Tables that match a pattern now, and did not when the slot was created. */
  readonly late: readonly string[];
  readonly marks: TableInfo | undefined;
  readonly publication: Publication | undefined;
  /** The source may create the publication, and make it anew for a new slot. */
  readonly mayManage: boolean;
  readonly problems: readonly Problem[];
}

const HAS_GENERATED_COLUMNS = 120000;

/** Rows have no `xmin` here, and releases before 2025.1 are built on PostgreSQL 11. */
const dialectOf = ({ version }: Server): CatalogDialect => ({
  attached: 'false',
  columnStamp: `''`,
  enumStamp: `''`,
  generated: version >= HAS_GENERATED_COLUMNS ? 'a.attgenerated' : `''`,
  collation: 'null',
});

export const publicationStatement = (name: string, tables: readonly SelectedTable[]): string =>
  `CREATE PUBLICATION ${quoteIdentifier(name)} FOR TABLE ${listOf([...tables.map(({ info }) => info), MARKS])}`;

function ownProblems(table: SelectedTable, server: Server): Problem[] {
  const { name, info, key } = table;
  if (info.kind === 'p') return [{ problem: `${name} is partitioned`, remedy: 'List its partitions by name instead.' }];
  if (info.identity === 'n' || info.identity === 'i') {
    const remedy = `Run ALTER TABLE ${quoteTable(info)} REPLICA IDENTITY CHANGE.`;
    return [{ problem: `${name} has REPLICA IDENTITY ${info.identity === 'n' ? 'NOTHING' : 'USING INDEX'}`, remedy }];
  }
  if (!key?.primary)
    return [{ problem: `${name} has no primary key`, remedy: `Add one, or add "!${name}" to tables.` }];
  return tableProblems(table, server);
}

/** Whether the publication and the table of marks are fit for use, or can be made so. */
async function setupProblems(site: Site, found: Omit<Survey, 'problems'>, hasSlot: boolean): Promise<Problem[]> {
  const { session, settings, server, names } = site;
  const { tables, marks, publication, mayManage } = found;
  const published = marks ? [...tables, applyRules(marks, [], settings)] : tables;
  const byOwner = [
    ...(marks ? [] : CREATE_MARKS),
    grantMarks(server.user),
    publication
      ? `ALTER PUBLICATION ${quoteIdentifier(names.publication)} ADD TABLE ${listOf([MARKS])}`
      : publicationStatement(names.publication, tables),
  ].join('; ');
  const remedy = `Have an owner run ${byOwner}.`;
  const foreign = published.filter(({ info }) => !info.owned).map(({ name }) => name);

  if (hasSlot && (!publication || !marks)) {
    const problem = `${publication ? MARKS_NAME : `the publication ${names.publication}`} is gone`;
    return [{ kind: 'position', problem, remedy: RESET }];
  }
  if (!hasSlot && mayManage) return [];
  if (!publication && settings.publication === undefined) {
    const needs =
      foreign.length > 0 ? `ownership of ${foreign.join(', ')}` : `CREATE on the database ${server.database}`;
    return [{ kind: 'auth', problem: `to create a publication, the user ${server.user} needs ${needs}`, remedy }];
  }
  if (!publication) return [{ problem: `the publication ${names.publication} does not exist`, remedy }];
  if (!marks) return [{ problem: `the publication ${names.publication} does not include ${MARKS_NAME}`, remedy }];
  const problems = publicationProblems(names.publication, { ...publication, ours: false }, published, server);
  const { mayWrite } = await session.row<{ mayWrite: boolean }>(
    `select bool_and(has_table_privilege($1::oid, privilege)) as "mayWrite"
     from unnest('{select,insert,update,delete}'::text[]) as privilege`,
    [marks.oid],
  );
  if (mayWrite && marks.readable) return problems;
  const problem = `the user ${server.user} may not write to ${MARKS_NAME}`;
  return [...problems, { kind: 'auth', problem, remedy: `Run ${grantMarks(server.user)}.` }];
}

/** Finds the selected tables and whatever stands in the way. Once there is a slot, `captured` has its tables. */
export async function survey(site: Site, captured?: readonly string[]): Promise<Survey> {
  const { session, settings, server, names } = site;
  const listed = await listTables(session);
  const { matches, problems } = matchRules(settings.rules, listed, server.searchPath);
  const marksOid = listed.find(({ schema, name }) => schema === MARKS.schema && name === MARKS.name)?.oid ?? 0;
  const infos = await describeTables(session, [...matches.keys(), marksOid], names.publication, dialectOf(server));
  for (const rule of settings.rules) {
    const picked = infos.filter(({ oid }) => matches.get(oid)?.includes(rule));
    problems.push(...unmatchedExcludes(rule, picked));
  }

  const tables: SelectedTable[] = [];
  const late: string[] = [];
  for (const info of parentsFirst(infos.filter(({ oid }) => oid !== marksOid))) {
    const table = applyRules(info, matches.get(info.oid) ?? [], settings);
    if (!captured || captured.includes(table.name)) tables.push(table);
    else if (!table.named) late.push(table.name);
    else problems.push({ problem: `${table.name} cannot be added to a slot that exists`, remedy: RESET });
  }
  problems.push(...tables.flatMap((table) => ownProblems(table, server)));
  const marks = infos.find(({ oid }) => oid === marksOid);
  const ownsAll = tables.every(({ info }) => info.owned) && (marks?.owned ?? true);
  const mayManage = settings.publication === undefined && server.mayCreate && ownsAll;
  const found = { tables, late, marks, mayManage, publication: await describePublication(session, names) };
  return { ...found, problems: [...problems, ...(await setupProblems(site, found, captured !== undefined))] };
}
