import type { Epoch } from '../contracts/batch.ts';
import type { Row } from '../model/change.ts';
import { KeptValues, PAGE, stateKey } from './kept-values.ts';

interface Generations {
  /** Each table's rows are kept under a number of its own, so that a truncate only has to take a new one. */
  readonly current: Map<string, number>;
  /** Numbers whose rows have yet to be freed. */
  readonly truncated: number[];
  next: number;
}

const GENERATIONS = 'generations';

/** One epoch's access to the latest whole row of each key, by table. */
export class KeptRows {
  readonly #epoch: Epoch;
  readonly #values: KeptValues<Row>;
  readonly #generations: Generations;

  constructor(epoch: Epoch, id: string, ttl: number | undefined) {
    this.#epoch = epoch;
    this.#values = new KeptValues(epoch, id, ttl);
    this.#generations = this.#values.note<Generations>(GENERATIONS) ?? { current: new Map(), truncated: [], next: 0 };
  }

  get(table: string, key: object): Row | undefined {
    return this.#values.get(this.#place(table, key));
  }

  set(table: string, key: object, row: Row): void {
    this.#values.set(this.#place(table, key), row);
  }

  delete(table: string, key: object): void {
    this.#values.delete(this.#place(table, key));
  }

  truncate(table: string): void {
    const { current, truncated } = this.#generations;
    const generation = current.get(table);
    if (generation === undefined) return;
    truncated.push(generation);
    current.delete(table);
    this.#save();
  }

  /** Frees some of what has expired or was truncated, at least keeping pace with `arrivals` new rows. */
  tidy(arrivals: number): void {
    this.#values.expire(arrivals + PAGE);
    const { truncated } = this.#generations;
    if (truncated.length === 0) return;
    if (!this.#values.deleteSome(`${truncated[0]}/`)) truncated.shift();
    this.#save();
    if (truncated.length > 0) this.#epoch.again();
  }

  #place(table: string, key: object): string {
    const { current } = this.#generations;
    if (!current.has(table)) {
      current.set(table, this.#generations.next++);
      this.#save();
    }
    return `${current.get(table)}/${stateKey(key)}`;
  }

  #save(): void {
    this.#values.setNote(GENERATIONS, this.#generations);
  }
}
