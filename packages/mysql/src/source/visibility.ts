import { setTimeout as sleep } from 'node:timers/promises';
import { rowsOf } from '../connection/index.ts';
import { xidText } from './binlog/events.ts';
import { GtidSet } from './binlog/gtids.ts';
import { type Cursor, type Place, placeOf } from './position.ts';
import { executedGtids, logStatus, type Site } from './site.ts';

/** Whether a transaction that the log has passed is certain to be visible. In doubt it is not. */
export type Sees = (transaction: string) => boolean;

/**
 * A transaction is in the log a little before it can be seen, and for as long as a semi-synchronous replica takes. This
 * finds out, without a lock, which ones a consistent snapshot that begins afterwards will see.
 */
export interface Visibility {
  now(): Promise<Sees>;
  /** Notes where the log has a transaction. */
  passed(transaction: string, place: Place): void;
  /** Notes where the log has an XA transaction's commit or, with no place, that its name has been prepared again. */
  passedXa?(xid: string, place?: Place): void;
  /** A name, for `Sees`, of everything before the cursor. */
  allBefore(cursor: Cursor): string;
}

/** MySQL counts a GTID as executed once the engine has committed it. */
function byGtid(site: Site): Visibility {
  return {
    async now() {
      const executed = new GtidSet(await executedGtids(site));
      return (transaction) => executed.includes(transaction);
    },
    passed() {},
    allBefore: ({ gtids = '' }) => gtids,
  };
}

/** MariaDB finishes the commits up to this place before it lets a consistent snapshot begin. */
async function snapshotPlace({ connection }: Site): Promise<Place> {
  const rows = await rowsOf<{ Value: string }>(connection, "show status like 'binlog\\_snapshot\\_%'");
  return placeOf({ file: rows[0]?.Value ?? '', offset: Number(rows[1]?.Value) });
}

const COMMITTING = `select id as id from information_schema.processlist
  where state = 'waiting for handler commit' or state like 'Waiting for semi-sync ACK%'`;

/** Without GTIDs: the end of the log, once each session that was committing has been seen doing something else. */
async function committedPlace(site: Site): Promise<Place> {
  const place = placeOf(await logStatus(site));
  let waiting: number[] | undefined;
  for (let wait = 1; ; wait = Math.min(wait + 1, 100)) {
    const ids = (await rowsOf<{ id: number }>(site.connection, COMMITTING)).map(({ id }) => id);
    waiting = waiting?.filter((id) => ids.includes(id)) ?? ids;
    if (waiting.length === 0) return place;
    await sleep(wait);
  }
}

const REMEMBERED = 20_000;

function byPlace(visiblePlace: () => Promise<Place>): Visibility & { placeOf(transaction: string): Place } {
  let [recent, older] = [new Map<string, Place>(), new Map<string, Place>()];
  /** No transaction that has been forgotten is later than the first of these. */
  let [forgotten, lastOfOlder] = ['', ''];
  function passed(transaction: string, place: Place): void {
    recent.set(transaction, place);
    if (recent.size < REMEMBERED) return;
    [recent, older, forgotten, lastOfOlder] = [new Map(), recent, lastOfOlder, place];
  }
  const latestPlaceOf = (transaction: string): Place => recent.get(transaction) ?? older.get(transaction) ?? forgotten;
  return {
    async now() {
      const place = await visiblePlace();
      return (transaction) => latestPlaceOf(transaction) <= place;
    },
    placeOf: latestPlaceOf,
    passed,
    allBefore(cursor) {
      const place = placeOf(cursor);
      passed(place, place);
      return place;
    },
  };
}

async function preparedXids({ connection }: Site): Promise<string[]> {
  const rows = await rowsOf<{ formatID: number; gtrid_length: number; data: Buffer }>(connection, 'xa recover');
  return rows.map(({ formatID, gtrid_length: split, data }) =>
    xidText(data.subarray(0, split), data.subarray(split), formatID),
  );
}

/** The snapshot's place can be past an XA commit that the engine has yet to make. Until then it is listed as prepared. */
function onMariadb(site: Site): Visibility {
  const commits = new Map<string, Place>();
  const plain = byPlace(() => snapshotPlace(site));
  return {
    ...plain,
    async now() {
      const sees = await plain.now();
      const prepared = await preparedXids(site);
      const isBefore = (transaction: string) => (xid: string) => {
        const commit = commits.get(xid);
        return commit === undefined || plain.placeOf(transaction) < commit;
      };
      return (transaction) => sees(transaction) && prepared.every(isBefore(transaction));
    },
    passedXa(xid, place) {
      commits.delete(xid);
      if (place) commits.set(xid, place);
      if (commits.size > REMEMBERED) commits.delete(commits.keys().next().value ?? '');
    },
  };
}

export function visibilityOn(site: Site, { gtids }: Cursor): Visibility {
  if (site.server.isMariadb) return onMariadb(site);
  return gtids === undefined ? byPlace(() => committedPlace(site)) : byGtid(site);
}
