import { errorNumberOf } from '../connection/index.ts';
import { BEGINNINGS, type BinlogEvent, readPrepare, WITHOUT_DATA, XA_PREPARE } from './binlog/events.ts';
import { CANNOT_SEND_LOG, type EventStream } from './binlog/stream.ts';
import type { Cursor } from './position.ts';

const MAX_BYTES = 32 << 20;

interface Held {
  /** Undefined once they are too many to keep. */
  events: BinlogEvent[] | undefined;
  bytes: number;
}

/** An XA transaction's rows are logged when it is prepared, and it may yet be rolled back. They wait here. */
export class PreparedTransactions {
  /** For the position. It is replaced, never changed. */
  cursors: Readonly<Record<string, Cursor>>;
  readonly #held = new Map<string, Held>();
  #current: Held = { events: [], bytes: 0 };
  #bytes = 0;

  constructor(cursors: Readonly<Record<string, Cursor>>) {
    this.cursors = cursors;
  }

  /** Reads again those that an earlier run left undecided. One whose log is gone stays unknown. */
  async recover(open: (cursor: Cursor) => Promise<EventStream>): Promise<void> {
    for (const [xid, cursor] of Object.entries(this.cursors)) {
      let stream: EventStream | undefined;
      try {
        stream = await open(cursor);
        while (!this.#held.has(xid)) {
          const event = stream.next();
          if (!event) await stream.wait();
          else if (BEGINNINGS.has(event.type)) this.begin();
          else if (event.type === XA_PREPARE && readPrepare(event.body).xid === xid) this.prepare(xid, cursor);
          else if (!WITHOUT_DATA.has(event.type)) this.hold(event);
        }
      } catch (error) {
        if (errorNumberOf(error) !== CANNOT_SEND_LOG) throw error;
      } finally {
        stream?.close();
      }
    }
  }

  begin(): void {
    this.#current = { events: [], bytes: 0 };
  }

  hold(event: BinlogEvent): void {
    const current = this.#current;
    current.bytes += event.body.length;
    if (this.#bytes + current.bytes > MAX_BYTES) current.events = undefined;
    current.events?.push(event);
  }

  prepare(xid: string, before: Cursor): void {
    if (!this.#current.events) this.#current.bytes = 0;
    this.#held.set(xid, this.#current);
    this.#bytes += this.#current.bytes;
    this.cursors = { ...this.cursors, [xid]: before };
    this.begin();
  }

  events(xid: string): readonly BinlogEvent[] | undefined {
    return this.#held.get(xid)?.events;
  }

  forget(xid: string): void {
    this.#bytes -= this.#held.get(xid)?.bytes ?? 0;
    this.#held.delete(xid);
    this.cursors = Object.fromEntries(Object.entries(this.cursors).filter(([other]) => other !== xid));
  }
}
