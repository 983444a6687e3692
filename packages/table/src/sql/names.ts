import type { Alias } from 'libpg-query';
import type { Expr, WholeRow } from '../expressions/index.ts';
import { BindError, unsupported } from '../values/index.ts';
import { namesOf } from './parse.ts';

export interface Field {
  readonly name: string;
  readonly expr: Expr;
  /** Left out of `*`. */
  readonly hidden?: boolean | undefined;
}

export interface Relation {
  /** An alias, or a table's full name. */
  readonly name: string;
  readonly isAlias: boolean;
  readonly fields: readonly Field[];
  /** It is a function that returns single values, so its name stands for its one field. */
  readonly isScalar?: boolean;
  /** Set if an outer join may pad it: a field that is NULL only then, or null if it has none. */
  readonly witness?: Expr | null;
}

/** What a FROM item lets expressions name, with and without a qualifier. */
export interface Namespace {
  readonly relations: readonly Relation[];
  readonly fields: readonly Field[];
}

export const NO_NAMES: Namespace = { relations: [], fields: [] };

export function renamed(owner: string, fields: readonly Field[], names: readonly string[]): Field[] {
  const available = fields.filter(({ hidden }) => !hidden).length;
  if (names.length > available) {
    throw new BindError(
      '42P10',
      `table "${owner}" has ${available} columns available but ${names.length} columns specified`,
    );
  }
  return fields.map((field, at) => ({ ...field, name: names[at] ?? field.name }));
}

export function namespaceOf(name: string | undefined, given: readonly Field[], alias: Alias | undefined): Namespace {
  const shown = alias?.aliasname ?? name;
  if (shown === undefined) return { relations: [], fields: given };
  const fields = renamed(shown, given, namesOf(alias?.colnames));
  return { relations: [{ name: shown, isAlias: alias !== undefined, fields }], fields };
}

export function asScalar({ relations, fields }: Namespace): Namespace {
  return { relations: relations.map((relation) => ({ ...relation, isScalar: true })), fields };
}

/** `notNull` are the columns that have a value wherever the join does not pad them. */
export function asPadded(relation: Relation, notNull: ReadonlySet<number>): Relation {
  if (relation.witness !== undefined) return relation;
  const field = relation.fields.find(({ expr }) => expr.kind === 'column' && notNull.has(expr.index));
  return { ...relation, witness: field?.expr ?? null };
}

export function mergeNamespaces(left: Namespace, right: Namespace, location?: number): Namespace {
  const twice = left.relations.find(({ name }) => right.relations.some((other) => other.name === name));
  if (twice) throw new BindError('42712', `table name "${twice.name}" specified more than once`, location);
  return { relations: [...left.relations, ...right.relations], fields: [...left.fields, ...right.fields] };
}

export function findField(fields: readonly Field[], name: string, location?: number): Field | undefined {
  const matches = fields.filter((field) => field.name === name);
  if (matches.length > 1) throw new BindError('42702', `column reference "${name}" is ambiguous`, location);
  return matches[0];
}

function spellingHint(fields: readonly Field[], name: string): string {
  const similar = fields.find((field) => field.name.toLowerCase() === name.toLowerCase());
  return similar ? ` (write "${similar.name}" in double quotes)` : '';
}

/** The names of one query level, and through `outer` those of the levels around it. */
export class Names {
  readonly own: Namespace;
  readonly #outer: Names | undefined;

  constructor(own: Namespace, outer: Names | undefined) {
    this.own = own;
    this.#outer = outer;
  }

  column(parts: readonly string[], location?: number): Expr {
    const name = parts.at(-1) as string;
    if (name === '*') return unsupported('a whole-row reference', location);
    if (parts.length > 1) {
      const { fields } = this.relation(parts.slice(0, -1).join('.'), location);
      const field = findField(fields, name, location);
      if (field) return field.expr;
      throw new BindError('42703', `column ${parts.join('.')} does not exist${spellingHint(fields, name)}`, location);
    }
    const field = this.#field(name, location);
    if (field) return field.expr;
    const relation = this.#relation(name, location);
    if (relation?.isScalar) return (relation.fields[0] as Field).expr;
    if (relation) return unsupported('a whole-row reference', location);
    throw new BindError('42703', `column "${name}" does not exist${spellingHint(this.own.fields, name)}`, location);
  }

  /** Undefined if the name is a column's. */
  wholeRow(parts: readonly string[], location?: number): WholeRow | undefined {
    const [name = ''] = parts;
    const isStar = parts.length > 1 && parts.at(-1) === '*';
    if (!isStar && (parts.length > 1 || this.#field(name, location))) return undefined;
    const relation = isStar ? this.relation(parts.slice(0, -1).join('.'), location) : this.#relation(name, location);
    if (!relation || relation.isScalar) return undefined;
    const { fields, witness } = relation;
    if (witness === null) unsupported("a whole row of an outer join's side that has no NOT NULL column", location);
    return { fields: fields.filter(({ hidden }) => !hidden), witness };
  }

  relation(qualifier: string, location?: number): Relation {
    const relation = this.#relation(qualifier, location);
    if (relation) return relation;
    throw new BindError('42P01', `missing FROM-clause entry for table "${qualifier}"`, location);
  }

  *#levels(): Generator<Namespace> {
    for (let level: Names | undefined = this; level; level = level.#outer) yield level.own;
  }

  #field(name: string, location?: number): Field | undefined {
    for (const { fields } of this.#levels()) {
      const field = findField(fields, name, location);
      if (field) return field;
    }
    return undefined;
  }

  #relation(qualifier: string, location?: number): Relation | undefined {
    for (const { relations } of this.#levels()) {
      const matches = relations.filter(
        ({ name, isAlias }) => name === qualifier || (!isAlias && name.endsWith(`.${qualifier}`)),
      );
      if (matches.length > 1) throw new BindError('42P09', `table reference "${qualifier}" is ambiguous`, location);
      if (matches[0]) return matches[0];
    }
    return undefined;
  }
}
