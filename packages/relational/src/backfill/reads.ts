import { setTimeout as sleep } from 'node:timers/promises';
import type { Throttle } from '@tailrace/core';
import type { Slice, SliceRequest, SliceSource } from './slice.ts';

/** The log stands still this long for a read. A slower one, as behind a lock, runs while the log goes on. */
const PATIENCE_MS = 100;
const MOST_PATIENCE_MS = 60_000;

export interface Read {
  readonly request: SliceRequest;
  readonly done: Promise<Slice | undefined>;
}

/** A backfill's reads, one at a time: the next must wait for the latest, whether or not that is still wanted. */
export class Reads {
  readonly #source: SliceSource;
  readonly #throttle: Throttle | undefined;
  #latest: { readonly over: Promise<unknown>; isSlow: boolean } | undefined;
  #patience = PATIENCE_MS;

  constructor(source: SliceSource, throttle: Throttle | undefined) {
    this.#source = source;
    this.#throttle = throttle;
  }

  get maxRows(): number {
    return this.#throttle?.rowsAtOnce ?? Infinity;
  }

  start(table: string, request: SliceRequest): Read {
    const done = this.#source.read(table, request, this.maxRows);
    const end = (): void => {
      this.#latest = undefined;
    };
    this.#latest = { over: done.then(end, end), isSlow: false };
    return { request, done };
  }

  /** Waits a little, once for each read. */
  async isOver(): Promise<boolean> {
    const latest = this.#latest;
    if (latest && !latest.isSlow) {
      latest.isSlow = true;
      await Promise.race([latest.over, sleep(this.#patience, undefined, { ref: false })]);
    }
    return this.#latest === undefined;
  }

  /** Too much changed during a slow read to patch it. Unless the log waits longer, the same would happen for ever. */
  wasOutrun(): void {
    if (this.#latest?.isSlow) this.#patience = Math.min(this.#patience * 2, MOST_PATIENCE_MS);
  }
}
