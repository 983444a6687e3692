// The main entry has only a default export, which Node and bundlers unwrap differently.
import { BTreeEx } from 'sorted-btree/extended/index.js';
import type { KeyRange } from '../contracts/store.ts';

const compareKeys = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** A map that can also be read in key order. The order is only kept up from the first time it is asked for. */
export class OrderedMap<V> {
  readonly #values = new Map<string, V>();
  #order: BTreeEx<string, undefined> | undefined;

  get size(): number {
    return this.#values.size;
  }

  get(key: string): V | undefined {
    return this.#values.get(key);
  }

  set(key: string, value: V): void {
    const { size } = this.#values;
    if (this.#values.set(key, value).size > size) this.#order?.set(key, undefined);
  }

  delete(key: string): void {
    if (this.#values.delete(key)) this.#order?.delete(key);
  }

  /** Each step searches afresh, so the map may change during the loop. */
  *range({ from, to, reverse }: KeyRange): Generator<[string, V]> {
    this.#order ??= new BTreeEx(
      Array.from(this.#values.keys(), (key): [string, undefined] => [key, undefined]),
      compareKeys,
    );
    const order = this.#order;
    let key = reverse ? order.nextLowerKey(to) : order.getPairOrNextHigher(from)?.[0];
    while (key !== undefined && key >= from && key < to) {
      yield [key, this.#values.get(key) as V];
      key = reverse ? order.nextLowerKey(key) : order.nextHigherKey(key);
    }
  }
}
