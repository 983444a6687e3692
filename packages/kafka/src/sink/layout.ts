import { TailraceError } from '@tailrace/core';
import { isCompacted, type Target } from './topics.ts';

/** How messages have been spread so far. Stored, as plain JSON. */
export interface LayoutRecord {
  readonly repartition: number;
  readonly topics: readonly (readonly [
    topic: string,
    partitions: number,
    policies: [table: string, policy: string][],
  ])[];
}

/** Stands for the table of plain records. */
export const NO_TABLE = '';

/** Remembers each topic's partition count and each table's policy, since a key keeps its order only while they stay. */
export class Layout {
  /** Whether it has learnt something that is not stored yet. */
  hasNews: boolean;
  readonly #repartition: number;
  readonly #topics = new Map<string, { partitions: number; policies: Map<string, string> }>();

  constructor(stored: LayoutRecord | undefined, repartition: number) {
    const isReleased = stored !== undefined && repartition > stored.repartition;
    this.#repartition = Math.max(repartition, stored?.repartition ?? 0);
    this.hasNews = isReleased;
    for (const [topic, partitions, policies] of stored?.topics ?? []) {
      // Which tables a topic holds stays true.
      const kept = isReleased ? policies.map(([table]) => [table, ''] as const) : policies;
      this.#topics.set(topic, { partitions: isReleased ? 0 : partitions, policies: new Map(kept) });
    }
  }

  toJSON(): LayoutRecord {
    return {
      repartition: this.#repartition,
      topics: Array.from(this.#topics, ([name, { partitions, policies }]) => [name, partitions, [...policies]]),
    };
  }

  /** The topics that have been given changes of a table. */
  topicsOf(table: string): string[] {
    return [...this.#topics].filter(([, { policies }]) => policies.has(table)).map(([name]) => name);
  }

  /** Throws if a table's messages would now go to other partitions than its earlier ones did. */
  check(target: Target, table: string, policy: string): void {
    const known = this.#topics.get(target.name);
    const before = known?.policies.get(table);
    if (known?.partitions && known.partitions !== target.partitions) {
      const change = `topic "${target.name}" has gone from ${known.partitions} to ${target.partitions} partitions`;
      throw this.#needsConsent(change, 'To accept that,');
    }
    if (before && before !== policy) {
      const change = `${table || 'the records'} went to topic "${target.name}" by ${before}, and would now go by ${policy}`;
      throw this.#needsConsent(change, 'Undo the change, or accept it:');
    }
  }

  /** Checks, then remembers. `keyNamesTable` says whether two tables' keys are sure to differ. */
  note(target: Target, table: string, policy: string, keyNamesTable: boolean): void {
    this.check(target, table, policy);
    const known = this.#topics.get(target.name) ?? { partitions: 0, policies: new Map<string, string>() };
    const other = [...known.policies.keys()].find((name) => name !== table && name !== NO_TABLE);
    if (other && table !== NO_TABLE && !keyNamesTable && isCompacted(target)) {
      throw new TailraceError(
        'config',
        `${table} and ${other} would share the compacted topic "${target.name}", where equal keys erase each other`,
        { remedy: "Give each table a topic with {table}, or use partitionBy: 'tableAndKey' with the json() format." },
      );
    }
    this.hasNews ||= known.partitions !== target.partitions || known.policies.get(table) !== policy;
    this.#topics.set(target.name, { partitions: target.partitions, policies: known.policies.set(table, policy) });
  }

  #needsConsent(change: string, choice: string): TailraceError {
    const steps = `let the topic's readers finish what it holds, then set repartition: ${this.#repartition + 1} on the sink.`;
    return new TailraceError('config', `${change}, so a key's new messages could be read before its old ones`, {
      remedy: `${choice} ${steps}`,
    });
  }
}
