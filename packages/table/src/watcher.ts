import type { Change, Row, ViewContext } from '@tailrace/core';
import type { ViewPlan } from './engine/blueprint.ts';
import type { Engine, Listener } from './engine/engine.ts';
import { readableRecord, readShown } from './engine/read-view.ts';
import type { Publication } from './engine/session.ts';
import { QueryError } from './query-error.ts';

export type WatchEvent<R = Row> =
  /** The whole result, in place of anything before it. It comes first, and again if the watcher fell behind. */
  | { readonly type: 'rows'; readonly rows: R[] }
  /** What one commit changed. */
  | { readonly type: 'changes'; readonly changes: readonly Change<R>[] }
  /** The view is in its error state. `rows` follows when it recovers. */
  | { readonly type: 'error'; readonly error: QueryError };

export interface WatchOptions {
  /** Ends the iteration. */
  readonly signal?: AbortSignal;
  /** How many changes may wait for a slow watcher before they are dropped for a fresh `rows`. Default 10,000. */
  readonly buffer?: number;
}

const DONE = { done: true, value: undefined } as const;

/** Follows one view. It is a class, not a generator, so that `return()` also ends a `next()` that is waiting. */
export class Watcher implements AsyncIterableIterator<WatchEvent> {
  readonly #engine: Engine;
  readonly #context: ViewContext;
  readonly #view: string;
  readonly #buffer: number;
  readonly #signal: AbortSignal | undefined;
  #queue: (readonly Change[])[] = [];
  #queued = 0;
  /** The last one that the queue leads up to. Undefined if the view has to be read again. */
  #revision: number | undefined;
  #isClosed = false;
  #wake: (() => void) | undefined;
  #previous: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine, context: ViewContext, view: string, buffer: number, signal: AbortSignal | undefined) {
    this.#engine = engine;
    this.#context = context;
    this.#view = view;
    this.#buffer = buffer;
    this.#signal = signal;
    engine.listeners.add(this.#listener);
    signal?.addEventListener('abort', this.#close);
    if (signal?.aborted) this.#close();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<WatchEvent>> {
    const result = this.#previous.then(() => this.#next());
    this.#previous = result.catch(this.#close);
    return result;
  }

  async return(): Promise<IteratorResult<WatchEvent>> {
    this.#close();
    return DONE;
  }

  readonly #close = (): void => {
    this.#isClosed = true;
    this.#queue = [];
    this.#engine.listeners.delete(this.#listener);
    this.#signal?.removeEventListener('abort', this.#close);
    this.#wake?.();
  };

  readonly #listener: Listener = (publications) => {
    for (const publication of publications) if (publication.view === this.#view) this.#enqueue(publication);
    this.#wake?.();
  };

  #enqueue({ revision, changes }: Publication): void {
    if (this.#revision === undefined || revision <= this.#revision) return;
    // One commit's changes are always taken, so a watcher that keeps up is never reset.
    if (changes && (this.#queued === 0 || this.#queued + changes.length <= this.#buffer)) {
      if (changes.length > 0) this.#queue.push(changes);
      this.#queued += changes.length;
      this.#revision = revision;
      return;
    }
    this.#queue = [];
    this.#queued = 0;
    this.#revision = undefined;
  }

  async #next(): Promise<IteratorResult<WatchEvent>> {
    while (!this.#isClosed) {
      const changes = this.#queue.shift();
      if (changes) {
        this.#queued -= changes.length;
        return { done: false, value: { type: 'changes', changes } };
      }
      if (this.#engine.hasEnded) {
        await this.#context.done;
        break;
      }
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      const event = this.#revision === undefined ? await this.#readAfresh() : undefined;
      if (event && !this.#isClosed) return { done: false, value: event };
      await woken;
    }
    this.#close();
    return DONE;
  }

  async #readAfresh(): Promise<WatchEvent | undefined> {
    try {
      return await this.#engine.peek(this.#context, (state, manifest): WatchEvent | undefined => {
        const plan = this.#engine.blueprint.views.get(this.#view) as ViewPlan;
        this.#revision = readableRecord(plan, manifest)?.revision;
        const shown = readShown(plan, state, manifest);
        return shown && { type: 'rows', rows: shown.all().map(({ row, bag, copy }) => shown.image(row, bag, copy)) };
      });
    } catch (error) {
      if (error instanceof QueryError) return { type: 'error', error };
      // Reading fails once the run is ending. How it ended decides whether that is an error.
      if (!this.#engine.isEnding) throw error;
      return undefined;
    }
  }
}
