import { TailraceError } from '@tailrace/core';
import { formatTableName, quoteIdentifier, quoteTable } from '../connection/names.ts';
import type { ForeignKey, Target } from './catalog.ts';
import type { SinkSettings } from './options.ts';
import { routeOf } from './routes.ts';
import { type Targets, withChecksDone } from './targets.ts';

/** Rows of another of the output's tables refer to a table that is to be emptied, as when it is backfilled anew. */
export class StillReferenced extends Error {
  readonly foreignKey: ForeignKey;

  constructor(foreignKey: ForeignKey) {
    super(`${formatTableName(foreignKey.child)} still refers to ${formatTableName(foreignKey.parent)}`);
    this.foreignKey = foreignKey;
  }
}

async function refuseIfShared(target: Target, truncated: readonly string[], targets: Targets): Promise<void> {
  const others = (await targets.sourcesOf(target.name)).filter((source) => !truncated.includes(source));
  if (others.length === 0 || (await targets.isEmpty(target.sql))) return;
  const problem = `${truncated.join(', ')} was truncated, but ${target.name} also holds rows of ${others.join(', ')}`;
  throw new TailraceError('schema', problem, {
    remedy: "Delete the truncated table's rows yourself, and drop truncates with filterRecords().",
  });
}

async function refuseIfReferenced(foreignKey: ForeignKey, targets: Targets, unchecked: boolean): Promise<void> {
  const refers = foreignKey.childColumns.map((name) => `${quoteIdentifier(name)} is not null`).join(' and ');
  if (await targets.isEmpty(`${quoteTable(foreignKey.child)} where ${refers}`)) return;
  const reference = new StillReferenced(foreignKey);
  if (!(await targets.isFed(foreignKey.child))) {
    throw new TailraceError('schema', `a truncate cannot be applied, as ${reference.message}`, {
      remedy: `Delete the rows that refer to it, or drop the foreign key "${foreignKey.name}".`,
    });
  }
  if (!unchecked) throw reference;
}

/** The statements that empty the targets of source tables that were truncated together, and no other table. */
export async function truncation(
  sources: readonly string[],
  targets: Targets,
  settings: SinkSettings,
  unchecked: boolean,
): Promise<string[]> {
  const emptied = new Map<string, Target>();
  for (const source of sources) {
    const target = await targets.find(routeOf(source, settings));
    if (target) emptied.set(target.name, target);
  }
  const tables: string[] = [];
  let canTruncate = true;
  for (const target of emptied.values()) {
    await refuseIfShared(target, sources, targets);
    const outside = target.foreignKeys.filter(({ child }) => !emptied.has(formatTableName(child)));
    for (const foreignKey of outside) await refuseIfReferenced(foreignKey, targets, unchecked);
    canTruncate &&= outside.length === 0 && target.ordinary;
    tables.push(await targets.only(target));
  }
  if (tables.length === 0) return [];
  if (canTruncate) return withChecksDone([`truncate ${tables.join(', ')}`]);
  // In one statement, so that foreign keys among them are checked when all are empty.
  return [`with ${tables.map((table, i) => `emptied${i} as (delete from ${table})`).join(', ')} select`];
}
