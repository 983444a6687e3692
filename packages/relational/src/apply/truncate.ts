import { TailraceError } from '@tailrace/core';
import type { ForeignKey, SinkDestination, SinkTable } from './target.ts';
import type { SinkTargets } from './targets.ts';

type Targets = SinkTargets<SinkDestination>;

/** Rows of another of the output's tables refer to a table that is to be emptied, as when it is backfilled anew. */
export class StillReferenced extends Error {
  readonly foreignKey: ForeignKey;

  constructor(foreignKey: ForeignKey, message: string) {
    super(message);
    this.foreignKey = foreignKey;
  }
}

async function refuseIfShared(target: SinkTable, truncated: readonly string[], targets: Targets): Promise<void> {
  const sources = (await targets.followedTo(target.name)).map(({ source }) => source);
  const others = sources.filter((source) => !truncated.includes(source));
  if (others.length === 0 || !(await targets.hasRows(target.sql))) return;
  const problem = `${truncated.join(', ')} was truncated, but ${target.name} also holds rows of ${others.join(', ')}`;
  throw new TailraceError('schema', problem, {
    remedy: "Delete the truncated table's rows yourself, and drop truncates with filterRecords().",
  });
}

async function refuseIfReferenced(foreignKey: ForeignKey, targets: Targets, unchecked: boolean): Promise<void> {
  const { dialect } = targets.setup;
  const { name, child, parent, childColumns } = foreignKey;
  const refers = childColumns.map((column) => `${dialect.quoteIdentifier(column)} is not null`).join(' and ');
  if (!(await targets.hasRows(`${dialect.quoteTable(child)} where ${refers}`))) return;
  const fact = `${dialect.formatName(child)} still refers to ${dialect.formatName(parent)}`;
  if (!(await targets.isFed(child))) {
    throw new TailraceError('schema', `a truncate cannot be applied, as ${fact}`, {
      remedy: `Delete the rows that refer to it, or drop the foreign key "${name}".`,
    });
  }
  if (!unchecked) throw new StillReferenced(foreignKey, fact);
}

export interface Truncation<T extends SinkTable> {
  readonly emptied: readonly T[];
  /** Whether a foreign key of some other table leads to one of them. */
  readonly isReferenced: boolean;
}

/** The targets of source tables that were truncated together. Throws if emptying them would harm other rows. */
export async function truncationOf<D extends SinkDestination>(
  sources: readonly string[],
  targets: SinkTargets<D>,
  unchecked: boolean,
): Promise<Truncation<D['target']>> {
  const { routes, dialect } = targets.setup;
  const emptied = new Map<string, D['target']>();
  for (const source of sources) {
    const target = await targets.find(routes.of(source));
    if (target) emptied.set(target.name, target);
  }
  let isReferenced = false;
  for (const target of emptied.values()) {
    await refuseIfShared(target, sources, targets);
    const outside = target.foreignKeys.filter(({ child }) => !emptied.has(dialect.formatName(child)));
    for (const foreignKey of outside) await refuseIfReferenced(foreignKey, targets, unchecked);
    isReferenced ||= outside.length > 0;
  }
  return { emptied: [...emptied.values()], isReferenced };
}
