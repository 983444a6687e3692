import type { KeyValueReader, Row as NamedRow } from '@tailrace/core';
import { TailraceError } from '@tailrace/core';
import { Dataflow } from '../dataflow/dataflow.ts';
import { asEvaluationError } from '../dataflow/operator.ts';
import { sameExpr } from '../expressions/index.ts';
import { nodesOf, type Scan } from '../plan/nodes.ts';
import { QueryError } from '../query-error.ts';
import type { ColumnDefinition, SqlCatalog, TableDefinition } from '../sql/catalog.ts';
import { withPositions } from '../sql/parse.ts';
import { type PlannedQuery, parseQuery, planQuery } from '../sql/plan-query.ts';
import { ScratchState } from '../state/scratch-state.ts';
import { Storage } from '../state/storage.ts';
import { type EvaluationError, type Row, rowIdentity } from '../values/index.ts';
import type { Blueprint, ViewPlan } from './blueprint.ts';
import { StoredRows } from './kept-table.ts';
import type { Manifest } from './manifest.ts';
import { readShown } from './read-view.ts';
import { namer, sortRows } from './shown-rows.ts';

const PLACE = 'query()';

interface Readable {
  positionOf(column: string): number;
  rows(): Iterable<readonly [row: Row, copies: number]>;
}

/** Counts things by identity, so that retractions cancel. */
class Tally<T> {
  readonly #items = new Map<string, { readonly item: T; weight: number }>();

  add(identity: string, item: T, weight: number): void {
    const known = this.#items.get(identity);
    if (known) known.weight += weight;
    else this.#items.set(identity, { item, weight });
  }

  list(): T[] {
    return [...this.#items.values()].flatMap(({ item, weight }) => Array.from({ length: weight }, () => item));
  }
}

/** With the sort keys that it does not show, under names that SQL cannot spell. */
function storedColumns({ columns, output }: PlannedQuery): ColumnDefinition[] {
  return output.map(({ type }, at) => columns[at] ?? { name: `\0${at}`, type, notNull: false, system: true });
}

function catalogOf({ tables, views, functions }: Blueprint): SqlCatalog {
  const definitions = new Map<string, TableDefinition>([...tables].map(([name, { definition }]) => [name, definition]));
  for (const [name, { query }] of views) {
    const key = query.key?.map((at) => query.columns[at]?.name as string);
    const order = query.order.map(({ expr, ...direction }) => ({
      ...direction,
      at: query.output.findIndex((column) => sameExpr(column, expr)),
    }));
    definitions.set(name, { name, columns: storedColumns(query), key, isView: true, order });
  }
  return { tables: definitions, views: new Map(), functions };
}

/** A query that runs once over committed tables and views, through the same operators as a view. */
export class OneOffQuery {
  readonly #blueprint: Blueprint;
  readonly #query: PlannedQuery;
  readonly #scans: readonly Scan[];

  constructor(blueprint: Blueprint, text: string, parameters: readonly unknown[]) {
    this.#blueprint = blueprint;
    this.#query = withPositions(PLACE, text, () => planQuery(parseQuery(text, parameters), catalogOf(blueprint), true));
    this.#scans = [...nodesOf(this.#query.plan)].filter((node) => node.kind === 'scan');
    for (const { table, columns, ofView } of this.#scans) {
      const kept = blueprint.tables.get(table)?.kept;
      const missing = columns.find(({ name }) => !kept?.has(name));
      if (ofView || (kept && !missing)) continue;
      throw new TailraceError(
        'config',
        `${missing ? `${table}.${missing.name}` : table} is not kept, as no view needs it`,
        {
          place: PLACE,
          remedy: "Name it in the keep option of tables(), or pass keep: 'all'.",
        },
      );
    }
  }

  /** Undefined if something that it reads is not at a transaction boundary. */
  run(state: KeyValueReader, manifest: Manifest): NamedRow[] | undefined {
    const sources = new Map(this.#scans.map((scan) => [scan, this.#open(scan, state, manifest)]));
    if ([...sources.values()].includes(undefined)) return undefined;
    const rows = new Tally<{ row: Row }>();
    const failures = new Tally<EvaluationError>();
    const dataflow = new Dataflow(this.#query.plan, this.#query.output, {
      storage: new Storage(new ScratchState(), Number.POSITIVE_INFINITY),
      prefix: 'q',
      positionOf: (scan, column) => (sources.get(scan) as Readable).positionOf(column),
      output: (row, weight) => rows.add(rowIdentity(row), { row }, weight),
      fail: (error, weight) => failures.add(asEvaluationError(error).message, asEvaluationError(error), weight),
    });
    dataflow.start();
    // Right inputs first, so that outer joins seldom have to take a row back.
    for (const { scan, push } of dataflow.inputs.toReversed()) {
      for (const [row, copies] of (sources.get(scan) as Readable).rows()) push(row, copies);
      dataflow.flush();
    }
    dataflow.flush();
    const [failure] = failures.list();
    if (failure) throw new QueryError(PLACE, failure);
    const named = namer(this.#query.columns.map(({ name }) => name));
    return sortRows(rows.list(), this.#query).map(({ row }) => named(row));
  }

  #open({ table, ofView }: Scan, state: KeyValueReader, manifest: Manifest): Readable | undefined {
    if (ofView) {
      const plan = this.#blueprint.views.get(table) as ViewPlan;
      const shown = readShown(plan, state, manifest);
      return (
        shown && {
          positionOf: (column) => storedColumns(plan.query).findIndex(({ name }) => name === column),
          *rows() {
            for (const { row } of shown.rowsIn(shown.bags.all())) yield [row, 1];
          },
        }
      );
    }
    const record = manifest.tables.get(table);
    if (!record?.isSettled) return undefined;
    const stored = new StoredRows(record);
    return {
      positionOf: (column) => stored.positionOf(column),
      *rows() {
        for (const [, row, copies] of stored.read(state)) yield [row, copies];
      },
    };
  }
}
