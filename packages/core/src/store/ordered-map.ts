// The main entry has only a default export, which Node and bundlers unwrap differently.
import { BTreeEx } from 'sorted-btree/extended/index.js';
import type { KeyRange } from '../contracts/store.ts';

const compareKeys = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

const initialOf = (key: string): number => key.charCodeAt(0) || 0;

/** A map that can also be read in key order. Keys are sorted only when a range needs them, as most never are. */
export class OrderedMap<V> {
  readonly #values = new Map<string, V>();
  readonly #order = new BTreeEx<string, undefined>(undefined, compareKeys);
  /** The keys added or deleted since `#order` last heard, by their first character. */
  readonly #unsorted = new Map<number, string[]>();

  get size(): number {
    return this.#values.size;
  }

  get(key: string): V | undefined {
    return this.#values.get(key);
  }

  set(key: string, value: V): void {
    const { size } = this.#values;
    if (this.#values.set(key, value).size > size) this.#noteUnsorted(key);
  }

  delete(key: string): void {
    if (this.#values.delete(key)) this.#noteUnsorted(key);
  }

  clear(): void {
    this.#values.clear();
    this.#order.clear();
    this.#unsorted.clear();
  }

  /** Each step searches afresh, so the map may change during the loop. */
  *range({ from, to, reverse }: KeyRange): Generator<[string, V]> {
    const order = this.#order;
    const [lowest, highest] = [initialOf(from), initialOf(to)];
    for (let key: string | undefined; ; ) {
      for (const initial of this.#unsorted.keys()) if (initial >= lowest && initial <= highest) this.#sort(initial);
      if (reverse) key = order.nextLowerKey(key ?? to);
      else key = key === undefined ? order.getPairOrNextHigher(from)?.[0] : order.nextHigherKey(key);
      if (key === undefined || key < from || key >= to) return;
      yield [key, this.#values.get(key) as V];
    }
  }

  #noteUnsorted(key: string): void {
    const initial = initialOf(key);
    const keys = this.#unsorted.get(initial);
    if (!keys) this.#unsorted.set(initial, [key]);
    // Keys that come and go must not pile up here.
    else if (keys.push(key) > 2 * this.#values.size + 1024) this.#sort(initial);
  }

  #sort(initial: number): void {
    for (const key of this.#unsorted.get(initial) ?? []) {
      if (this.#values.has(key)) this.#order.set(key, undefined);
      else this.#order.delete(key);
    }
    this.#unsorted.delete(initial);
  }
}
