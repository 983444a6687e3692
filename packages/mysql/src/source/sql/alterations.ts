import type { Declarations } from '../position.ts';
import { partsOf } from '../values/cells.ts';
import { type Token, Words } from './tokens.ts';

/** What the clauses of an ALTER TABLE do to the rows that are there. */
export interface Alteration {
  /** Why they may have changed. In doubt there is a reason. */
  reason: string | undefined;
  columns: Declarations;
  readonly renamed: [from: string, to: string][];
}

const NOT_COLUMNS = 'index key unique primary fulltext spatial foreign constraint check partition period system'.split(
  ' ',
);
const COMPUTED = ['as', 'generated', 'auto_increment', 'serial', 'primary'];

/** Each holds every value of those before it, in the same JavaScript form. */
const LADDERS = [
  ['tinyint', 'smallint'],
  ['mediumint', 'int'],
  ['varchar', 'mediumtext', 'longtext'],
  ['tinytext', 'text', 'mediumtext', 'longtext'],
  ['varchar', 'text'],
  ['varbinary', 'blob', 'mediumblob', 'longblob'],
  ['tinyblob', 'blob'],
];
const GROWING = ['varchar', 'char', 'varbinary', 'time', 'datetime', 'timestamp', 'decimal'];

export const isSameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

function declarationIn(words: Words): string {
  const base = words.name().toLowerCase().replace('integer', 'int');
  const list = words.list();
  const sizes = list.length > 0 && !base.endsWith('int') ? `(${list.join()})` : '';
  return base + sizes + (base.endsWith('int') && words.has('unsigned', 'zerofill') ? ' unsigned' : '');
}

function keepsValues(before: string, after: string): boolean {
  const [old, now] = [partsOf(before), partsOf(after)];
  if (old.base === 'enum' || old.base === 'set') return after === before || after.startsWith(`${before.slice(0, -1)},`);
  if (old.isUnsigned !== now.isUnsigned || old.scale !== now.scale) return false;
  if (old.base === now.base) return after === before || (GROWING.includes(old.base) && now.size >= old.size);
  const isAbove = (ladder: string[]): boolean =>
    ladder.includes(old.base) && ladder.indexOf(now.base) > ladder.indexOf(old.base);
  return LADDERS.some(isAbove);
}

function hasValueInOldRows(words: Words): boolean {
  const isImplicitlyFilled = words.rest[0]?.word === 'timestamp' && !words.has('null');
  const hasDefault = words.rest.some(({ word }, i, all) => word === 'default' && all[i + 1]?.word !== 'null');
  return isImplicitlyFilled || hasDefault || words.has('not null', ...COMPUTED);
}

/** `isStrict`: the session would have refused a value that does not fit, and not cut it short. */
export function alterationOf(
  clauses: readonly (readonly Token[])[],
  table: { readonly columns: Declarations; readonly hidden: readonly string[] },
  isStrict: boolean,
): Alteration {
  const result: Alteration = { reason: undefined, columns: table.columns, renamed: [] };
  const isHidden = (name: string): boolean => table.hidden.some((hidden) => isSameName(hidden, name));
  const known = (name: string): string | undefined => result.columns.find(([own]) => isSameName(own, name))?.[1];

  function add(words: Words, isOptional: boolean): string | undefined {
    const name = words.name();
    if (isHidden(name)) return undefined;
    if (known(name) !== undefined) return isOptional ? undefined : `the column ${name} was dropped and added again`;
    result.columns = [...result.columns, [name, '']];
    return hasValueInOldRows(words) ? `the column ${name} was added with a value` : undefined;
  }

  function redefine(from: string, to: string, words: Words | undefined): string | undefined {
    if (from !== to) result.renamed.push([from, to]);
    if (isHidden(from) && isHidden(to)) return undefined;
    if (from !== to) return `the column ${from} was renamed`;
    if (!words) return undefined;
    const declaration = declarationIn(words);
    // Even a strict session turns NULL into the present time.
    const fillsNulls = declaration.startsWith('timestamp') && words.has('not null');
    const isIntact =
      isStrict && !fillsNulls && !words.has(...COMPUTED, 'binary') && keepsValues(known(from) ?? '', declaration);
    result.columns = result.columns.map((entry) => (isSameName(entry[0], from) ? [entry[0], declaration] : entry));
    return isIntact ? undefined : `the column ${from} was redefined`;
  }

  /** MariaDB fills a column with the default that the same statement gives it. */
  function setDefault(words: Words): string | undefined {
    words.take('column');
    if (words.take('if')) words.take('exists');
    const name = words.name();
    const isNew = !isHidden(name) && !table.columns.some(([own]) => isSameName(own, name));
    return isNew && words.has('set default') ? `the column ${name} was added with a value` : undefined;
  }

  function apply(words: Words): string | undefined {
    const verb = words.name().toLowerCase();
    if (verb === 'convert') return words.has('utf8mb4') ? undefined : 'its text was converted';
    if (verb === 'alter') return setDefault(words);
    if (!['add', 'drop', 'modify', 'change', 'rename'].includes(verb)) return undefined;
    const isColumn = words.take('column') || verb === 'modify' || verb === 'change';
    if (!isColumn && NOT_COLUMNS.includes(words.rest[0]?.word ?? '')) {
      return words.has('primary key') ? 'its key changed' : undefined;
    }
    const isOptional = words.take('if');
    while (isOptional && words.take('not', 'exists'));
    if (verb === 'drop') return undefined;
    if (verb === 'add') {
      const definitions = words.rest[0]?.items ?? [words.rest];
      return definitions.map((tokens) => add(new Words(tokens), isOptional)).find(Boolean);
    }
    const from = words.name();
    if (verb === 'rename') return redefine(from, words.take('to') ? words.name() : from, undefined);
    return redefine(from, verb === 'change' ? words.name() : from, words);
  }

  result.reason = clauses.map((clause) => apply(new Words(clause))).find(Boolean);
  return result;
}
