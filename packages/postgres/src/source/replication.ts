import { TailraceError } from '@tailrace/core';
import type pg from 'pg';
import { quoteIdentifier } from '../connection/index.ts';
import { formatLsn, type Lsn, POSTGRES_EPOCH_MS } from './lsn.ts';
import type { ObjectNames } from './options.ts';
import { COPY_BOTH, Wire } from './wire.ts';

const MAX_STATUS_INTERVAL_MS = 10_000;
/** A busy server reads our messages only every half `wal_sender_timeout`, so it gets this long or two of those. */
const MIN_PATIENCE_MS = 5000;
const DEFAULT_PATIENCE_MS = 120_000;

export interface StreamStart {
  readonly names: ObjectNames;
  readonly from: Lsn;
  /** The slot's confirmed position. Nothing lower is ever reported. */
  readonly confirmed: Lsn;
  /** The server's `wal_sender_timeout` in milliseconds; 0 if it has none. */
  readonly timeout: number;
  readonly onSilence: () => void;
}

/** A slot's stream, and our half of the conversation. It confirms only what `confirm` was given. */
export class Replication {
  readonly wire: Wire;
  #confirmed: Lsn;
  #timer: NodeJS.Timeout | undefined;

  private constructor(wire: Wire, confirmed: Lsn) {
    this.wire = wire;
    this.#confirmed = confirmed;
  }

  static async start(client: pg.Client, start: StreamStart): Promise<Replication> {
    const { names, from, confirmed } = start;
    const wire = new Wire(client);
    // The replication grammar has no E'' strings.
    const publication = `'${quoteIdentifier(names.publication).replaceAll("'", "''")}'`;
    wire.query(
      `START_REPLICATION SLOT "${names.slot}" LOGICAL ${formatLsn(from)} (proto_version '1', publication_names ${publication})`,
    );
    while (wire.type !== COPY_BOTH) if (!wire.next()) await wire.wait();
    const replication = new Replication(wire, confirmed);
    replication.#keepAlive(start);
    return replication;
  }

  confirm(lsn: Lsn): void {
    if (lsn <= this.#confirmed) return;
    this.#confirmed = lsn;
    this.sendStatus();
  }

  /** The server answers `askForReply` with how far it has read. */
  sendStatus(askForReply = false): void {
    const status = Buffer.alloc(34, 'r');
    status.write(this.#confirmed.repeat(3), 1, 'hex');
    status.writeBigInt64BE(BigInt(Date.now() - POSTGRES_EPOCH_MS) * 1000n, 25);
    status[33] = askForReply ? 1 : 0;
    this.wire.copyData(status);
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    return this.wire.close();
  }

  /** The server's requests for a reply queue behind unread data, so replies go out on a timer of our own. */
  #keepAlive({ timeout, onSilence }: StreamStart): void {
    const interval = Math.min(MAX_STATUS_INTERVAL_MS, timeout / 4 || MAX_STATUS_INTERVAL_MS);
    const patience = timeout ? Math.max(MIN_PATIENCE_MS, 2 * timeout) : DEFAULT_PATIENCE_MS;
    let arrivals = 0;
    let silence = 0;
    this.#timer = setInterval(() => {
      silence = this.wire.paused || this.wire.arrivals > arrivals ? 0 : silence + interval;
      arrivals = this.wire.arrivals;
      if (silence < patience) return this.sendStatus(silence > 0);
      clearInterval(this.#timer);
      this.wire.fail(new TailraceError('transient', `PostgreSQL: the server has been silent for ${patience / 1000} s`));
      onSilence();
    }, interval).unref();
  }
}
