import {
  type BackfillProgress,
  type Change,
  type Chunk,
  type Json,
  type Positions,
  type SourceContext,
  type SourceReader,
  TailraceError,
} from '@tailrace/core';
import { Emitter } from './emitter.ts';
import { DEFAULT_INTERVAL } from './options.ts';
import type { Found, Poller } from './poller.ts';
import { FORMAT, isCompleteAfter, readPositions, SOURCE_SPLIT, type SourcePosition } from './position.ts';
import { DefinitionChanged } from './queries.ts';
import { Roster } from './roster.ts';
import { definitionOf, type Site } from './survey.ts';

const SURVEY_INTERVAL = 5000;
/** How soon a backfill that a transaction holds up is tried again. */
const HELD_INTERVAL = 200;
/** The least time between two polls, when someone waits for the head. */
const HURRIED_INTERVAL = 5;

/** What a source's readers pass on to one another, so that reconnecting repeats no row. */
export interface Memory {
  roster?: Roster;
}

/** Gives each table's poll, and one backfill, a page in turn. */
export class PollingReader implements SourceReader<Change> {
  readonly #site: Site;
  readonly #context: SourceContext;
  readonly #emitter: Emitter;
  readonly #roster: Roster;
  readonly #chunks: AsyncGenerator<Chunk<Change>, never>;
  readonly #polls = new Map<Poller, AsyncGenerator<Found>>();
  readonly #pollDue = new WeakMap<Poller, number>();
  /** Every table is to be complete as of this time on the server. */
  #wanted: number;
  #surveyDue = performance.now() + SURVEY_INTERVAL;
  #scanDue = 0;
  #wake: (() => void) | undefined;
  #isClosed = false;

