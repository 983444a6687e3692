import type { KeyValueReader } from '../contracts/store.ts';
import { numberKey, prefixRange } from './keys.ts';

/** Writes that their owner has yet to commit. */
export type PendingWrites = Map<string, Uint8Array | undefined>;

export interface LogEntry {
  readonly sequence: number;
  readonly bytes: Uint8Array;
}

/** Entries under rising sequence numbers, perhaps with gaps. Changes take effect when the caller commits its writes. */
export class Log {
  readonly #reader: KeyValueReader;
  readonly #prefix: string;

  constructor(reader: KeyValueReader, prefix: string) {
    this.#reader = reader;
    this.#prefix = prefix;
  }

  append(writes: PendingWrites, { sequence, bytes }: LogEntry): void {
    writes.set(this.#key(sequence), bytes);
  }

  /** The entries numbered above `after`, up to and including `through`. */
  *read(after: number, through = Number.MAX_SAFE_INTEGER): Generator<LogEntry> {
    for (const [key, bytes] of this.#reader.range({ from: this.#key(after + 1), to: this.#key(through + 1) })) {
      yield this.#entry(key, bytes);
    }
  }

  last(): LogEntry | undefined {
    for (const [key, bytes] of this.#reader.range({ ...prefixRange(this.#prefix), reverse: true })) {
      return this.#entry(key, bytes);
    }
    return undefined;
  }

  /** Deletes the entries up to and including `through`, and returns the bytes that this frees. */
  trim(writes: PendingWrites, through: number): number {
    let freed = 0;
    for (const { sequence, bytes } of this.read(-1, through)) {
      writes.set(this.#key(sequence), undefined);
      freed += bytes.length;
    }
    return freed;
  }

  #key(sequence: number): string {
    return this.#prefix + numberKey(sequence);
  }

  #entry(key: string, bytes: Uint8Array): LogEntry {
    return { sequence: Number.parseInt(key.slice(this.#prefix.length), 16), bytes };
  }
}
