import { MAX_STATE_KEY_LENGTH, type State } from '../contracts/batch.ts';
import type { KeyRange, KeyValueReader } from '../contracts/store.ts';
import { TailraceError } from '../model/error.ts';
import { OrderedMap } from './ordered-map.ts';

/** One write. Its identity tells whether the key has been written again since. */
export interface StateWrite {
  readonly value: Uint8Array | undefined;
}

export type StateWrites = ReadonlyMap<string, StateWrite>;

/** An operator's state: the writes that have yet to commit, over the committed keys. */
export class StateOverlay implements State {
  readonly #committed: KeyValueReader;
  readonly #uncommitted = new OrderedMap<StateWrite>();
  #ofThisEpoch = new Map<string, StateWrite>();

  constructor(committed: KeyValueReader) {
    this.#committed = committed;
  }

  get(key: string): Uint8Array | undefined {
    const write = this.#uncommitted.get(key);
    return write ? write.value : this.#committed.get(key);
  }

  set(key: string, value: Uint8Array): void {
    this.#write(key, { value });
  }

  delete(key: string): void {
    this.#write(key, { value: undefined });
  }

  *range(range: KeyRange): Generator<readonly [string, Uint8Array]> {
    const overlay = this.#uncommitted.range(range);
    let written = overlay.next().value as [string, StateWrite] | undefined;
    for (const entry of this.#committed.range(range)) {
      let replaced = false;
      while (written && (range.reverse ? written[0] >= entry[0] : written[0] <= entry[0])) {
        replaced = written[0] === entry[0];
        if (written[1].value) yield [written[0], written[1].value];
        written = overlay.next().value;
      }
      if (!replaced) yield entry;
    }
    for (; written; written = overlay.next().value) {
      if (written[1].value) yield [written[0], written[1].value];
    }
  }

  /** Hands over the writes of the epoch that has just ended. They stay readable until `forget`. */
  seal(): StateWrites {
    const writes = this.#ofThisEpoch;
    this.#ofThisEpoch = new Map();
    return writes;
  }

  /** Drops writes that the store now holds, unless a later epoch has replaced them. */
  forget(writes: StateWrites): void {
    for (const [key, write] of writes) {
      if (this.#uncommitted.get(key) === write) this.#uncommitted.delete(key);
    }
  }

  #write(key: string, write: StateWrite): void {
    if (key.length > MAX_STATE_KEY_LENGTH) {
      throw new TailraceError('pipeline', `a state key has ${key.length} characters, over ${MAX_STATE_KEY_LENGTH}`, {
        remedy: 'Shorten it with textKey().',
      });
    }
    this.#uncommitted.set(key, write);
    this.#ofThisEpoch.set(key, write);
  }
}
