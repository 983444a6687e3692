import { type Checkpoint, type SinkContext, TailraceError } from '@tailrace/core';
import { AdvisoryLock } from '../connection/bookkeeping.ts';
import { sqlStateOf } from '../connection/errors.ts';
import type { Session } from '../connection/session.ts';
import { asLiteral } from './values.ts';

export const CHECKPOINTS = `pipeline text, output text, checkpoint json not null, written_at timestamptz not null,
  primary key (pipeline, output)`;

/** The savepoint always stands at the end of the last write that succeeded. */
export const KEEP_WRITE = ['release savepoint written', 'savepoint written'];
export const UNDO_WRITE = ['rollback to savepoint written'];

/** The condition for one output's rows in our tables. */
export const ownRows = ({ pipeline, id }: SinkContext): string =>
  `pipeline = ${asLiteral(pipeline)} and output = ${asLiteral(id)}`;

/** An output's transactions, each of which holds the lock on its checkpoint. */
export class Transactions {
  readonly #session: Session;
  readonly #context: SinkContext;
  readonly #freezeTimeout: number;
  readonly #lock: AdvisoryLock;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(session: Session, context: SinkContext, freezeTimeout: number) {
    this.#session = session;
    this.#context = context;
    this.#freezeTimeout = freezeTimeout;
    this.#lock = new AdvisoryLock('checkpoint', context.pipeline, context.id);
  }

  async begin(): Promise<Checkpoint | undefined> {
    for (;;) {
      try {
        const results = await this.#session.run([
          'begin',
          `set local idle_in_transaction_session_timeout = ${this.#freezeTimeout}`,
          `set local lock_timeout = ${Math.ceil(this.#freezeTimeout / 4)}`,
          `select pg_advisory_xact_lock(${this.#lock.key})`,
          'set local lock_timeout to default',
          'savepoint written',
          `select checkpoint from tailrace.checkpoints where ${ownRows(this.#context)}`,
        ]);
        this.#beat();
        return results.at(-1)?.rows[0]?.checkpoint;
      } catch (error) {
        if (sqlStateOf(error) !== '55P03') throw error;
        await this.#session.run(['rollback']);
        await this.#endFrozenHolder();
      }
    }
  }

  /** With undefined, the stored checkpoint stays as it is. */
  async commit(checkpoint: Checkpoint | null | undefined): Promise<void> {
    this.stop();
    await this.#session.run([...this.#save(checkpoint), 'commit']);
  }

  async rollback(): Promise<void> {
    this.stop();
    await this.#session.run(['rollback']);
  }

  stop(): void {
    clearInterval(this.#heartbeat);
  }

  #save(checkpoint: Checkpoint | null | undefined): string[] {
    if (checkpoint === undefined) return [];
    if (checkpoint === null) {
      return ['checkpoints', 'followed_tables'].map(
        (ours) => `delete from tailrace.${ours} where ${ownRows(this.#context)}`,
      );
    }
    const values = [this.#context.pipeline, this.#context.id, JSON.stringify(checkpoint)].map(asLiteral).join(', ');
    return [
      `insert into tailrace.checkpoints (pipeline, output, checkpoint, written_at) values (${values}, clock_timestamp())
       on conflict (pipeline, output) do update set checkpoint = excluded.checkpoint, written_at = excluded.written_at`,
    ];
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
  async #endFrozenHolder(): Promise<void> {
    const [holder] = await this.#session.rows<{ hidden: boolean }>(
      `select state is null as hidden,
         case when wait_event in ('ClientRead', 'ClientWrite') and state_change < clock_timestamp() - $1 * interval '1 ms'
           then pg_terminate_backend(pid) end
       from pg_stat_activity where pid in (${this.#lock.holder})`,
      [this.#freezeTimeout],
    );
    if (!holder?.hidden) return;
    throw new TailraceError('transient', "another user's session holds this output's checkpoint", {
      remedy: 'If its process is frozen, end that session with pg_terminate_backend().',
    });
  }
}
