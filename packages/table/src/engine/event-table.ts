import { type Change, type Epoch, TailraceError } from '@tailrace/core';
import type { Progress } from '../dataflow/dataflow.ts';
import { timeKey } from '../dataflow/time-windows.ts';
import { numberKey, pastPrefix, readPage } from '../state/space.ts';
import type { Storage } from '../state/storage.ts';
import { decodeRow, encodeRow, microsToTimestamp, type Row, timestampToMicros, types } from '../values/index.ts';
import type { TablePlan } from './blueprint.ts';
import { KeptTable } from './kept-table.ts';
import type { TableRecord } from './manifest.ts';
import type { RowReader } from './row-reader.ts';
import { Watermark } from './watermark.ts';

const toTime = (text: string | undefined): bigint | undefined => (text === undefined ? undefined : BigInt(text));

/** An append-only table whose rows are stored in order of time: their event time, or else their arrival. */
export class EventTable extends KeptTable implements Progress {
  /** Where this epoch's late records go, if anything reads them. */
  late: unknown[] | undefined;
  readonly #events: NonNullable<TableRecord['events']>;
  readonly #watermark: Watermark | undefined;
  readonly #timePosition: number;
  readonly #partitionPosition: number;
  #oldest: bigint | undefined;
  #arrivals: (readonly [time: bigint, row: Row])[] = [];
  #arrived = 0;

  constructor(plan: TablePlan, record: TableRecord, storage: Storage, now: number) {
    super(plan, record, storage);
    const { eventTime } = plan.definition;
    record.events ??= { sequence: 0, latest: [] };
    this.#events = record.events;
    const latest = this.#events.latest.map(([name, time]) => [name, BigInt(time)] as const);
    this.#watermark = eventTime && new Watermark(eventTime, toTime(this.#events.watermark), latest, now);
    this.#timePosition = this.rows.positionOf(eventTime?.column ?? '');
    this.#partitionPosition = this.rows.positionOf(eventTime?.partitionColumn ?? '');
    this.#oldest = toTime(this.#events.oldest);
  }

  get watermark(): bigint | undefined {
    return this.#watermark?.value;
  }

  /** Events before this time may have expired. */
  get since(): bigint | undefined {
    return toTime(this.#events.since);
  }

  protected insert(image: object, record: object, reader: RowReader, epoch: Epoch): void {
    const row = reader.row(image, record);
    if (!row) throw reader.lacking('whole rows');
    if (!this.#watermark) {
      this.#arrivals.push([BigInt(Math.floor(epoch.time)) * 1000n, row]);
      return;
    }
    const text = row[this.#timePosition] as string;
    if (text.endsWith('infinity'))
      throw new TailraceError('record', `an event of ${this.plan.definition.name} has an infinite time`);
    const time = timestampToMicros(text);
    if (this.#watermark.observe(String(row[this.#partitionPosition] ?? ''), time, epoch.time))
      this.#arrivals.push([time, row]);
    else if (this.late) this.late.push(record);
    else if (!this.plan.definition.eventTime?.dropsLateRows) throw this.#lateError(text);
  }

  #lateError(time: string): TailraceError {
    const { name } = this.plan.definition;
    const watermark = microsToTimestamp(this.watermark as bigint, types.timestamptz);
    return new TailraceError(
      'record',
      `an event of ${name} is late: its time ${time} is before the watermark ${watermark}`,
      {
        remedy: `Raise the table's lateness, write late('${name}') somewhere, add a deadLetter sink, or set late_rows = 'drop'.`,
      },
    );
  }

  protected alter({ op }: Change): void {
    throw new TailraceError('record', `${this.plan.definition.name} is append-only, and cannot follow this ${op}`, {
      remedy: 'Filter such changes out, or declare it with a primary key and without retention or event time.',
    });
  }

  protected override truncate(): void {
    super.truncate();
    this.#arrivals = [];
  }

  flush(): void {
    const { state } = this.storage;
    for (const [time, row] of this.#arrivals) {
      state.set(this.prefix + timeKey(time) + numberKey(this.#events.sequence++), encodeRow([...row, time]));
      if (this.#oldest === undefined || time < this.#oldest) this.#oldest = time;
      this.emit(row, 1);
    }
    this.#arrived += this.#arrivals.length;
    this.#arrivals = [];
    this.#note();
  }

  /** Moves the watermark past idle partitions and removes expired rows. Returns whether none of those is left. */
  passTime(epoch: Epoch, work: number): boolean {
    const { retention } = this.plan.definition;
    if (this.#watermark) epoch.wakeAt(this.#watermark.passTime(epoch.time));
    const now = this.#watermark ? this.watermark : BigInt(Math.floor(epoch.time)) * 1000n;
    const limit = work + this.#arrived;
    this.#arrived = 0;
    let isDone = true;
    if (retention !== undefined && now !== undefined && this.#oldest !== undefined) {
      const horizon = now - retention;
      if (this.#oldest < horizon) isDone = this.#expire(horizon, limit);
      if (!this.#watermark && this.#oldest !== undefined) epoch.wakeAt(Number((this.#oldest + retention) / 1000n) + 1);
    }
    this.#note();
    return isDone;
  }

  #expire(horizon: bigint, limit: number): boolean {
    this.#events.since = String(horizon);
    const from = this.prefix + timeKey(this.#oldest as bigint);
    const isDone = this.remove(from, this.prefix + timeKey(horizon), limit) < limit;
    const [first] = readPage(this.storage.state, from, pastPrefix(this.prefix), 1);
    this.#oldest = first && (decodeRow(first[1]).at(-1) as bigint);
    return isDone;
  }

  #note(): void {
    this.#events.oldest = this.#oldest?.toString();
    this.#events.watermark = this.watermark?.toString();
    this.#events.latest = this.#watermark?.latest.map(([name, time]) => [name, String(time)]) ?? [];
  }
}
