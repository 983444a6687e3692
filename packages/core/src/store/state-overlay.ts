import { MAX_STATE_KEY_LENGTH, type State } from '../contracts/batch.ts';
import type { KeyRange, KeyValueReader } from '../contracts/store.ts';
import { TailraceError } from '../model/error.ts';
import { OrderedMap } from './ordered-map.ts';

type Entry = readonly [key: string, value: Uint8Array];

/** Null deletes. */
type Layer = OrderedMap<Uint8Array | null>;

export type StateWrites = ReadonlyMap<string, Uint8Array | null>;

const NO_WRITES: StateWrites = new Map();

function* overlaid(layer: Layer, below: Iterable<Entry>, range: KeyRange): Generator<Entry> {
  const writes = layer.range(range);
  let written = writes.next().value as [string, Uint8Array | null] | undefined;
  for (const entry of below) {
    let replaced = false;
    while (written && (range.reverse ? written[0] >= entry[0] : written[0] <= entry[0])) {
      replaced = written[0] === entry[0];
      if (written[1]) yield written as Entry;
      written = writes.next().value;
    }
    if (!replaced) yield entry;
  }
  for (; written; written = writes.next().value) if (written[1]) yield written as Entry;
}

/** An operator's state: the writes that have yet to commit, over the committed keys. They move on in whole layers. */
export class StateOverlay implements State {
  readonly #committed: KeyValueReader;
  #ofThisEpoch: Layer = new OrderedMap();
  /** Of the epochs that wait for the next commit. */
  #sealed: Layer | undefined;
  #committing: Layer | undefined;

  constructor(committed: KeyValueReader) {
    this.#committed = committed;
  }

  get(key: string): Uint8Array | undefined {
    let value = this.#ofThisEpoch.get(key);
    if (value === undefined) value = this.#sealed?.get(key);
    if (value === undefined) value = this.#committing?.get(key);
    return value === undefined ? this.#committed.get(key) : (value ?? undefined);
  }

  set(key: string, value: Uint8Array): void {
    this.#write(key, value);
  }

  delete(key: string): void {
    this.#write(key, null);
  }

  range(range: KeyRange): Iterable<Entry> {
    let entries = this.#committed.range(range);
    for (const layer of [this.#committing, this.#sealed, this.#ofThisEpoch]) {
      if (layer?.size) entries = overlaid(layer, entries, range);
    }
    return entries;
  }

  /** Ends an epoch, and returns its writes. */
  seal(): StateWrites {
    const layer = this.#ofThisEpoch;
    if (layer.size === 0) return NO_WRITES;
    this.#ofThisEpoch = new OrderedMap();
    if (this.#sealed) for (const [key, value] of layer.entries()) this.#sealed.set(key, value);
    else this.#sealed = layer;
    return layer.entries();
  }

  /** Returns the writes of the sealed epochs. They stay readable until `endCommit`. */
  beginCommit(): StateWrites {
    this.#committing = this.#sealed;
    this.#sealed = undefined;
    return this.#committing?.entries() ?? NO_WRITES;
  }

  endCommit(): void {
    this.#committing = undefined;
  }

  #write(key: string, value: Uint8Array | null): void {
    if (key.length > MAX_STATE_KEY_LENGTH) {
      throw new TailraceError('pipeline', `a state key has ${key.length} characters, over ${MAX_STATE_KEY_LENGTH}`, {
        remedy: 'Shorten it with textKey().',
      });
    }
    this.#ofThisEpoch.set(key, value);
  }
}
