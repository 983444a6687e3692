import type { Count, Entry, EntryKind, Place } from '../decode/entry.ts';
import { compareCounts, logOrder } from './order.ts';

/** The furthest entry that was let through. Its `time` is the greatest so far. */
export interface Mark extends Place {
  readonly kind: EntryKind;
  readonly server: number;
  readonly gtid: string;
  /** Of the first entry at this place, and how many rows all entries at it had. */
  readonly digest: number;
  readonly rows: number;
}

export interface RepeatsState {
  readonly mark: Mark | undefined;
  /** While a unit is being sent again: how many rows at the mark's place have come a second time. */
  readonly resentRows: number | undefined;
  /** PostgreSQL: the position and time of the last COMMIT. */
  readonly commit: readonly [position: Count, time: number] | undefined;
  /** PostgreSQL: the positions of the last statements that came outside a transaction. */
  readonly statements: readonly Count[];
}

const REMEMBERED_STATEMENTS = 32;

/** `uuid:7` in MySQL, `0-1-7` in MariaDB. */
const GTID = /^(.+)[:-](\d+)$/;

function isLaterTransaction(gtid: string, than: string): boolean {
  const [one, other] = [GTID.exec(gtid), GTID.exec(than)];
  return one !== null && other !== null && one[1] === other[1] && Number(one[2]) > Number(other[2]);
}

/** The mark after one more entry at its place. Spreading it would be many times slower. */
function markAfter(
  { file, position, time, server, gtid, digest }: Mark,
  { kind, sequence }: Entry,
  rows: number,
): Mark {
  return { kind, sequence, file, position, time, server, gtid, digest, rows };
}

/**
 * Finds the entries that a restarted task sends a second time. The message counter cannot: not every engine repeats its
 * numbers, and once the subscribed objects differ, the same number holds other entries.
 */
export class Repeats {
  #mark: Mark | undefined;
  #resentRows: number | undefined;
  #commit: RepeatsState['commit'];
  #statements: RepeatsState['statements'];

  constructor(state?: RepeatsState) {
    this.#mark = state?.mark;
    this.#resentRows = state?.resentRows;
    this.#commit = state?.commit;
    this.#statements = state?.statements ?? [];
  }

  get state(): RepeatsState {
    return { mark: this.#mark, resentRows: this.#resentRows, commit: this.#commit, statements: this.#statements };
  }

  beginResend(): void {
    this.#resentRows = 0;
  }

  /** The counter has leapt ahead again, so the repeats were a producer's retries and not a whole unit. */
  endResend(): void {
    this.#resentRows = undefined;
  }

  /** How many of an entry's rows were seen before, or undefined if nothing in it is new. */
  admit(entry: Entry, hasOldNumber: boolean): number | undefined {
    const mark = this.#mark;
    const order = mark ? this.#orderOf(entry, mark, hasOldNumber) : 1;
    if (order < 0) {
      this.#resentRows = 0;
      return undefined;
    }
    if (mark && order === 0) return this.#admitAtMark(entry, mark, hasOldNumber);
    const { kind, sequence, file, position, server, gtid, rows } = entry;
    const time = Math.max(entry.time, mark?.time ?? 0);
    this.#mark = {
      kind,
      sequence,
      file,
      position,
      time,
      server,
      gtid,
      digest: rows?.digest ?? 0,
      rows: rows?.count ?? 0,
    };
    this.#resentRows = undefined;
    return 0;
  }

  /** Only its commits stand in order in PostgreSQL's log. Returns whether this one's transaction is new. */
  admitCommit({ position, time }: Entry): boolean {
    const [lastPosition, lastTime] = this.#commit ?? [0, 0];
    if (position !== 0 && position <= lastPosition && time <= lastTime) return false;
    this.#commit = [position, Math.max(time, lastTime)];
    return true;
  }

  /** Returns whether a PostgreSQL statement is new. */
  admitStatement({ position }: Entry): boolean {
    if (position !== 0 && this.#statements.includes(position)) return false;
    this.#statements = [...this.#statements, position].slice(-REMEMBERED_STATEMENTS);
    return true;
  }

  #orderOf(entry: Entry, mark: Mark, hasOldNumber: boolean): number {
    // Whatever shows an entry to be later wins: after a failover or a reset, positions and counts start anew.
    if (entry.time > mark.time) return 1;
    // A transaction lies in one file, so its GTID in another file is in another server's log.
    const isOneLog =
      entry.file === mark.file || (entry.server === mark.server && (!entry.gtid || entry.gtid !== mark.gtid));
    const order =
      (isOneLog && !entry.isPostgres ? logOrder(entry, mark) : undefined) ??
      (entry.sequence !== 0 ? compareCounts(entry.sequence, mark.sequence) : hasOldNumber ? -1 : 1);
    return order < 0 && isLaterTransaction(entry.gtid, mark.gtid) ? 1 : order;
  }

  /** Several entries can share a place: the rows of one event, or the events of a compressed transaction. */
  #admitAtMark(entry: Entry, mark: Mark, hasOldNumber: boolean): number | undefined {
    const { kind, rows } = entry;
    if (kind === 'begin') {
      this.#resentRows = 0;
      return undefined;
    }
    if (!rows) {
      this.#mark = markAfter(mark, entry, mark.rows);
      return kind === mark.kind ? undefined : 0;
    }
    if (mark.digest !== 0 && rows.digest === mark.digest) this.#resentRows = 0;
    else if (hasOldNumber && this.#resentRows === undefined) return undefined;
    const seen = Math.min(rows.count, mark.rows - (this.#resentRows ?? mark.rows));
    if (this.#resentRows !== undefined) this.#resentRows += seen;
    if (seen === rows.count) return undefined;
    this.#mark = markAfter(mark, entry, mark.rows + rows.count - seen);
    this.#resentRows = undefined;
    return seen;
  }
}
