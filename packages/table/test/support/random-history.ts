import type { Random } from '@tailrace/testing';

/** Few different values and many NULLs, so that rows often match, tie and repeat. `d` has no key. */
export const SCHEMA = `
  create table a (id int primary key, x int, y int, s text, n numeric(6, 2));
  create table b (id int primary key, x int, y int, s text, n numeric(6, 2));
  create table c (id int, x int, y int, s text, n numeric(6, 2), primary key (id, x));
  create table d (id int, x int, y int, s text, n numeric(6, 2));
  alter table d replica identity full;`;

export const TABLES = ['a', 'b', 'c', 'd'];

/** Two of the texts are longer than any key of the store, and differ only at their ends. */
const TEXTS = ["''", "'p'", "'q'", "'Q'", "'é'", "repeat('z', 2000) || 'a'", "repeat('z', 2000) || 'b'"];

export function randomTransaction(random: Random, statements = random.int(1, 4)): string {
  const orNull = (value: string | number) => (random.chance(0.15) ? 'null' : value);
  const values = {
    y: () => orNull(random.int(0, 3)),
    s: () => orNull(random.pick(TEXTS)),
    n: () => orNull(random.int(-4, 8) / 2),
  };
  const statement = () => {
    const table = random.pick(TABLES);
    const where = `where ${random.pick([`id = ${random.int(0, 9)}`, `id = ${random.int(0, 9)}`, `y = ${random.int(0, 3)}`])}`;
    const x = () => (table === 'c' ? random.int(0, 3) : values.y());
    const roll = random.next();
    if (roll < 0.01) return `truncate ${table}`;
    if (roll < 0.2) return `delete from ${table} ${where}`;
    if (roll < 0.26) {
      const id = random.int(0, 9);
      return `update ${table} set id = ${id} where id = ${random.int(0, 9)} and not exists (select from ${table} where id = ${id})`;
    }
    if (roll < 0.6) {
      const column = random.pick(table === 'c' ? (['y', 's', 'n'] as const) : (['x', 'y', 's', 'n'] as const));
      return `update ${table} set ${column} = ${column === 'x' ? x() : values[column]()} ${where}`;
    }
    const row = `(${[random.int(0, 9), x(), values.y(), values.s(), values.n()]})`;
    return `insert into ${table} values ${table === 'd' && random.chance(0.3) ? `${row}, ${row}` : row} on conflict do nothing`;
  };
  return Array.from({ length: statements }, statement).join(';\n');
}
