import { TailraceError } from '@tailrace/core';
import type { FetchedRow, Place, PollingSession, TableSql, TextRows } from './dialect.ts';
import type { Digest } from './position.ts';
import { definitionOf, type PolledTable } from './survey.ts';

const HOUR = 3_600_000;
/** How far local clocks run behind and ahead of UTC. */
const [WESTMOST, EASTMOST] = [12 * HOUR, 14 * HOUR];
/** Below this are placeholders, such as MySQL's zero date and `-infinity`. */
const EARLIEST = '1000-01-01T00:00:00';
const PAGE_BYTES = 1 << 20;
const [FIRST_LIMIT, MAX_LIMIT] = [128, 4096];

/** Thrown in place of rows that may have been read by an outdated definition. */
export class DefinitionChanged extends Error {}

export interface Page {
  readonly rows: readonly FetchedRow[];
  /** Where the next page starts. Undefined if there is none. */
  readonly next: Place | undefined;
}

/** Rows are ranked by cursor and then key, or by key alone. */
export type Order = 'cursor' | 'key';

export const allOf = (...conditions: (string | null)[]): string =>
  conditions.flatMap((condition) => (condition ? `(${condition})` : [])).join(' and ') || 'true';

/** The statements for one table. Conditions on its cursor are as of `now`. */
export class Queries {
  /** The server's clock. */
  now = 0;
  /** Milliseconds spent waiting for the server. */
  spent = 0;
  readonly table: PolledTable;
  readonly #session: PollingSession;
  readonly #sql: TableSql;
  readonly #orders: Readonly<Record<Order, readonly string[]>>;
  #limit = FIRST_LIMIT;

  constructor(session: PollingSession, table: PolledTable) {
    const { cursor, schema, relation } = table;
    this.table = table;
    this.#session = session;
    this.#orders = { cursor: [cursor, ...schema.key], key: schema.key };
    this.#sql = relation.sql(
      schema.columns.map(({ name }) => name),
      this.#orders.cursor,
    );
  }

  /** Rows whose cursor can be followed. One from the future would carry the position past rows yet to be written. */
  get regular(): string {
    if (this.table.scale === 'number') return this.isSet(this.table.cursor);
    return allOf(this.#cursorIs('>', EARLIEST), this.#cursorIs('<=', this.#ceiling));
  }

  /** All the other rows. */
  get stray(): string {
    const isNull = `${this.#sql.quote(this.table.cursor)} is null`;
    if (this.table.scale === 'number') return isNull;
    return `${isNull} or ${this.#cursorIs('<=', EARLIEST)} or ${this.#cursorIs('>', this.#ceiling)}`;
  }

  /** Regular rows whose time, if the cursor is one, is beyond the lookback. */
  get old(): string {
    const { scale } = this.table;
    return allOf(this.regular, scale === 'number' ? null : this.#cursorIs('<=', this.#timeText(this.#oldUpTo)));
  }

  isOld([cursor = '']: Place): boolean {
    return this.table.scale === 'number' || Date.parse(cursor.replace(/Z?$/, 'Z')) <= this.#oldUpTo;
  }

  isSet(column: string): string {
    return `${this.#sql.quote(column)} is not null`;
  }

  between(order: Order, after: Place | null, upTo: Place | null): string {
    const columns = this.#orders[order];
    return allOf(after && this.#sql.compare(columns, '>', after), upTo && this.#sql.compare(columns, '<=', upTo));
  }

  placeOf({ place }: FetchedRow, order: Order): Place {
    const values = order === 'key' ? place.slice(1) : place;
    if (!values.includes(null)) return values as Place;
    throw new TailraceError('config', `a row of ${this.table.name} has NULL in its key`, {
      remedy: 'Set key to columns that are never NULL.',
    });
  }

  /** Stray rows are flagged. */
  async page(order: Order, condition: string, maxRows = Infinity): Promise<Page> {
    const limit = Math.max(1, Math.min(this.#limit, Math.floor(maxRows)));
    const ranking = this.#orders[order].map(this.#sql.quote).join(', ');
    const rows = await this.#fetch(`where ${condition} order by ${ranking} limit ${limit}`);
    const last = rows.at(-1);
    if (!last) return { rows, next: undefined };
    const fitting = (PAGE_BYTES * rows.length) / rows.reduce((sum, { bytes }) => sum + bytes, 1);
    this.#limit = Math.ceil(Math.min(fitting, Math.max(this.#limit, 8 * rows.length), MAX_LIMIT));
    return { rows, next: rows.length < limit ? undefined : this.placeOf(last, order) };
  }

  /** The place of the last row in cursor order, or of the one that many before it. */
  async last(condition: string, skipped = 0): Promise<Place | null> {
    const ranking = this.#orders.cursor.map((column) => `${this.#sql.quote(column)} desc`).join(', ');
    const [row] = await this.#fetch(`where ${condition} order by ${ranking} limit 1 offset ${skipped}`);
    return row ? this.placeOf(row, 'cursor') : null;
  }

  async hasMoreThan(count: number, condition: string): Promise<boolean> {
    return (await this.#texts(`select 1 from ${this.#sql.from} where ${condition} limit 1 offset ${count}`)).length > 0;
  }

  async digests(conditions: readonly string[], uncommitted = false): Promise<Digest[]> {
    if (conditions.length === 0) return [];
    const { fingerprint, from } = this.#sql;
    const parts = conditions.map(
      (where, i) => `select ${i}, count(*), sum(${fingerprint}) from ${from} where ${where}`,
    );
    const rows = await this.#texts(`${parts.join(' union all ')} order by 1`, uncommitted);
    return rows.map(([, count, sum]) => ({ count: Number(count), sum: sum ?? '0' }));
  }

  async fingerprints(condition: string, uncommitted = false): Promise<number[]> {
    const { fingerprint, from } = this.#sql;
    const rows = await this.#texts(`select ${fingerprint} from ${from} where ${condition}`, uncommitted);
    return rows.map(([text]) => Number(text));
  }

  get #oldUpTo(): number {
    return this.now - this.table.lookback - (this.table.scale === 'local' ? WESTMOST : 0);
  }

  /** An hour's grace keeps the rows of a writer whose clock is fast among the regular ones. */
  get #ceiling(): string {
    return this.#timeText(this.now + HOUR + (this.table.scale === 'local' ? EASTMOST : 0));
  }

  #timeText(time: number): string {
    return new Date(time).toISOString().slice(0, '2000-01-01T00:00:00'.length);
  }

  #cursorIs(operator: '>' | '<=', value: string): string {
    return this.#sql.compare([this.table.cursor], operator, [value]);
  }

  async #fetch(rest: string): Promise<FetchedRow[]> {
    const { listed, relation } = this.table;
    const rows = await this.#timed(this.#sql.fetch(rest, this.stray));
    if (rows.length === 0 || definitionOf(await this.#session.describe(listed)) === definitionOf(relation)) return rows;
    throw new DefinitionChanged();
  }

  #texts(sql: string, uncommitted = false): Promise<TextRows> {
    return this.#timed((uncommitted && this.#session.uncommittedTexts?.(sql)) || this.#session.texts(sql));
  }

  async #timed<R>(query: Promise<R>): Promise<R> {
    const start = performance.now();
    const result = await query;
    this.spent += performance.now() - start;
    return result;
  }
}
