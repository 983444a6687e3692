import { type Change, memoryStore, pipeline, type Row, type Running, type Store, type Stream } from '@tailrace/core';
import { connect, type PostgresServer, query } from '@tailrace/dev';
import { postgresSource } from '@tailrace/postgres';
import { expect, onTestFinished } from 'vitest';
import { QueryError, type TablesOptions, tables, type ViewHandle } from '../../src/index.ts';
import { fromColumnType, textFormatter, type Value } from '../../src/values/index.ts';
import { Mirror } from './mirror.ts';
import { quiet } from './quiet.ts';

type Client = Awaited<ReturnType<typeof connect>>;

export interface ComparisonOptions extends TablesOptions {
  readonly store?: Store;
}

const AS_TEXT = { getTypeParser: () => (text: string) => text };
/** A table without a key cannot be backfilled, so it has to start empty. */
const TABLES_AND_KEYS =
  "select 'public.' || tablename as name, hasindexes as keyed from pg_tables where schemaname = 'public'";
let databases = 0;

/** Runs views over a real database, and compares each with what that database answers. */
export class Comparison {
  /** How many results with rows were compared, so that a test can tell that it was not vacuous. */
  filled = 0;
  readonly client: Client;
  readonly #name: string;
  readonly #url: string;
  readonly #options: TablesOptions;
  readonly #store: Store;
  readonly #mirrors = new Map<string, Mirror>();
  #captured: Record<string, { backfill: boolean }> = {};
  #queries: Readonly<Record<string, string>> = {};
  #running: Running<Record<string, ViewHandle>> | undefined;

  constructor(name: string, url: string, client: Client, { store = memoryStore(), ...options }: ComparisonOptions) {
    this.client = client;
    this.#name = name;
    this.#url = url;
    this.#options = options;
    this.#store = store;
  }

  static async create(server: PostgresServer, setup: string, options: ComparisonOptions = {}) {
    const name = `compared_${++databases}`;
    await query(server.url, `create database ${name} template template0 lc_collate 'C' lc_ctype 'C.UTF-8'`);
    const url = server.url.replace(/postgres$/, name);
    const comparison = new Comparison(name, url, await connect(url), options);
    onTestFinished(async () => {
      await comparison.#running?.stop({ timeout: 0 });
      await comparison.client.end();
    });
    await comparison.client.query(`set jit = off; ${setup}`);
    const { rows } = await comparison.client.query(TABLES_AND_KEYS);
    comparison.#captured = Object.fromEntries(rows.map(({ name, keyed }) => [name, { backfill: keyed }]));
    return comparison;
  }

  view(name: string) {
    return this.#running?.views[`${name}_rows`] as ViewHandle;
  }

  get done() {
    return this.#running?.done;
  }

  /** Kills the run that is going on, if any, and starts one with these views. */
  async start(queries = this.#queries) {
    await this.#running?.stop({ timeout: 0 });
    this.#queries = queries;
    const define = pipeline(
      this.#name,
      ({ read, write }) => {
        const source = read('db', postgresSource({ url: this.#url, tables: this.#captured }));
        const db = tables(source as Stream<Change>, this.#options);
        return Object.fromEntries(
          Object.entries(queries).flatMap(([name, sql]) => {
            const mirror = this.#mirrors.get(name) ?? new Mirror();
            this.#mirrors.set(name, mirror);
            const view = db.view(name, sql);
            return [
              [`${name}_rows`, view],
              [name, view.changes.pipe(write(mirror.sink, { start: 'now' }))],
            ];
          }),
        );
      },
      { store: this.#store, logger: quiet },
    );
    this.#running = (await define.start()) as Running<Record<string, ViewHandle>>;
  }

  async check(context = '') {
    const names = Object.keys(this.#queries);
    const caughtUp = this.#running?.caughtUp();
    caughtUp?.catch(() => {});
    const answers = [];
    for (const name of names) answers.push(await this.#ask(this.#queries[name] as string));
    await caughtUp;
    for (const [at, name] of names.entries()) {
      const sql = this.#queries[name] as string;
      const answer = answers[at] as string[] | string;
      const mirror = this.#mirrors.get(name) as Mirror;
      const shown = await this.view(name)
        .rows()
        .then((rows) => asText(rows, mirror), describe);
      const isOrdered = /-- ordered$/.test(sql);
      const settled = (rows: string[] | string) => (typeof rows === 'string' || isOrdered ? rows : rows.toSorted());
      expect(settled(shown), `${context}\n${sql}\n${this.view(name).explain()}\n`).toEqual(settled(answer));
      if (typeof answer === 'string') continue;
      expect(asText(mirror.rows(), mirror).sort(), `${context}\nchanges of ${sql}\n`).toEqual(answer.toSorted());
      if (answer.length > 0) this.filled++;
    }
  }

  /** The rows as text, or the error. */
  async #ask(text: string): Promise<string[] | string> {
    try {
      const { rows } = await this.client.query({ text, rowMode: 'array', types: AS_TEXT });
      return rows.map((row) => JSON.stringify(row));
    } catch (error) {
      const { code, message } = error as { code: string; message: string };
      if (!/^2[12]/.test(code)) throw new Error(`${message}: ${text}`);
      return `${code} ${message}`;
    }
  }
}

function describe(error: unknown): string {
  if (error instanceof QueryError) return `${error.code} ${error.problem}`;
  throw error;
}

function asText(rows: readonly Row[], { schema }: Mirror): string[] {
  const columns = (schema?.columns ?? []).filter(({ name }) => name !== '_key');
  const formats = columns.map(({ name, type }) => {
    const format =
      type.kind === 'boolean' ? (value: Value) => (value ? 't' : 'f') : textFormatter(fromColumnType(type));
    return (row: Row) => (row[name] === null ? null : format(row[name] as Value));
  });
  return rows.map((row) => JSON.stringify(formats.map((format) => format(row))));
}
