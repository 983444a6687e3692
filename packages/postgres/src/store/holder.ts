import type { StoreContext } from '@tailrace/core';
import { classifyError } from '../connection/errors.ts';
import type { Session } from '../connection/session.ts';
import { type Lease, releaseLease, renewLease, showPresence } from './lease.ts';

const RELEASE_TIMEOUT_MS = 2000;

/** Keeps a lease: renews it on a timer, and connects again whenever the connection is lost. */
export class LeaseHolder {
  readonly #lease: Lease;
  readonly #connect: () => Promise<Session>;
  readonly #context: StoreContext;
  readonly #timer: NodeJS.Timeout;
  #session: Promise<Session> | undefined;
  #released = false;

  constructor(
    lease: Lease,
    duration: number,
    session: Session,
    connect: () => Promise<Session>,
    context: StoreContext,
  ) {
    this.#lease = lease;
    this.#connect = connect;
    this.#context = context;
    this.#session = Promise.resolve(this.#watch(session));
    this.#timer = setInterval(() => this.#renew(), duration / 4).unref();
  }

  /** Runs work on the current connection, and gives that connection up after a passing fault. */
  async use<R>(work: (session: Session) => Promise<R>): Promise<R> {
    this.#session ??= this.#reconnect();
    const current = this.#session;
    try {
      return await work(await current);
    } catch (error) {
      const classified = classifyError(error, 'store');
      const session = await current.catch(() => undefined);
      if (this.#session === current && (!session || classified.kind === 'transient')) this.#session = undefined;
      if (classified.kind === 'transient') await session?.close();
      throw classified;
    }
  }

  /** Best effort, and quick: ending the connection frees the lease too. */
  async release(): Promise<void> {
    this.#released = true;
    clearInterval(this.#timer);
    const session = await this.#session?.catch(() => undefined);
    if (!session) return;
    const impatience = setTimeout(() => session.close(), RELEASE_TIMEOUT_MS);
    await releaseLease(session, this.#lease).catch(() => {});
    clearTimeout(impatience);
    await session.close();
  }

  async #reconnect(): Promise<Session> {
    const session = await this.#connect();
    await showPresence(session, this.#lease).catch(async (error) => {
      await session.close();
      throw error;
    });
    return this.#watch(session);
  }

  /** A standby may take the lease while there is no connection, so a lost one is replaced without waiting. */
  #watch(session: Session): Session {
    session.client.once('end', async () => {
      const current = this.#session;
      if ((await current?.catch(() => undefined)) !== session || this.#session !== current) return;
      this.#session = undefined;
      await this.#renew();
    });
    return session;
  }

  async #renew(): Promise<void> {
    if (this.#released) return;
    try {
      // A commit under way renews the lease itself.
      await this.use(async (session) => session.idle && !this.#released && renewLease(session, this.#lease));
    } catch (error) {
      const failure = classifyError(error);
      if (this.#released) return;
      if (failure.kind !== 'transient') this.#context.fail(failure);
      else this.#context.logger.warn(`cannot renew the lease: ${failure.message}`);
    }
  }
}
