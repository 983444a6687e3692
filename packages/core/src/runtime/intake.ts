import type { Clock } from '../contracts/context.ts';
import type { Chunk } from '../contracts/source.ts';
import type { BackfillProgress, ReadOptions, Subscription, TableEdits, Throttle } from '../contracts/subscription.ts';
import type { Queued } from './inlet.ts';
import { delivered } from './read-options.ts';
import type { SourceStatus, TableStatus } from './status.ts';
import { type Choices, choicesOf, editsOf } from './subscription.ts';
import { RowThrottle } from './throttle.ts';

/**
 * One source's subscription as of the last chunk read. A change of tables takes two commits: the change itself, and
 * then the first position of a reader that was opened with it. So a source never acts on one that a crash could undo.
 */
export class Intake {
  readonly throttle: Throttle;
  /** The latest subscription that is known to be committed. */
  committed: Subscription;
  readonly #code: ReadOptions;
  #latest: Subscription;
  #choices: Choices;
  /** The revision that the reader was opened with. */
  #opened = 0;
  #tables: readonly string[] | undefined;
  #backfills: readonly BackfillProgress[] | undefined;

  constructor(clock: Clock, code: ReadOptions, start: Subscription) {
    this.committed = start;
    this.#code = code;
    this.#latest = start;
    this.#choices = choicesOf(code, start);
    this.throttle = new RowThrottle(clock, () => this.#choices.throttle?.rowsPerSecond ?? Infinity);
  }

  /** What a reader that is opened now is to be told. */
  editsForReader(): TableEdits {
    this.#opened = this.committed.revision;
    return editsOf(this.#code, { ...this.committed, applied: this.#latest.applied });
  }

  moveTo(subscription: Subscription): void {
    this.#latest = subscription;
    this.#choices = choicesOf(this.#code, subscription);
  }

  admit(chunk: Chunk<unknown>): Queued {
    const admitted = delivered(chunk, this.#choices.deliver);
    this.#tables = chunk.tables ?? this.#tables;
    this.#backfills = chunk.backfills;
    if (this.#opened <= this.#latest.applied) return admitted;
    this.moveTo({ ...this.#latest, applied: this.#opened });
    return { ...admitted, subscription: this.#latest };
  }

  /** `described` are the tables as of start-up. Where the source does not say which it backfills, it may be any. */
  status(described: Iterable<string>, backfilling: boolean): Pick<SourceStatus, 'tables' | 'deliver' | 'throttle'> {
    const tables = new Map<string, TableStatus>();
    const other: TableStatus = backfilling && !this.#backfills ? { phase: 'waiting', rows: 0 } : { phase: 'streaming' };
    const { added, removed } = editsOf(this.#code, this.committed);
    for (const table of this.#tables ?? [...described, ...Object.keys(added)]) tables.set(table, other);
    for (const { table, ...progress } of (this.#backfills ?? []).toReversed()) tables.set(table, progress);
    for (const table of removed) tables.set(table, { phase: 'removed' });
    return { ...this.#choices, tables: Object.fromEntries(tables) };
  }
}
