import { Bags } from '../state/bags.ts';
import type { Storage } from '../state/storage.ts';
import { equalMeansIdentical, type Row, rowIdentity, rowOf, type SqlType } from '../values/index.ts';

const hasOneSpelling = (type: SqlType): boolean =>
  equalMeansIdentical(type) || (type.kind === 'numeric' && type.scale !== undefined);

/** Rows that are equal may differ, as 1.0 and 1.00 do. A group must show a spelling that one of its rows still has. */
export class Spellings {
  readonly #bags: Bags | undefined;

  constructor(types: readonly SqlType[], storage: Storage, prefix: string) {
    this.#bags = types.every(hasOneSpelling) ? undefined : new Bags(storage, prefix);
  }

  add(key: string, values: Row, weight: number): void {
    this.#bags?.add(this.#bags.get(key), rowIdentity(values), weight);
  }

  shown(key: string, otherwise: Row): Row {
    const first = this.#bags?.first(this.#bags.get(key));
    return first === undefined ? otherwise : rowOf(first);
  }

  clear(): void {
    this.#bags?.clear();
  }
}
