import { setMaxListeners } from 'node:events';
import type { Clock, ConnectorContext, Logger } from '../contracts/context.ts';
import { type ErrorKind, TailraceError, toTailraceError } from '../model/error.ts';
import { defaultLogger } from './logger.ts';
import { Monitor } from './monitor.ts';
import type { Settings } from './settings.ts';

/** A standby asks this often, so that a handover is quick however long it has waited. */
const STANDBY_POLL = 250;

/** What all the parts of one run share: settings, time, retries, and the one signal that ends them. */
export class Scope {
  readonly pipeline: string;
  readonly settings: Settings;
  readonly logger: Logger;
  readonly clock: Clock;
  readonly monitor: Monitor;
  /** The passing faults that are being retried now, by place. */
  readonly faults = new Map<string, TailraceError>();
  /** Until this is set, passing faults are retried for a limited time only. */
  started = false;
  /** Someone waits for this epoch, so nothing up to it may be held back. */
  #flushThrough = -1;
  readonly #controller = new AbortController();

  constructor(pipeline: string, settings: Settings) {
    this.pipeline = pipeline;
    this.settings = settings;
    this.logger = settings.logger ?? defaultLogger(pipeline);
    this.clock = settings.clock;
    setMaxListeners(0, this.signal);
    this.monitor = new Monitor(this.clock, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get isStandby(): boolean {
    return [...this.faults.values()].some(({ kind }) => kind === 'busy');
  }

  /** Ends the run. Only the first reason counts. */
  end(reason: unknown): void {
    this.#controller.abort(
      reason instanceof TailraceError ? reason : toTailraceError(reason, `pipeline "${this.pipeline}"`),
    );
  }

  /** Runs a part in the background; its failure ends the run. */
  spawn(part: Promise<unknown>): void {
    part.catch((error: unknown) => this.end(error));
  }

  flush(epoch: number): void {
    this.#flushThrough = Math.max(this.#flushThrough, epoch);
    this.monitor.notify();
  }

  /** The run is about to end, so nothing at all may be held back. */
  get isDraining(): boolean {
    return this.#flushThrough === Infinity;
  }

  /** Whether someone waits for an epoch after this one. */
  isAwaitedAfter(epoch: number): boolean {
    return this.#flushThrough > epoch;
  }

  contextFor(id: string, signal: AbortSignal = this.signal): ConnectorContext {
    return { pipeline: this.pipeline, id, logger: this.logger, signal };
  }

  /** Repeats work, with backoff, while it throws kind `transient` or `busy`. A foreign error gets the kind `otherwise`. */
  async retry<R>(place: string, work: () => Promise<R>, otherwise?: ErrorKind): Promise<R> {
    const { minDelay, maxDelay, startTimeout } = this.settings.retry;
    let giveUpAt: number | undefined;
    let fault: TailraceError | undefined;
    try {
      for (let delay = minDelay; ; delay = Math.min(delay * 2, maxDelay)) {
        this.signal.throwIfAborted();
        try {
          return await work();
        } catch (thrown) {
          this.signal.throwIfAborted();
          const error = toTailraceError(thrown, place, otherwise);
          if (error.kind !== 'transient' && error.kind !== 'busy') throw error;
          if (error.kind === 'transient') {
            giveUpAt ??= this.clock.now() + startTimeout;
            if (!this.started && this.clock.now() + delay > giveUpAt) throw error;
            this.logger.warn(`${error.message} (trying again in ${delay} ms)`);
          } else if (fault?.kind !== 'busy') this.logger.info(`${error.message} (waiting as a standby)`);
          fault = error;
        }
        this.faults.set(place, fault);
        this.monitor.notify();
        await this.monitor.sleep(fault.kind === 'busy' ? Math.min(delay, STANDBY_POLL) : delay);
      }
    } finally {
      if (fault) {
        this.faults.delete(place);
        this.monitor.notify();
      }
    }
  }
}
