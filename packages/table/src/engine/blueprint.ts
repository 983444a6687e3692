import { createHash } from 'node:crypto';
import { type Batch, type Origin, type TableSchema, TailraceError } from '@tailrace/core';
import type { UserFunction } from '../expressions/index.ts';
import { nodesOf } from '../plan/nodes.ts';
import {
  type ColumnDefinition,
  matchTableName,
  type Query,
  type SqlCatalog,
  type TableDefinition,
} from '../sql/catalog.ts';
import { type Declaration, type DeclaredColumn, parseDeclarations } from '../sql/create-table.ts';
import { withPositions } from '../sql/parse.ts';
import { type PlannedQuery, parseQuery, planQuery } from '../sql/plan-query.ts';
import { fromColumnType, toColumnType, types } from '../values/index.ts';

/** Raise it when an operator stores something else for the same plan: every view is then rebuilt once. */
const OPERATOR_FORMAT = 1;

/** What a keyed table's last change to a row said about itself. */
const SYSTEM_COLUMNS: readonly DeclaredColumn[] = [
  { name: '_committed_at', type: types.timestamptz, path: ['committedAt'] },
  { name: '_transaction', type: types.text, path: ['transaction'] },
  { name: '_version', type: types.text, path: ['version'] },
].map((column) => ({ ...column, notNull: false, system: true }));

export type Keep = 'all' | Readonly<Record<string, 'all' | readonly string[]>>;

export interface ViewSource {
  readonly name: string;
  readonly text: string;
  readonly parameters: readonly unknown[];
  /** Otherwise it is only a name for other views to use. */
  readonly isRead: boolean;
}

export interface Definitions {
  /** For each input stream, its `create table` statements if it has any. */
  readonly declarations: readonly (string | undefined)[];
  readonly views: readonly ViewSource[];
  readonly functions: ReadonlyMap<string, UserFunction>;
  readonly keep: Keep;
}

export interface TablePlan {
  readonly definition: Declaration;
  /** The position of its stream, and its name there. */
  readonly input: number;
  readonly nameInStream: string;
  readonly origins: readonly Origin[];
  /** Undefined for a declared table. */
  readonly schema: TableSchema | undefined;
  /** Undefined if nothing needs the table at all. */
  kept: Set<string> | undefined;
}

export interface ViewPlan {
  readonly name: string;
  readonly query: PlannedQuery;
  readonly fingerprint: string;
  readonly tables: readonly TablePlan[];
  readonly schema: TableSchema;
  /** The name of the key column that is added to changes when the result has no key of its own. */
  readonly addedKey: string | undefined;
}

function refuse(problem: string, remedy: string): never {
  throw new TailraceError('config', problem, { remedy });
}

function definitionOf(name: string, schema: TableSchema): Declaration {
  const columns = schema.columns.map(
    (column): ColumnDefinition => ({ name: column.name, type: fromColumnType(column.type), notNull: !column.nullable }),
  );
  if (schema.key.length === 0) return { name, columns, key: undefined };
  const system = SYSTEM_COLUMNS.filter((column) => !columns.some((own) => own.name === column.name));
  return { name, columns: [...columns, ...system], key: schema.key };
}

/** Two streams' tables of one name are told apart by their sources' ids, as in `crm.public.users`. */
function planTables(
  batches: readonly Batch<unknown>[],
  declarations: Definitions['declarations'],
): Map<string, TablePlan> {
  const all = batches.flatMap(({ tables, origins }, input): TablePlan[] => {
    const text = declarations[input];
    if (text === undefined) {
      return [...tables].map(([name, schema]) => {
        return { definition: definitionOf(name, schema), input, nameInStream: name, origins, schema, kept: undefined };
      });
    }
    // No source could fill in a declared column later, so all are kept.
    return withPositions('createTable()', text, () => parseDeclarations(text)).map((definition) => {
      const kept = new Set(definition.columns.map(({ name }) => name));
      return { definition, input, nameInStream: definition.name, origins, schema: undefined, kept };
    });
  });
  const planned = new Map<string, TablePlan>();
  for (const table of all) {
    const isShared = all.some((other) => other !== table && other.nameInStream === table.nameInStream);
    const name = isShared ? `${table.origins[0]?.source}.${table.nameInStream}` : table.nameInStream;
    if (planned.has(name)) {
      refuse(`the table ${table.nameInStream} comes twice from one source`, 'Pass it once, and filter it in SQL.');
    }
    planned.set(name, { ...table, definition: { ...table.definition, name } });
  }
  return planned;
}

