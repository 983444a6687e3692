import { type Logger, TailraceError } from '@tailrace/core';
import type { FetchedRow, PollingSession, TransactionWatch } from './dialect.ts';
import type { BackfillPosition, Scan, TablePosition } from './position.ts';
import { allOf, type Queries } from './queries.ts';
import { REMEMBERED_ROWS, type Span, Window } from './window.ts';

/** The window always holds this many rows, however old they are. */
export const KEPT_ROWS = 1000;
/** A check is followed by a rest this many times as long, which bounds its share of the connection's time. */
const REST = { young: 9, old: 49 };
const PATIENCE = 10_000;

export interface Found {
  readonly rows: readonly FetchedRow[];
  readonly by: 'poll' | 'backfill' | 'replay';
}

export function refuseStrays({ table }: Queries): never {
  const limit = REMEMBERED_ROWS.toLocaleString('en-US');
  throw new TailraceError('config', `over ${limit} rows of ${table.name} have a NULL, zero or future ${table.cursor}`, {
    remedy: `Fill the column, set utc only if it is in UTC, or poll a view with coalesce(${table.cursor}, created_at).`,
  });
}

/** Reads one table. Whenever it hands rows over, `position` is the place to resume from after them. */
export class Poller {
  readonly queries: Queries;
  readonly recent: Window;
  readonly strays: Window;
  backfill: BackfillPosition | null;
  replay: Scan | null;
  completeAt: number;
  readonly #start: TablePosition;
  readonly #session: PollingSession;
  readonly #logger: Logger;
  readonly #checkDue = { young: 0, old: 0, shrink: 0 };
  /** Spans from before `at` may go once the transactions that were open a lookback later have ended. */
  #closing: { readonly at: number; readonly watch: TransactionWatch | undefined } | undefined;
  #older: TransactionWatch | undefined;
  #heldSince: number | undefined;

  constructor(session: PollingSession, queries: Queries, start: TablePosition, logger: Logger, earlier?: Poller) {
    this.queries = queries;
    this.recent = new Window(queries, 'cursor', start.recent, earlier?.recent);
    this.strays = new Window(queries, 'key', start.strays, earlier?.strays);
    this.backfill = start.backfill;
    this.replay = start.replay;
    this.completeAt = start.completeAt;
    this.#start = start;
    this.#session = session;
    this.#logger = logger;
  }

  get position(): TablePosition {
    const { backfill, replay, completeAt, recent, strays } = this;
    return { ...this.#start, backfill, replay, completeAt, recent: recent.position, strays: strays.position };
  }

  get generation(): string {
    return this.#start.generation;
  }

  get canPoll(): boolean {
    return !this.backfill || this.backfill.step === 'catch up';
  }

  get hasRowsToScan(): boolean {
    return !this.canPoll || this.replay !== null;
  }

  /** One poll: the rows beyond the window, then those that are new in it. A thorough one checks all of it. */
  async *poll(isThorough: boolean): AsyncGenerator<Found> {
    const { queries, recent, strays } = this;
    const began = queries.now;
    const checksAll = isThorough || this.backfill !== null;
    yield* this.#advance();
    for (const age of ['young', 'old'] as const) {
      if (!checksAll && performance.now() < this.#checkDue[age]) continue;
      const { spent } = queries;
      const isYoung = ({ at }: Span): boolean => at > began - queries.table.lookback;
      const spans = (checksAll ? recent.spans : recent.remembered).filter(
        (span) => isYoung(span) === (age === 'young'),
      );
      yield* this.#check(recent, spans);
      if (age === 'young') yield* this.#check(strays, [...strays.spans]);
      this.#checkDue[age] = performance.now() + REST[age] * (queries.spent - spent);
    }
    if (checksAll || performance.now() >= this.#checkDue.shrink) {
      const { spent } = queries;
      yield* this.#shrink();
      this.#checkDue.shrink = performance.now() + REST.young * (queries.spent - spent);
    }
    if (!checksAll) return;
    this.backfill = null;
    this.completeAt = began;
    yield { rows: [], by: 'poll' };
  }

  /** The next page of a backfill or replay. Undefined while an open transaction holds it up. */
  async scan(maxRows: number): Promise<Found | undefined> {
    const { backfill, replay, queries } = this;
    if (backfill?.step === 'wait') return this.#awaitOlder(backfill);
    if (backfill?.step === 'scan') return this.#scanBelowWindow(backfill, maxRows);
    if (backfill?.step === 'window') {
      const range = backfill.end ? queries.between('cursor', this.recent.end, backfill.end) : 'false';
      const { rows, next } = await queries.page('cursor', allOf(queries.regular, range), maxRows);
      this.recent.extend(rows);
      this.backfill = { ...backfill, rows: backfill.rows + rows.length, step: next ? 'window' : 'catch up' };
      return { rows, by: 'backfill' };
    }
    const { rows, next } = await queries.page('key', queries.between('key', replay?.after ?? null, null), maxRows);
    this.replay = next ? { after: next, rows: (replay?.rows ?? 0) + rows.length } : null;
    return { rows, by: 'replay' };
  }

  async *#advance(): AsyncGenerator<Found> {
    const { queries, recent } = this;
    // A long poll gets an end, or busy writers could keep the checks from ever having their turn.
    for (let end = null; ; end ??= await queries.last(queries.regular)) {
      const range = queries.between('cursor', recent.end, end);
      const { rows, next } = await queries.page('cursor', allOf(queries.regular, range));
      recent.extend(rows);
      if (rows.length > 0) yield { rows, by: 'poll' };
      if (!next) return;
    }
  }

  async *#check(window: Window, spans: readonly Span[]): AsyncGenerator<Found> {
    for await (const rows of window.check(spans)) yield { rows, by: 'poll' };
    if (window === this.strays && window.count > REMEMBERED_ROWS) refuseStrays(this.queries);
  }

