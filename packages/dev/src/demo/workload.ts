import { seededRandom } from '@tailrace/testing';
import type pg from 'pg';
import { PASSWORD_PREFIX, type User } from './verdict.ts';

const CITIES = ['Lisbon', 'Nairobi', 'Osaka', 'São Paulo', 'Tromsø', 'Wellington', null];

/** Plays the application: sign-ups, edits, suspensions and deletions, remembering what it wrote. */
export class Workload {
  /** Each state that a row was given, in order. */
  readonly written: User[] = [];
  changes = 0;
  readonly #client: pg.Client;
  readonly #random = seededRandom(1);
  #highestId = 0;

  constructor(client: pg.Client) {
    this.#client = client;
  }

  async signUp(count: number): Promise<void> {
    await this.#write(
      `insert into users (email, password, city)
       select 'user' || n || '@example.com', $3 || md5(n::text), ($4::text[])[1 + n % cardinality($4::text[])]
       from generate_series($1::int, $2::int) n`,
      [this.#highestId + 1, this.#highestId + count, PASSWORD_PREFIX, CITIES],
    );
    this.#highestId += count;
  }

  /** One transaction of about twenty changes. */
  async transact(): Promise<void> {
    const random = this.#random;
    const someUsers = (count: number): number[] => Array.from({ length: count }, () => random.int(1, this.#highestId));
    const update = (count: number, assignment: string, value: unknown): Promise<void> =>
      this.#write(`update users set ${assignment}, revision = revision + 1 where id = any($1)`, [
        someUsers(count),
        value,
      ]);

    await this.#client.query('begin');
    await this.signUp(4);
    await update(9, 'balance = balance + $2', random.int(1, 9999) / 100);
    await update(3, 'city = $2', random.pick(CITIES));
    await update(3, 'status = $2', random.pick(['active', 'suspended']));
    const deleted = await this.#client.query('delete from users where id = any($1)', [someUsers(1)]);
    this.changes += deleted.rowCount ?? 0;
    await this.#client.query('commit');
  }

  async #write(statement: string, values: unknown[]): Promise<void> {
    const { rows } = await this.#client.query<User>(`${statement} returning *`, values);
    this.written.push(...rows);
    this.changes += rows.length;
  }
}
