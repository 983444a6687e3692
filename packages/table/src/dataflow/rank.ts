import type { Rank } from '../plan/nodes.ts';
import { type Bag, Bags, type Weighted } from '../state/bags.ts';
import { orderOfEntry, rowOfEntry, sortedEntry } from '../state/sorted-entry.ts';
import type { Storage } from '../state/storage.ts';
import type { Row } from '../values/index.ts';
import { ascending, type Fail, keyFunction, type Layout, type Push, projection, type Stateful } from './operator.ts';

/** The shown rows of a partition. Their key is the entry, after the row's number if that is shown too. */
interface Top {
  readonly rows: Map<string, { readonly entry: string; readonly number: number; copies: number }>;
  /** The first entry beyond the limit. A change that sorts after it cannot affect what is shown. */
  readonly cut: string | undefined;
}

/**
 * LIMIT, DISTINCT ON and the ranking functions. All rows are stored in order, since any may move up. A change reads its
 * partition only as far as the limit.
 */
export class RankOperator implements Stateful {
  readonly #plan: Rank;
  readonly #bags: Bags;
  readonly #partitionOf: (row: Row) => string;
  readonly #orderOf: (row: Row) => string;
  readonly #project: (row: Row) => Row;
  readonly #next: Push;
  readonly #fail: Fail;
  #changes = new Map<string, Weighted[]>();

  constructor(plan: Rank, layout: Layout, storage: Storage, prefix: string, next: Push, fail: Fail) {
    this.#plan = plan;
    this.#bags = new Bags(storage, prefix);
    this.#partitionOf = keyFunction(ascending(plan.partition), layout);
    this.#orderOf = keyFunction(plan.order, layout);
    this.#project = projection(plan.carried ?? [], layout);
    this.#next = next;
    this.#fail = fail;
  }

  readonly push: Push = (row, weight) => {
    let key: string;
    let entry: string;
    try {
      key = this.#partitionOf(row);
      entry = sortedEntry(this.#orderOf(row), this.#project(row));
    } catch (error) {
      this.#fail(error, weight);
      return;
    }
    const changes = this.#changes.get(key);
    if (changes) changes.push([entry, weight]);
    else this.#changes.set(key, [[entry, weight]]);
  };

  flush(): void {
    const partitions = this.#changes;
    this.#changes = new Map();
    for (const [key, changes] of partitions) {
      const bag = this.#bags.get(key);
      const { rows: before, cut } = this.#top(bag);
      for (const [entry, weight] of changes) this.#bags.add(bag, entry, weight);
      if (cut !== undefined && changes.every(([entry]) => entry > cut)) continue;
      const after = this.#top(bag).rows;
      this.#emitSurplus(after, before, 1);
      this.#emitSurplus(before, after, -1);
    }
  }

  #emitSurplus(rows: Top['rows'], others: Top['rows'], sign: number): void {
    for (const [key, { entry, number, copies }] of rows) {
      const surplus = copies - (others.get(key)?.copies ?? 0);
      if (surplus <= 0) continue;
      const row = rowOfEntry(entry);
      this.#next(this.#plan.column ? [...row, BigInt(number)] : row, sign * surplus);
    }
  }

  #top(bag: Bag): Top {
    const { function: name, offset, limit, column } = this.#plan;
    const rows: Top['rows'] = new Map();
    const show = (entry: string, number: number, copies: number): void => {
      if (copies > 0) rows.set(column ? `${number}:${entry}` : entry, { entry, number, copies });
    };
    let passed = 0;
    let number = 0;
    let peers: string | undefined;
    for (const [entry, weight] of this.#bags.entries(bag)) {
      const order = name === 'row_number' ? undefined : orderOfEntry(entry);
      if (order === undefined || order !== peers) number = name === 'dense_rank' ? number + 1 : passed + 1;
      if (number > limit) return { rows, cut: entry };
      peers = order;
      passed += weight;
      const [first, last] = [Math.max(number, offset + 1), Math.min(passed, limit)];
      if (name !== 'row_number') show(entry, number, weight);
      else if (!column) show(entry, 0, last - first + 1);
      else for (let each = first; each <= last; each++) show(entry, each, 1);
    }
    return { rows, cut: undefined };
  }

  clear(): void {
    this.#bags.clear();
  }
}