function schemaOf({ columns, key }: PlannedQuery): Pick<ViewPlan, 'schema' | 'addedKey'> {
  const own = columns.map(({ name, type, notNull }) => ({ name, type: toColumnType(type), nullable: !notNull }));
  if (key?.length) {
    return {
      schema: { columns: own, key: key.map((at) => own[at]?.name as string), fullImages: true },
      addedKey: undefined,
    };
  }
  let addedKey = '_key';
  while (own.some(({ name }) => name === addedKey)) addedKey += '_';
  const added = { name: addedKey, type: toColumnType(types.text), nullable: false };
  return { schema: { columns: [...own, added], key: [addedKey], fullImages: true }, addedKey };
}

/** Everything that is decided at start-up, from the SQL and the sources' schemas. */
export class Blueprint {
  readonly tables: ReadonlyMap<string, TablePlan>;
  /** The views that are kept up. */
  readonly views = new Map<string, ViewPlan>();
  readonly functions: ReadonlyMap<string, UserFunction>;

  constructor(batches: readonly Batch<unknown>[], { declarations, views, functions, keep }: Definitions) {
    this.tables = planTables(batches, declarations);
    this.functions = functions;
    const queries = new Map<string, Query>();
    const tables = new Map<string, TableDefinition>(
      [...this.tables].map(([name, { definition }]) => [name, definition]),
    );
    const catalog: SqlCatalog = { tables, views: queries, functions };
    for (const { name, text, parameters, isRead } of views) {
      withPositions(`view "${name}"`, text, () => {
        const parsed = parseQuery(text, parameters);
        const query = planQuery(parsed, catalog, false);
        queries.set(name, parsed);
        if (isRead) this.views.set(name, this.#planView(name, query));
      });
    }
    this.#keepAsked(keep);
    for (const table of this.tables.values()) if (table.kept) this.#checkKey(table);
  }

  table(written: string): TablePlan {
    const names = [...this.tables.keys()];
    const name = matchTableName(written, names);
    if (name === undefined) refuse(`there is no table "${written}"`, `Name one of ${names.join(', ')}.`);
    return this.tables.get(name) as TablePlan;
  }

  /** Whether a source's table is kept here. A declaration may leave out its schema, and need not match its letter case. */
  keeps(source: string, table: string): boolean {
    return [...this.tables.values()].some(
      ({ kept, origins, schema, nameInStream }) =>
        kept &&
        origins.some((origin) => origin.source === source) &&
        (schema ? nameInStream === table : matchTableName(nameInStream.toLowerCase(), [table.toLowerCase()])),
    );
  }

  #keep(table: TablePlan, names: Iterable<string>): void {
    table.kept = new Set([...(table.kept ?? []), ...names]);
  }

  #keepAsked(keep: Keep): void {
    const asked = keep === 'all' ? [...this.tables.keys()].map((name) => [name, 'all'] as const) : Object.entries(keep);
    for (const [written, names] of asked) {
      const table = this.table(written);
      const { columns } = table.definition;
      const unknown =
        names === 'all' ? undefined : names.find((name) => !columns.some((column) => column.name === name));
      if (unknown !== undefined) refuse(`keep names "${unknown}", which ${written} does not have`, 'Correct the name.');
      this.#keep(table, names === 'all' ? columns.filter(({ system }) => !system).map(({ name }) => name) : names);
    }
  }

  #checkKey({ definition: { name, key, columns }, schema }: TablePlan): void {
    if (!key && schema && !schema.fullImages) {
      const setting = schema.fullImagesSetting ?? 'have the source send full row images';
      refuse(`${name} has no key, and its changes do not carry whole rows`, `Give it a primary key, or ${setting}.`);
    }
    const opaque = columns.find((column) => key?.includes(column.name) && column.type.kind === 'json');
    if (opaque) refuse(`the key of ${name} has a json column`, 'Make it jsonb or text.');
  }

  #planView(name: string, query: PlannedQuery): ViewPlan {
    const tables = new Set<TablePlan>();
    for (const node of nodesOf(query.plan)) {
      if (node.kind !== 'scan') continue;
      const table = this.tables.get(node.table) as TablePlan;
      tables.add(table);
      this.#keep(
        table,
        node.columns.map((column) => column.name),
      );
    }
    // State built with another body of a function could not be retracted.
    const called = [...this.functions].filter(([called]) =>
      query.canonicalText.toLowerCase().includes(`${called.toLowerCase()}(`),
    );
    const bodies = called.map(([, { run, takesNulls }]) => [String(run), takesNulls]);
    const identity = JSON.stringify([OPERATOR_FORMAT, query.canonicalText, bodies]);
    const fingerprint = createHash('sha256').update(identity).digest('base64url');
    return { name, query, fingerprint, tables: [...tables], ...schemaOf(query) };
  }
}
