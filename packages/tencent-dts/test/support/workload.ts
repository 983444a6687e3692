import { change, insert, NOTES, remove, USERS } from './task.ts';

const CITIES = ['Beijing', '深圳', 'Lhasa', 'Ürümqi', null];

/** Makes random transactions on `users`, and keeps what the table then holds and which changes it should give. */
export class Workload {
  rows = new Map();
  expected = [];
  #nextId;

  constructor(random, log, firstId = 1) {
    this.pick = (count) => Math.floor(random() * count);
    this.log = log;
    this.#nextId = firstId;
  }

  transaction() {
    if (this.pick(4) === 0) this.log.time++;
    return this.log.transaction(...Array.from({ length: 1 + this.pick(4) }, () => this.#statement()));
  }

  truncate() {
    this.rows.clear();
    this.expected.push({ op: 'truncate', before: null, after: null });
    return this.log.statement('TRUNCATE TABLE users');
  }

  get table() {
    return [...this.rows.values()].map(imageOf).sort((a, b) => a.id - b.id);
  }

  #statement() {
    const rowWith = (id) => [id, CITIES[this.pick(CITIES.length)], this.pick(1000)];
    const old = [...this.rows.values()][this.pick(this.rows.size)];
    const choice = this.pick(10);
    if (choice === 0) return insert(NOTES, [this.#nextId++, 'a note']);
    if (!old || choice < 4) {
      const rows = Array.from({ length: 1 + this.pick(3) }, () => rowWith(this.#nextId++));
      for (const row of rows) this.#note('insert', null, row);
      return insert(USERS, ...rows);
    }
    const row = choice === 4 ? null : rowWith(choice === 5 ? this.#nextId++ : old[0]);
    this.#note(row ? 'update' : 'delete', old, row);
    return row ? change(USERS, old, row) : remove(USERS, old);
  }

  #note(op, old, row) {
    if (old) this.rows.delete(old[0]);
    if (row) this.rows.set(row[0], row);
    this.expected.push({ op, before: old && imageOf(old), after: row && imageOf(row) });
  }
}

const imageOf = ([id, city, score]) => ({ id, city, score: BigInt(score) });
