import { setTimeout as sleep } from 'node:timers/promises';
import type { Change, Logger, Snapshot } from '@tailrace/core';
import { catchUp } from './catch-up.ts';
import { idOf, passCursor, withMissing } from './coverage.ts';
import type { BackfillJob, Slice, SlicePart, SliceRequest, SliceSource } from './slice.ts';

/** Past this many changes that a slice did not see, it is read again rather than patched. */
const MAX_UNSEEN = 10_000;
/** A transaction is visible just after its commit is logged, so the log stands still through these short waits. */
const BRIEF_WAITS_MS = [0, 2, 8, 30];
const LONG_WAIT_MS = 250;
const WARN_AFTER_MS = 5000;

interface Read {
  readonly request: SliceRequest;
  readonly done: Promise<Slice | undefined>;
}

/** What the source does next: follow the log up to `at` and call `take`, or follow it for a while and ask again. */
export type BackfillStep = { readonly at: string } | { readonly askAgainIn: number };

export interface BackfilledRows {
  readonly records: readonly Snapshot[];
  readonly bytes: number;
  readonly replay: boolean;
}

/**
 * Reads tables in key order, one slice at a time, between the transactions of the log.
 *
 * Invariant: a slice is emitted once the log has passed everything that it saw, patched with whatever the log has
 * emitted that it did not see. So its rows are the table's rows at that very place in the log.
 */
export class Backfill {
  readonly #source: SliceSource;
  readonly #logger: Logger;
  #jobs: readonly BackfillJob[];
  /** The slice that is emitted next, and the read that runs ahead of it. */
  #current: { readonly request: SliceRequest; readonly slice: Slice; readonly parts: SlicePart[] } | undefined;
  #ahead: Read | undefined;
  /** The latest read, wanted or not, which the next must wait for. */
  #idle: Promise<unknown> = Promise.resolve();
  /** Emitted changes of the first job's table that the current slice, or the last one, did not see. */
  #unseen: Change[] = [];
  /** Transactions that a new read must see, since their changes are not all in `#unseen`. Undefined until asked. */
  #awaited: Set<string> | undefined;
  #rereadLast = false;
  #askAt = 0;
  #warnAt = Number.POSITIVE_INFINITY;

  constructor(source: SliceSource, jobs: readonly BackfillJob[], logger: Logger) {
    this.#source = source;
    this.#jobs = jobs;
    this.#logger = logger;
  }

  /** The unfinished work, to be stored with the log's position. The array is replaced, never changed. */
  get jobs(): readonly BackfillJob[] {
    return this.#jobs;
  }

