import type { SharedStore, SplitLedger } from '../contracts/splits.ts';
import type { Store, StoreContext } from '../contracts/store.ts';
import { toTailraceError } from '../model/error.ts';
import { Connection } from './connection.ts';
import type { Scope } from './scope.ts';

/** A connection to wherever split checkpoints are kept. It tries once: after a failure the next call connects anew. */
export interface LedgerLink {
  readonly place: string;
  withLedger<R>(work: (ledger: SplitLedger) => Promise<R>): Promise<R>;
  close(): Promise<void>;
}

/** The store of a pipeline that several processes share. */
export class SharedStoreLink implements LedgerLink {
  readonly place: string;
  readonly #connection: Connection<SharedStore>;

  constructor(scope: Scope, store: Store, share: NonNullable<Store['share']>, context: StoreContext) {
    this.place = store.name;
    this.#connection = new Connection(scope, () => share.call(store, context));
  }

  withLedger<R>(work: (ledger: SplitLedger) => Promise<R>): Promise<R> {
    return this.use((store) => work(store.splits));
  }

  async use<R>(work: (store: SharedStore) => Promise<R>): Promise<R> {
    try {
      return await work(await this.#connection.open());
    } catch (error) {
      await this.close();
      throw toTailraceError(error, this.place, 'store');
    }
  }

  close(): Promise<void> {
    return this.#connection.close();
  }
}
