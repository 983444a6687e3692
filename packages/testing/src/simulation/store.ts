import {
  memoryStore,
  type Store,
  type StoreContext,
  type StoreSession,
  TailraceError,
  type Writes,
} from '@tailrace/core';
import type { Host, Line } from './host.ts';
import type { World } from './world.ts';

/** A store on another machine: its lease can lapse, its replies can be lost, and so can its disk. */
export class StoreServer {
  readonly #world: World;
  readonly #contents = memoryStore();
  readonly #history: Writes[] = [];
  /** What the first process to open it finds there. */
  readonly #backup: Writes[];

  constructor(world: World, backup: Writes[] = []) {
    this.#world = world;
    this.#backup = backup;
  }

  /** An empty store, or this one as it was at some earlier time. */
  replacement(): StoreServer {
    const { random } = this.#world;
    const kept = random.chance(0.4) ? 0 : this.#history.length - random.int(1, 8);
    return new StoreServer(this.#world, this.#history.slice(0, Math.max(kept, 0)));
  }

  connectorFor(host: Host): Store {
    return { name: 'simulated store', open: (context) => this.#open(host, context) };
  }

  async #open(host: Host, context: StoreContext): Promise<StoreSession> {
    const world = this.#world;
    let held: StoreSession | undefined;
    const line: Line = {
      system: 'store',
      isBroken: false,
      drop: () => {
        if (!held) return;
        void held.close();
        held = undefined;
        if (!host.lines.has(line)) return;
        host.mayBeDeposed = true;
        // Its next heartbeat tells it, which may be well after it has woken.
        host.clock.schedule(() => context.fail(new TailraceError('fenced', 'the lease was lost')), 700);
      },
    };
    const take = async (): Promise<StoreSession> => {
      const session = await this.#contents.open(context);
      held = session;
      if (host.isDead) line.drop();
      else for (const writes of this.#backup.splice(0)) await this.#commit(session, writes);
      return session;
    };
    host.lines.add(line);
    const session = await host.call(line, 'store open', take).catch((error: unknown) => {
      host.lines.delete(line);
      line.drop();
      throw error;
    });

    let isCommitting = false;
    return {
      get: session.get,
      range: session.range,
      commit: async (writes) => {
        world.require(!isCommitting, () => 'two commits to the store overlapped');
        isCommitting = true;
        // A store reconnects by itself.
        line.isBroken = false;
        try {
          await host.call(line, 'store commit', async () => {
            await this.#commit(session, writes);
            world.log(`${host.name} commits ${[...writes].length} keys to the store`);
          });
        } finally {
          isCommitting = false;
        }
      },
      close: () => host.hangUp(line),
    };
  }

  async #commit(session: StoreSession, writes: Writes): Promise<void> {
    await session.commit(writes);
    this.#history.push(writes);
  }
}