  add(table: string, generation: string, replay: boolean): void {
    // A pass for every output that has not begun serves the new outputs too.
    if (this.#jobs.some((job) => job.table === table && !job.replay && job.cursor === 'start')) return;
    this.#setJobs([
      ...this.#jobs.filter((job) => job.table !== table || (replay && !job.replay)),
      { table, generation, replay, cursor: 'start', missing: [] },
    ]);
  }

  remove(table: string): void {
    this.#setJobs(this.#jobs.filter((job) => job.table !== table));
  }

  /** Forgets a table's progress, as when its key has changed and the cursor means nothing. */
  rewind(table: string): void {
    this.#setJobs(this.#jobs.map((job) => (job.table === table ? { ...job, cursor: 'start', missing: [] } : job)));
  }

  /** Drops the rows that were read and not yet emitted. */
  discard(): void {
    this.#current = undefined;
    this.#ahead = undefined;
    this.#unseen = [];
  }

  /** Call it between transactions, with the log standing still, while there are jobs. */
  async step(): Promise<BackfillStep> {
    if (this.#current) return { at: this.#current.slice.at };
    const job = this.#firstJob();
    if (!this.#ahead) {
      if (!(await this.#writersFinished(job.table))) return { askAgainIn: Math.max(1, this.#askAt - Date.now()) };
      await this.#idle;
      this.#ahead = this.#read(job.table, this.#nextRequest(job));
    }
    const { request, done } = this.#ahead;
    this.#ahead = undefined;
    const slice = await done;
    if (!slice) {
      this.discard();
      return { askAgainIn: 0 };
    }
    this.#current = { request, slice, parts: [...slice.parts] };
    this.#unseen = this.#unseen.filter(({ transaction }) => !slice.sees(transaction ?? ''));
    this.#awaited = new Set([...(this.#awaited ?? [])].filter((transaction) => !slice.sees(transaction)));
    const after = slice.parts.at(-1)?.cursor;
    if ('after' in request && after && job.missing.length === 0) this.#ahead = this.#read(job.table, { after });
    return { at: slice.at };
  }

  /** The next part of the slice that `step` announced. `version` sorts between the log's last change and its next. */
  take(version: string): BackfilledRows {
    const part = this.#current?.parts.shift();
    if (!this.#current || !part) throw new Error('No slice is ready');
    const { request, slice, parts } = this.#current;
    const job = this.#firstJob();
    if (parts.length === 0) this.#current = undefined;
    this.#rereadLast = 'keys' in request;

    const read = part.rows(`${job.table}@${job.generation}${this.#rereadLast ? '+' : ''}:`, version);
    const { rows, incomplete } = this.#unseen.length ? catchUp(read, this.#unseen) : { rows: read, incomplete: [] };
    const answered = new Set('keys' in request ? request.keys.slice(0, slice.keysRead).map(idOf) : []);
    const cursor = 'after' in request ? (part.cursor ?? 'end') : job.cursor;
    const next = withMissing({ ...job, cursor }, [
      ...job.missing.filter((key) => !answered.has(idOf(key))),
      ...incomplete.map(({ key, schema }) => this.#source.literalsOf(key ?? {}, schema)),
    ]);
    if (next.cursor === 'end' && next.missing.length === 0) this.#setJobs(this.#jobs.slice(1));
    else this.#update(job, next);
    return { records: rows, bytes: part.bytes, replay: job.replay };
  }

  /** Every logged change passes through here, one transaction or part of one at a time. Returns those to emit. */
  async follow(changes: readonly Change[]): Promise<readonly Change[]> {
    this.#remember(changes.filter(({ table }) => table === this.#jobs[0]?.table));
    const tables = new Set(changes.map(({ table }) => table));
    let kept = changes;
    for (const job of this.#jobs.filter(({ table }) => tables.has(table))) {
      const passed = await passCursor(this.#source, job, kept);
      this.#update(job, passed.job);
      kept = passed.changes;
    }
    return kept;
  }

  #remember(changes: readonly Change[]): void {
    const transaction = changes[0]?.transaction;
    if (!transaction || this.#current?.slice.sees(transaction)) return;
    this.#awaited?.add(transaction);
    const patchable = changes.every(({ key }) => key !== null) && this.#unseen.length + changes.length <= MAX_UNSEEN;
    if (patchable && (this.#current || this.#ahead)) this.#unseen.push(...changes);
    else this.discard();
  }

  /** The first pass asks the database, since a transaction may have been emitted before a restart, or never be. */
  async #writersFinished(table: string): Promise<boolean> {
    if (Date.now() < this.#askAt) return false;
    this.#awaited ??= new Set(await this.#source.writers(table));
    const waiting = this.#askAt > 0;
    for (const wait of BRIEF_WAITS_MS) {
      if (this.#awaited.size === 0) break;
      if (wait) await sleep(wait);
      this.#awaited = new Set(await this.#source.unfinished([...this.#awaited]));
    }
    this.#askAt = this.#awaited.size === 0 ? 0 : Date.now() + LONG_WAIT_MS;
    if (!waiting) this.#warnAt = Date.now() + WARN_AFTER_MS;
    else if (this.#askAt > this.#warnAt) {
      this.#warnAt = Number.POSITIVE_INFINITY;
      this.#logger.warn(`The backfill of ${table} waits for open transactions that have written to it`, {
        transactions: [...this.#awaited].slice(0, 10),
      });
    }
    return this.#awaited.size === 0;
  }

  /** Re-reads alternate with the scan, so that neither starves. */
  #nextRequest({ cursor, missing }: BackfillJob): SliceRequest {
    if (cursor === 'end' || (missing.length > 0 && !this.#rereadLast)) return { keys: missing };
    return { after: cursor === 'start' ? null : cursor };
  }

  #read(table: string, request: SliceRequest): Read {
    const done = this.#source.read(table, request);
    this.#idle = done.catch(() => {});
    return { request, done };
  }

  #firstJob(): BackfillJob {
    const job = this.#jobs[0];
    if (!job) throw new Error('No backfill is under way');
    return job;
  }

  #update(job: BackfillJob, next: BackfillJob): void {
    if (next === job) return;
    if (next.cursor === 'start' && job.cursor !== 'start') this.discard();
    this.#jobs = this.#jobs.map((other) => (other === job ? next : other));
  }

  #setJobs(jobs: readonly BackfillJob[]): void {
    if (jobs[0] !== this.#jobs[0]) {
      this.discard();
      this.#awaited = undefined;
      this.#askAt = 0;
    }
    this.#jobs = jobs;
  }
}
