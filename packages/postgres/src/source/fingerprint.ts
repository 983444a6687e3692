import type { ColumnType, TableSchema } from '@tailrace/core';
import type { ColumnInfo } from './catalog.ts';
import { digest } from './options.ts';
import type { SelectedTable } from './selection.ts';
import type { Types } from './types.ts';

/** Enough of a table's definition to tell later whether its rows have changed without being logged. */
export type Fingerprint = {
  readonly oid: number;
  readonly membership: number | null;
  readonly key: string;
  readonly columnStamp: string;
  readonly width: number;
  /** By column number: digests of the facts that the column's values depend on, with spaces between. */
  readonly columns: Readonly<Record<string, string>>;
  /** The file of each relation that holds rows, by its oid. */
  readonly files: Readonly<Record<string, number>>;
  /** Excluded columns, with those since renamed or dropped: older log still carries them under these names. */
  readonly hidden: readonly string[];
};

function factsOf(type: ColumnType): readonly unknown[] {
  if (type.kind === 'array') return factsOf(type.element).map((fact) => [fact]);
  if (type.kind === 'enum') return type.labels;
  return [type.kind];
}

const nameDigest = (name: string): string => digest([false, name], 5);

export const namesIn = ({ columns }: Fingerprint): string[] =>
  Object.values(columns).map((facts) => facts.split(' ')[0] as string);

/** A name that only the log has shown, if one column gives way to another there. No fingerprint tells of that rename. */
export function passingName(from: TableSchema, to: TableSchema, catalogued?: ReadonlySet<string>): string | undefined {
  const only = (a: TableSchema, b: TableSchema): string[] =>
    a.columns.map(({ name }) => name).filter((name) => !b.columns.some((column) => column.name === name));
  const [gone, added] = [only(from, to), only(to, from)];
  if (gone.length === 0 || added.length === 0) return undefined;
  return [...gone, ...added].find((name) => !catalogued?.has(nameDigest(name)));
}

export function fingerprintOf(table: SelectedTable, types: Types, earlier: Fingerprint | undefined): Fingerprint {
  const { info, columns } = table;
  const facts = (column: ColumnInfo): string =>
    [nameDigest(column.name), ...factsOf(types.resolve(column).type).map((fact) => digest([true, fact], 5))].join(' ');
  const gone = earlier?.hidden.filter((name) => !info.columns.some((column) => column.name === name)) ?? [];
  return {
    oid: info.oid,
    membership: info.membership,
    key: digest(table.key?.columns ?? []),
    columnStamp: digest(info.columnStamp),
    width: info.width,
    columns: Object.fromEntries(columns.map((column) => [column.number, facts(column)])),
    files: Object.fromEntries(info.leaves.map(({ oid, file }) => [oid, file])),
    hidden: [...new Set([...table.excluded, ...gone])],
  };
}

/** A column that was excluded and no longer is. */
export function uncoveredColumn(table: SelectedTable, earlier: Fingerprint): ColumnInfo | undefined {
  if (earlier.oid !== table.info.oid) return undefined;
  return table.columns.find(({ number }) => number <= earlier.width && earlier.columns[number] === undefined);
}

/** Why rows may differ from what the log has told, if they may. In doubt it finds a reason. */
export function rewriteBetween(earlier: Fingerprint, now: Fingerprint, table: SelectedTable): string | undefined {
  if (earlier.oid !== now.oid) return 'it was replaced by another table';
  if (earlier.membership !== now.membership) return 'it was out of the publication for a while';
  if (earlier.key !== now.key) return 'its key changed';

  const uncovered = uncoveredColumn(table, earlier);
  if (uncovered) return `the column ${uncovered.name} is no longer excluded`;
  const known = new Set<string | undefined>(namesIn(earlier));
  for (const { number, name, filled } of table.columns) {
    const facts = now.columns[number]?.split(' ') ?? [];
    const before = earlier.columns[number]?.split(' ');
    if (before?.some((fact) => !facts.includes(fact))) return `the column ${name} changed its name, type or labels`;
    if (!before && filled) return `the column ${name} was added with a default`;
    if (!before && known.has(facts[0])) return `the column ${name} was dropped and added again`;
  }

  const oids = Object.keys(earlier.files);
  if (oids.some((oid) => now.files[oid] === undefined)) return 'a partition was detached or dropped';
  if (oids.every((oid) => now.files[oid] === earlier.files[oid])) return undefined;
  // TRUNCATE and VACUUM FULL also give a table a new file, but leave its columns alone.
  if (earlier.columnStamp !== now.columnStamp) return 'ALTER TABLE rewrote its rows';
  return table.info.kind === 'p' ? 'a partition was truncated or rewritten' : undefined;
}
