import type { Checkpoint, SinkContext, SplitLedger } from '@tailrace/core';
import { AdvisoryLock } from '../connection/bookkeeping.ts';
import { LockingTransactions } from '../connection/locking.ts';
import type { Session } from '../connection/session.ts';
import { splitLedger } from '../connection/split-ledger.ts';
import { asLiteral } from './values.ts';

export const CHECKPOINTS = `pipeline text, output text, checkpoint json not null, written_at timestamptz not null,
  primary key (pipeline, output)`;

/** The condition for one output's rows in our tables. */
export const ownRows = ({ pipeline, id }: SinkContext): string =>
  `pipeline = ${asLiteral(pipeline)} and output = ${asLiteral(id)}`;

/** An output's transactions, each of which holds the lock on its checkpoint. */
export class Transactions {
  readonly splits: SplitLedger;
  readonly #context: SinkContext;
  readonly #locking: LockingTransactions;
  readonly #lock: AdvisoryLock;

  constructor(session: Session, context: SinkContext, freezeTimeout: number) {
    this.#context = context;
    this.#locking = new LockingTransactions(session, freezeTimeout);
    this.#lock = new AdvisoryLock('checkpoint', context.pipeline, context.id);
    this.splits = splitLedger(session, this.#locking, context.pipeline, context.id);
  }

  async begin(): Promise<Checkpoint | undefined> {
    const query = `select checkpoint from tailrace.checkpoints where ${ownRows(this.#context)}`;
    const [row] = await this.#locking.lock<{ checkpoint: Checkpoint }>([this.#lock], query);
    return row?.checkpoint;
  }

  /** With undefined, the stored checkpoint stays as it is. */
  commit(checkpoint: Checkpoint | null | undefined): Promise<void> {
    return this.#locking.commit(this.#save(checkpoint));
  }

  rollback(): Promise<void> {
    return this.#locking.rollback();
  }

  stop(): void {
    this.#locking.stop();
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
}
