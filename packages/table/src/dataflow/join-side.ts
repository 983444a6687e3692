import { type ColumnExpr, compile, type Expr } from '../expressions/index.ts';
import { type Comparison, NULL_SAFE_EQUALS } from '../plan/predicates.ts';
import { Bags } from '../state/bags.ts';
import { Counters } from '../state/counters.ts';
import { rowOfEntry, sortedEntry } from '../state/sorted-entry.ts';
import type { Storage } from '../state/storage.ts';
import { type Row, rowIdentity, rowOf, valueKey } from '../values/index.ts';
import { type Layout, projection } from './operator.ts';

/** A weighted row that has reached a join, cut down to the columns that the join stores. */
export interface Arrival {
  /** Undefined if a NULL keeps it from matching anything. */
  readonly key: string | undefined;
  /** Its side of the join's inequality, if there is one. */
  readonly order: string;
  readonly entry: string;
  readonly row: Row;
  weight: number;
}

export interface SideOptions {
  readonly stored: readonly ColumnExpr[];
  readonly layout: Layout;
  /** With this side's expressions on the left. */
  readonly equalities: readonly Comparison[];
  readonly inequality: Comparison | undefined;
  /** Whether the result depends on how many matches each of this side's rows has. */
  readonly isWatched: boolean;
}

function keyPart(expr: Expr, matchesNull: boolean, layout: Layout): (row: Row) => string | undefined {
  const evaluate = compile(expr, layout);
  const encode = valueKey(expr.type);
  return (row) => {
    const value = evaluate(row);
    return value === null && !matchesNull ? undefined : encode(value);
  };
}

/** One input of a join: its rows by join key, and within a key sorted by their side of the inequality. */
export class JoinSide {
  readonly bags: Bags;
  /** Matches by key and entry. Needed only where rows with one key may differ in what they match. */
  readonly matches: Counters;
  readonly isWatched: boolean;
  /** Whether a row matches the other side's rows that sort after it, as in `this < other`. */
  readonly matchesLater: boolean;
  readonly decode: (entry: string) => Row;
  /** Waits for the next row, which often undoes it. */
  held: Arrival | undefined = undefined;
  readonly #project: (row: Row) => Row;
  readonly #keyParts: readonly ((row: Row) => string | undefined)[];
  readonly #orderOf: ((row: Row) => string | undefined) | undefined;

  constructor(storage: Storage, prefix: string, { stored, layout, equalities, inequality, isWatched }: SideOptions) {
    this.bags = new Bags(storage, prefix, { mayLag: true });
    this.matches = new Counters(storage, `${prefix}m`);
    this.isWatched = isWatched;
    this.matchesLater = inequality?.operator.startsWith('<') ?? false;
    this.decode = inequality ? rowOfEntry : rowOf;
    this.#project = projection(stored, layout);
    this.#keyParts = equalities.map(({ left, operator }) => keyPart(left, operator === NULL_SAFE_EQUALS, layout));
    this.#orderOf = inequality && keyPart(inequality.left, false, layout);
  }

  arrival(input: Row, weight: number): Arrival {
    const row = this.#project(input);
    const key = this.#keyOf(input);
    const order = this.#orderOf && key !== undefined ? this.#orderOf(input) : '';
    if (key === undefined || order === undefined) return { key: undefined, order: '', entry: '', row, weight };
    return { key, order, entry: this.#orderOf ? sortedEntry(order, row) : rowIdentity(row), row, weight };
  }

  #keyOf(input: Row): string | undefined {
    let key = '';
    for (const partOf of this.#keyParts) {
      const part = partOf(input);
      if (part === undefined) return undefined;
      key += part;
    }
    return key;
  }
}
