import { deleteRange, pastPrefix, shorten } from './space.ts';
import type { Cached, Storage } from './storage.ts';

/** What a map entry, a key and a small object take on the heap. */
const CELL_OVERHEAD = 160;

/** A decoded value that is changed in place. */
export abstract class Cell {
  /** Without the prefix, and shortened. */
  readonly key: string;
  dirty = false;
  stored = false;
  /** The heap that it was last charged for. */
  charged = 0;

  constructor(key: string) {
    this.key = key;
  }

  /** Undefined for a cell that holds nothing. */
  abstract encode(): Uint8Array | undefined;

  /** About how much heap the decoded form takes, given the length of the stored one. */
  heap(storedLength: number): number {
    return storedLength * 4;
  }
}

/** Values by key behind a write-back cache: a hot key is decoded once, and written once an epoch. */
export class Cells<C extends Cell> implements Cached {
  readonly #storage: Storage;
  readonly #prefix: string;
  readonly #decode: (key: string, bytes: Uint8Array | undefined) => C;
  #young = new Map<string, C>();
  #old = new Map<string, C>();
  #dirty: C[] = [];

  constructor(storage: Storage, prefix: string, decode: (key: string, bytes: Uint8Array | undefined) => C) {
    this.#storage = storage;
    this.#prefix = prefix;
    this.#decode = decode;
    storage.register(this);
  }

  /** The cell of a key, empty if there is none. Do not keep it beyond the epoch. */
  get(key: string): C {
    return this.at(shorten(key));
  }

  /** By `Cell.key`. */
  at(key: string): C {
    return this.#young.get(key) ?? this.#load(key);
  }

  #load(key: string): C {
    let cell = this.#old.get(key);
    if (cell === undefined) {
      const bytes = this.#storage.state.get(this.#prefix + key);
      cell = this.#decode(key, bytes);
      cell.stored = bytes !== undefined;
      cell.charged = cell.heap(bytes?.length ?? 0);
    }
    this.#young.set(key, cell);
    this.#storage.charge(CELL_OVERHEAD + key.length + cell.charged);
    return cell;
  }

  changed(cell: C): void {
    if (cell.dirty) return;
    cell.dirty = true;
    this.#dirty.push(cell);
  }

  /** Notes that a cell now takes this much heap. */
  recharge(cell: C, bytes: number): void {
    this.#storage.charge(bytes - cell.charged);
    cell.charged = bytes;
  }

  writeBack(): void {
    if (this.#dirty.length === 0) return;
    const { state } = this.#storage;
    for (const cell of this.#dirty) {
      const bytes = cell.encode();
      if (bytes) state.set(this.#prefix + cell.key, bytes);
      else if (cell.stored) state.delete(this.#prefix + cell.key);
      cell.dirty = false;
      cell.stored = bytes !== undefined;
      this.recharge(cell, cell.heap(bytes?.length ?? 0));
    }
    this.#dirty = [];
  }

  age(): void {
    this.#old = this.#young;
    this.#young = new Map();
  }

  clear(): void {
    this.#young.clear();
    this.#old.clear();
    this.#dirty = [];
    deleteRange(this.#storage.state, this.#prefix, pastPrefix(this.#prefix));
  }
}