  /** Lets go of spans that no row can enter any more, after a last check. */
  async *#shrink(): AsyncGenerator<Found> {
    const { queries, recent } = this;
    const at = this.#closing?.at ?? queries.now - queries.table.lookback;
    if (this.#expired(at).length === 0) {
      this.#closing = undefined;
      return;
    }
    this.#closing ??= { at, watch: await this.#session.watchTransactions?.() };
    if ((await this.#closing.watch?.())?.length) return;
    this.#closing = undefined;
    for (let [first] = this.#expired(at); first; [first] = this.#expired(at)) {
      yield* this.#check(recent, [first]);
      // The check may have cut the span in pieces, or joined it to one that was not checked.
      const checked = recent.spans.findIndex(({ upTo }) => upTo === first?.upTo) + 1;
      if (checked === 0) return;
      for (const span of this.#expired(at).slice(0, checked)) {
        if (this.#session.uncommittedTexts && (await recent.awaitsRows(span))) return;
        recent.dropFirst();
      }
    }
  }

  #expired(before: number): Span[] {
    const { spans } = this.recent;
    let left = this.recent.count;
    const firstKept = spans.findIndex(({ count, at, upTo }) => {
      left -= count;
      return left < KEPT_ROWS || at > before || !upTo || !this.queries.isOld(upTo);
    });
    return spans.slice(0, Math.max(firstKept, 0));
  }

  /** A transaction from before the window's floor could still add rows below it, where no check would look. */
  async #awaitOlder(backfill: BackfillPosition): Promise<Found | undefined> {
    if (this.recent.floor) this.#older ??= await this.#session.watchTransactions?.();
    const open = (await this.#older?.()) ?? [];
    if (open.length > 0) return this.#held(open.join(', '));
    this.backfill = { ...backfill, step: 'scan' };
    return { rows: [], by: 'backfill' };
  }

  async #scanBelowWindow(backfill: BackfillPosition, maxRows: number): Promise<Found | undefined> {
    const { queries, recent } = this;
    const below = recent.floor ? allOf(queries.regular, queries.between('cursor', null, recent.floor)) : 'false';
    const wanted = allOf(`${below} or ${queries.stray}`, queries.between('key', backfill.after, null));
    const { rows, next = null } = await queries.page('key', wanted, maxRows);
    if (this.#session.uncommittedTexts && recent.floor) {
      const read = new Set(rows.map(({ fingerprint }) => fingerprint));
      const all = await queries.fingerprints(allOf(below, queries.between('key', backfill.after, next)), true);
      if (!all.every((fingerprint) => read.has(fingerprint))) return this.#held('its rows are not committed yet');
    }
    this.#heldSince = undefined;
    this.strays.include(rows.filter(({ isFlagged }) => isFlagged));
    this.backfill = { ...backfill, after: next, rows: backfill.rows + rows.length, step: next ? 'scan' : 'window' };
    return { rows, by: 'backfill' };
  }

  #held(by: string): undefined {
    this.#heldSince ??= performance.now();
    if (performance.now() - this.#heldSince < PATIENCE) return;
    this.#heldSince = Infinity;
    this.#logger.warn(`The backfill of ${this.queries.table.name} waits for an older transaction to end (${by}).`);
  }
}
