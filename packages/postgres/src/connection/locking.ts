import { TailraceError } from '@tailrace/core';
import type pg from 'pg';
import type { AdvisoryLock } from './bookkeeping.ts';
import { sqlStateOf } from './errors.ts';
import type { Session } from './session.ts';

/** The savepoint always stands at the end of the last write that succeeded. */
export const KEEP_WRITE = ['release savepoint written', 'savepoint written'];
export const UNDO_WRITE = ['rollback to savepoint written'];

/** A session's transactions, whose locks lapse if this process freezes. */
export class LockingTransactions {
  readonly #session: Session;
  readonly #freezeTimeout: number;
  /** Set while a transaction is open. */
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(session: Session, freezeTimeout: number) {
    this.#session = session;
    this.#freezeTimeout = freezeTimeout;
  }

  /** Opens a transaction unless one is open, takes the locks in order, and returns the rows of the query. */
  async lock<Row extends pg.QueryResultRow>(locks: readonly AdvisoryLock[], query: string): Promise<Row[]> {
    const wasOpen = this.#heartbeat !== undefined;
    const opening = ['begin', `set local idle_in_transaction_session_timeout = ${this.#freezeTimeout}`];
    for (;;) {
      try {
        const results = await this.#session.run([
          ...(wasOpen ? [] : opening),
          `set local lock_timeout = ${Math.ceil(this.#freezeTimeout / 4)}`,
          ...locks.map(({ key }) => `select pg_advisory_xact_lock(${key})`),
          'set local lock_timeout to default',
          ...(wasOpen ? KEEP_WRITE : ['savepoint written']),
          query,
        ]);
        this.#beat();
        return results.at(-1)?.rows ?? [];
      } catch (error) {
        if (sqlStateOf(error) !== '55P03') throw error;
        await this.rollback();
        await this.#endFrozenHolders(locks);
        if (wasOpen) throw new TailraceError('transient', 'another process holds a checkpoint that this one needs');
      }
    }
  }

  async commit(lastStatements: readonly string[] = []): Promise<void> {
    this.stop();
    await this.#session.run([...lastStatements, 'commit']);
  }

  async rollback(): Promise<void> {
    this.stop();
    await this.#session.run(['rollback']);
  }

  stop(): void {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
  }

  /** A live process may wait long for the rest of a large transaction, and must not look frozen meanwhile. */
  #beat(): void {
    this.stop();
    this.#heartbeat = setInterval(() => {
      // A failure shows again in the next real call.
      if (this.#session.idle) this.#session.run(['select']).catch(() => {});
    }, this.#freezeTimeout / 4).unref();
  }

  /** No server timeout ends a COPY that waits for its client, so the next writer does. */
  async #endFrozenHolders(locks: readonly AdvisoryLock[]): Promise<void> {
    const holders = await this.#session.rows<{ hidden: boolean }>(
      `select state is null as hidden,
         case when wait_event in ('ClientRead', 'ClientWrite') and state_change < clock_timestamp() - $1 * interval '1 ms'
           then pg_terminate_backend(pid) end
       from pg_stat_activity where pid in (${locks.map(({ holder }) => holder).join(' union ')})`,
      [this.#freezeTimeout],
    );
    if (!holders.some(({ hidden }) => hidden)) return;
    throw new TailraceError('transient', "another user's session holds this output's checkpoint", {
      remedy: 'If its process is frozen, end that session with pg_terminate_backend().',
    });
  }
}