  private constructor(
    site: Site,
    context: SourceContext,
    emitter: Emitter,
    roster: Roster,
    first: Change[],
    now: number,
  ) {
    this.#site = site;
    this.#context = context;
    this.#emitter = emitter;
    this.#roster = roster;
    this.#wanted = now;
    this.#chunks = this.#run(first);
    context.signal.addEventListener('abort', this.#stop);
  }

  static async open(site: Site, context: SourceContext, memory: Memory): Promise<PollingReader> {
    const { source, tables } = readPositions(context.positions);
    const now = await site.session.now();
    const emitter = new Emitter(source?.version, now, context.repeats ?? false);
    const roster = new Roster(site, context, emitter, source?.former ?? []);
    const first = await roster.open(tables, memory.roster?.pollers ?? new Map());
    memory.roster = roster;
    if (context.replay > (source?.replay ?? 0) && !context.edits?.skipsBackfills) {
      for (const [name, poller] of roster.pollers) {
        if (tables.has(name) || !poller.backfill) poller.replay = { after: null, rows: 0 };
      }
    }
    return new PollingReader(site, context, emitter, roster, first, now);
  }

  async read(): Promise<Chunk<Change>> {
    try {
      return (await this.#chunks.next()).value;
    } catch (error) {
      throw await this.#explained(error);
    }
  }

  async head(): Promise<(positions: Positions) => boolean> {
    const now = await this.#site.session
      .now()
      .catch((error) => Promise.reject(this.#site.dialect.classifyError(error)));
    this.#wanted = Math.max(this.#wanted, now);
    this.#surveyDue = 0;
    this.#wake?.();
    return (positions) => isCompleteAfter(now, positions);
  }

  async close(): Promise<void> {
    this.#context.signal.removeEventListener('abort', this.#stop);
    this.#stop();
    await this.#site.session.close();
  }

  readonly #stop = (): void => {
    this.#isClosed = true;
    this.#wake?.();
  };

  async *#run(first: Change[]): AsyncGenerator<Chunk<Change>, never> {
    yield this.#rosterChunk(first);
    while (!this.#isClosed) {
      try {
        if (performance.now() >= this.#surveyDue) yield* this.#survey();
        yield* this.#turn();
        await this.#rest();
      } catch (error) {
        if (!(error instanceof DefinitionChanged)) throw error;
        this.#polls.clear();
        this.#surveyDue = 0;
      }
    }
    throw new TailraceError('transient', 'the reader was closed');
  }

  async *#survey(): AsyncGenerator<Chunk<Change>> {
    const before = new Set(this.#roster.pollers.values());
    this.#surveyDue = performance.now() + Math.max(SURVEY_INTERVAL, this.#interval);
    const records = await this.#roster.refresh();
    const after = new Set(this.#roster.pollers.values());
    for (const poller of this.#polls.keys()) if (!after.has(poller)) this.#polls.delete(poller);
    if (before.size !== after.size || [...after].some((poller) => !before.has(poller)))
      yield this.#rosterChunk(records);
  }

  async *#turn(): AsyncGenerator<Chunk<Change>> {
    const now = await this.#site.session.now();
    // After head(), a table that is new must be found before the others count as complete.
    if (this.#surveyDue === 0) return;
    for (const poller of this.#roster.pollers.values()) {
      if (!this.#polls.has(poller)) {
        poller.queries.now = now;
        if (this.#dueOf(poller) > performance.now()) continue;
        this.#polls.set(poller, poller.poll(poller.completeAt <= this.#wanted));
      }
      const step = await this.#polls.get(poller)?.next();
      if (step && !step.done) yield this.#chunk(poller, step.value);
      else {
        this.#polls.delete(poller);
        this.#pollDue.set(poller, performance.now() + this.#interval);
      }
    }

    const { throttle } = this.#context;
    const scanning = this.#scanning;
    if (!scanning || performance.now() < this.#scanDue) return;
    const delay = throttle?.delay() ?? 0;
    const found = delay > 0 ? undefined : await scanning.scan(throttle?.rowsAtOnce ?? Infinity);
    if (!found) {
      this.#scanDue = performance.now() + Math.min(delay || HELD_INTERVAL, this.#interval);
      return;
    }
    throttle?.spend(found.rows.length);
    yield this.#chunk(scanning, found);
  }

  async #rest(): Promise<void> {
    if (this.#polls.size > 0 || this.#isClosed) return;
    const polls = [...this.#roster.pollers.values()].map((poller) => this.#dueOf(poller));
    const wait = Math.min(this.#surveyDue, this.#scanning ? this.#scanDue : Infinity, ...polls) - performance.now();
    if (wait <= 0) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, Math.ceil(wait));
      this.#wake = () => resolve(clearTimeout(timer));
    });
  }

  get #interval(): number {
    return this.#site.settings.interval ?? DEFAULT_INTERVAL;
  }

  get #scanning(): Poller | undefined {
    return [...this.#roster.pollers.values()].find(({ hasRowsToScan }) => hasRowsToScan);
  }

  #dueOf(poller: Poller): number {
    if (!poller.canPoll) return Infinity;
    const due = this.#pollDue.get(poller) ?? 0;
    return poller.completeAt > this.#wanted ? due : Math.min(due, due - this.#interval + HURRIED_INTERVAL);
  }

  #chunk(poller: Poller, found: Found): Chunk<Change> {
    return {
      ...this.#emitter.changes(poller, found),
      ...this.#report({ [poller.queries.table.name]: poller.position }),
      bytes: found.rows.reduce((sum, { bytes }) => sum + bytes, 0),
      replay: found.by === 'replay',
    };
  }

  #rosterChunk(records: Change[]): Chunk<Change> {
    const { pollers, former } = this.#roster;
    const positions = Object.fromEntries<Json>([
      ...[...former].map((name) => [name, null] as const),
      ...[...pollers].map(([name, { position }]) => [name, position] as const),
    ]);
    return { records, bytes: records.length, tables: [...pollers.keys()], ...this.#report(positions) };
  }

  #report(tables: Positions): Pick<Chunk<Change>, 'positions' | 'backfilling' | 'replaying' | 'backfills'> {
    const { pollers, former, estimates } = this.#roster;
    const { version } = this.#emitter;
    const own: SourcePosition = { format: FORMAT, version, replay: this.#context.replay, former: [...former] };
    const scanning = this.#scanning;
    const backfills = [...pollers].flatMap(([table, poller]): BackfillProgress[] => {
      const { backfill, replay } = poller;
      const scan = backfill ?? replay;
      const isUnderWay = backfill?.step === 'catch up' || (poller === scanning && backfill?.step !== 'wait');
      const phase = isUnderWay ? 'backfilling' : 'waiting';
      return scan ? [{ table, phase, rows: scan.rows, estimatedRows: estimates.get(table) }] : [];
    });
    return {
      positions: { ...tables, [SOURCE_SPLIT]: own },
      backfilling: [...pollers.values()].some(({ backfill }) => backfill),
      replaying: [...pollers.values()].some(({ replay }) => replay),
      backfills,
    };
  }

  /** A statement that a migration made invalid is no fault: the next reader starts from the new definition. */
  async #explained(error: unknown): Promise<TailraceError> {
    const { dialect, session } = this.#site;
    const fault = dialect.classifyError(error);
    if (fault.kind !== 'unexpected') return fault;
    for (const [name, { queries }] of this.#roster.pollers) {
      const relation = await session.describe(queries.table.listed).catch(() => queries.table.relation);
      if (definitionOf(relation) === definitionOf(queries.table.relation)) continue;
      return new TailraceError('transient', `${name} was altered or dropped during a poll`);
    }
    return fault;
  }
}
