import type pg from 'pg';
import { type Address, connect, disconnect } from '../connection/index.ts';
import { formatLsn, type Lsn, parseLsn } from './lsn.ts';

export const SESSION_SETTINGS = {
  // With this off, a policy that would hide rows raises an error instead.
  row_security: 'off',
  // A marker in the log must be flushed before it is sent, and must not wait for standbys.
  synchronous_commit: 'local',
  default_transaction_isolation: 'read committed',
  default_transaction_read_only: 'off',
  jit: 'off',
};

/** The source's ordinary connection. Queries from several callers take turns. */
export class Session {
  readonly client: pg.Client;
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(client: pg.Client) {
    this.client = client;
  }

  static async open(address: Address, applicationName: string, signal: AbortSignal): Promise<Session> {
    return new Session(await connect(address, { applicationName, signal, settings: SESSION_SETTINGS }));
  }

  /** Of several statements, which run as one transaction, the last gives the rows. */
  async rows<R>(text: string, values?: unknown[]): Promise<R[]> {
    const results = this.#turn.then(() => this.client.query(text, values));
    this.#turn = results.catch(() => {});
    return [await results].flat().at(-1)?.rows ?? [];
  }

  async row<R>(text: string, values?: unknown[]): Promise<R> {
    const [row] = await this.rows<R>(text, values);
    if (row === undefined) throw new Error('The server returned no row');
    return row;
  }

  /** A place beyond every commit so far, which the replication stream is sure to reach. */
  async endOfLog(): Promise<Lsn> {
    const { lsn } = await this.row<{ lsn: string }>('select pg_current_wal_insert_lsn() as lsn');
    await this.flushLog(parseLsn(lsn));
    return parseLsn(lsn);
  }

  /** Only flushed log is sent, and an idle server may leave its last records unflushed for many seconds. */
  async flushLog(upTo: Lsn): Promise<void> {
    await this.rows(`select pg_logical_emit_message(true, 'tailrace', '') where pg_current_wal_flush_lsn() < $1`, [
      formatLsn(upTo),
    ]);
  }

  /** Writes to the log, and returns a place that no reader had reached before the call. */
  async markLog(): Promise<Lsn> {
    const { lsn } = await this.row<{ lsn: string }>(`select pg_logical_emit_message(true, 'tailrace', '') as lsn`);
    return parseLsn(lsn);
  }

  /** Those of the transactions that are not visible yet. */
  async unfinished(transactions: readonly string[]): Promise<string[]> {
    const { snapshot } = await this.row<{ snapshot: string }>('select pg_current_snapshot()::text as snapshot');
    const sees = visibilityIn(snapshot);
    return transactions.filter((transaction) => !sees(transaction));
  }

  close(): Promise<void> {
    return disconnect(this.client);
  }
}

/** Whether a snapshot (`xmin:xmax:running,…`) sees a transaction. The log's ids are 32 bits wide, and wrap around. */
export function visibilityIn(snapshot: string): (transaction: string) => boolean {
  const narrow = (id: string): number => Number(BigInt.asUintN(32, BigInt(id)));
  const [, next = '', list = ''] = snapshot.split(':');
  const firstUnseen = narrow(next);
  const running = new Set(list ? list.split(',').map(narrow) : []);
  return (transaction) => ((Number(transaction) - firstUnseen) | 0) < 0 && !running.has(Number(transaction));
}
