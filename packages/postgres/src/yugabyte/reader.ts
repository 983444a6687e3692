import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Change, Chunk, Positions, SourceReader } from '@tailrace/core';
import type { Replication } from '../source/replication.ts';
import { type Decoded, Decoder } from './decoder.ts';
import { yugabyteError } from './errors.ts';
import type { Marks } from './marks.ts';
import { isUnfinished, type Position, positionIn, versionPrefix } from './position.ts';
import type { Site } from './site.ts';
import { SnapshotReader, type SnapshotRows } from './snapshot.ts';
import type { Tables } from './tables.ts';

const CATALOG_INTERVAL_MS = 5000;
/** An idle slot is moved on by marks, so that the server can let go of its history. */
const MARK_INTERVAL_MS = 60_000;
/** A slot that is not read for hours expires, and the server reads no further while the snapshot holds the stream up. */
const RESTREAM_INTERVAL_MS = 30 * 60_000;
const TURN_BYTES = 128 << 10;

export interface ReaderParts {
  readonly site: Site;
  readonly tables: Tables;
  readonly marks: Marks;
  readonly start: Position;
  readonly replication: Replication;
  /** Opens the slot's stream once more. */
  readonly restream: () => Promise<Replication>;
  /** Destroys whatever connections remain. */
  readonly release: () => void;
}

/** Emits the slot's snapshot, and then its stream, which has been waiting since the start. */
export class Reader implements SourceReader<Change> {
  readonly #parts: ReaderParts;
  readonly #snapshot: SnapshotReader;
  readonly #decoder: Decoder;
  readonly #watchTimer: NodeJS.Timeout;
  #replication: Replication;
  #streamedAt = Date.now();
  #markedAt = Date.now();
  #verifiedBuffer: Buffer | undefined;
  #failure: unknown;
  #isClosed = false;
  #isFirst = true;
  #bytesThisTurn = 0;

  constructor(parts: ReaderParts) {
    const { site, tables, marks, start } = parts;
    this.#parts = parts;
    this.#replication = parts.replication;
    this.#snapshot = new SnapshotReader(site, tables, start.snapshotTime, start.snapshot);
    const prefix = versionPrefix(start.snapshotTime);
    this.#decoder = new Decoder({ tables, marks, prefix, lsnType: site.settings.lsnType }, start);
    this.#watchTimer = setTimeout(() => this.#watch(), CATALOG_INTERVAL_MS).unref();
  }

  async read(): Promise<Chunk<Change>> {
    if (this.#bytesThisTurn >= TURN_BYTES) {
      this.#bytesThisTurn = 0;
      await nextTurn();
    }
    try {
      const isFirst = this.#isFirst;
      this.#isFirst = false;
      // It tells at once whether a snapshot is under way, and has the slot noted in a checkpoint.
      if (isFirst) return this.#chunk({ records: [], bytes: 0 });
      return this.#chunk(await (isUnfinished(this.#snapshot.state) ? this.#readSnapshot() : this.#readStream()));
    } catch (error) {
      throw this.#fail(error);
    }
  }

  acknowledge(positions: Positions): void {
    const position = positionIn(positions);
    // The slot keeps the snapshot's rows only while it stands at the snapshot.
    if (position && !isUnfinished(position.snapshot)) this.#replication.confirm(position.confirm);
  }

  async head(): Promise<(positions: Positions) => boolean> {
    try {
      await this.#parts.tables.refresh();
      const mark = await this.#mark();
      return (positions) => (positionIn(positions)?.mark ?? 0) >= mark;
    } catch (error) {
      throw this.#fail(error);
    }
  }

  async close(): Promise<void> {
    const { site, release } = this.#parts;
    this.#isClosed = true;
    clearTimeout(this.#watchTimer);
    this.#snapshot.close();
    await Promise.all([this.#replication.close(), site.session.close()]);
    release();
  }

  async #readSnapshot(): Promise<SnapshotRows> {
    if (this.#failure) throw this.#failure;
    if (Date.now() - this.#streamedAt >= RESTREAM_INTERVAL_MS) {
      await this.#replication.close();
      this.#replication = await this.#parts.restream();
      this.#streamedAt = Date.now();
    }
    const { tables } = this.#snapshot.state;
    const rows = await this.#snapshot.next();
    if (this.#snapshot.state.tables !== tables) await this.#parts.tables.verify();
    return rows;
  }

  async #readStream(): Promise<Decoded> {
    const { tables } = this.#parts;
    for (;;) {
      if (this.#failure) throw this.#failure;
      const next = this.#decoder.next(this.#replication);
      if (!next) await this.#replication.wire.wait();
      else if ('records' in next) return this.#verified(next);
      else await (next.relation ? tables.describe(next.relation) : tables.refresh());
    }
  }

  /**
   * The stream does not tell of a TRUNCATE. One that came before these changes was committed before they arrived, so
   * the catalog shows it by now. One look serves all that arrived together.
   */
  async #verified(decoded: Decoded): Promise<Decoded> {
    const { buffer } = this.#replication.wire;
    if (buffer !== this.#verifiedBuffer) await this.#parts.tables.verify();
    this.#verifiedBuffer = buffer;
    return decoded;
  }

  #mark(): Promise<number> {
    this.#markedAt = Date.now();
    return this.#parts.marks.write(this.#decoder.progress.mark);
  }

  /** Runs beside `read`, so that it delays no change. */
  async #watch(): Promise<void> {
    try {
      await this.#parts.tables.refresh();
      if (Date.now() - this.#markedAt >= MARK_INTERVAL_MS) await this.#mark();
      if (!this.#isClosed) this.#watchTimer.refresh();
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Has `read` throw it too, since nothing more may be emitted. */
  #fail(error: unknown): unknown {
    this.#failure ??= yugabyteError(error);
    this.#replication.wire.wake();
    return this.#failure;
  }

  #chunk(content: SnapshotRows | Decoded): Chunk<Change> {
    const { format, slot, streamId, snapshotTime } = this.#parts.start;
    const { progress } = this.#decoder;
    const snapshot = this.#snapshot.state;
    const tables = this.#parts.tables.known;
    const position: Position = { format, slot, streamId, snapshotTime, snapshot, tables, ...progress };
    this.#bytesThisTurn += content.bytes;
    return {
      ...content,
      positions: { yugabyte: position },
      partial: progress.inside !== undefined,
      backfilling: isUnfinished(snapshot),
    };
  }
}
