import type { StoreSession } from '../contracts/store.ts';
import { toTailraceError } from '../model/error.ts';
import { hasDefaultStore, lmdbStore } from '../store/lmdb-store.ts';
import { Connection } from './connection.ts';
import { strategyFor } from './replan.ts';
import type { Scope } from './scope.ts';
import { SinkLink } from './sink-link.ts';
import { OpenStore } from './stored.ts';
import type { Survey } from './survey.ts';

/** The store and sinks of one run, from opening to closing. */
export class Resources {
  readonly links: readonly SinkLink[];
  readonly #scope: Scope;
  readonly #survey: Survey;
  #storeConnection: Connection<StoreSession> | undefined;

  constructor(scope: Scope, survey: Survey) {
    const { graph, deadLetters, openings, refuseIfCaptured } = survey;
    this.#scope = scope;
    this.#survey = survey;
    this.links = graph.outputs.map((output) => {
      const tables = openings.get(output.id)?.tables ?? new Map();
      return new SinkLink(scope, output, deadLetters, { tables, refuseIfCaptured });
    });
  }

  /** Takes the store's lease, waiting as a standby if need be. A lone transactional sink needs no store. */
  async openStore(): Promise<OpenStore | undefined> {
    const scope = this.#scope;
    const { pipeline, logger, settings } = scope;
    const sinkKeepsAll = strategyFor(this.#survey) === 'direct' && this.links[0]?.transactional;
    if (sinkKeepsAll && !settings.store && !hasDefaultStore(pipeline)) return undefined;

    const store = settings.store ?? lmdbStore();
    const { refuseIfCaptured } = this.#survey;
    const fail = (error: unknown): void => scope.end(toTailraceError(error, store.name, 'store'));
    const connection = new Connection(scope, () => store.open({ pipeline, logger, refuseIfCaptured, fail }));
    this.#storeConnection = connection;
    return new OpenStore(scope, store, await scope.retry(store.name, () => connection.open(), 'store'));
  }

  async closeSinks(): Promise<void> {
    await Promise.all([...this.links, this.#survey.deadLetters].map((sink) => sink.close()));
  }

  async closeStore(): Promise<void> {
    await this.#storeConnection?.close();
  }
}
