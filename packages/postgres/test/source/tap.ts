import { AsyncLocalStorage } from 'node:async_hooks';
import { isWhole, keyText } from '@tailrace/core';
import { connect, query, serverForSuite, startPostgres } from '@tailrace/dev';
import { expect, it, onTestFinished } from 'vitest';
import { postgresSource } from '../../src/source/source.ts';

export const suiteServer = (options = {}) => serverForSuite(() => startPostgres(options));

const concurrentTest = new AsyncLocalStorage();

/** For a test that mostly waits. It runs beside its neighbours of the same kind. */
export const itWaits = (name, test) => it.concurrent(name, (context) => concurrentTest.run(context, test));

/** The global `onTestFinished` cannot tell concurrent tests apart. */
export const afterTest = (cleanUp) => (concurrentTest.getStore()?.onTestFinished ?? onTestFinished)(cleanUp);

/** A new database, with a connection that stays open for the test. */
export async function database(server, setup = '', url = undefined) {
  url ??= await server.createDatabase();
  const session = async () => {
    const client = await connect(url);
    afterTest(() => client.end());
    return async (text, values = undefined) => [await client.query(text, values)].flat().at(-1).rows;
  };
  const sql = await session();
  await sql(setup);
  return { url, sql, session, tap: (options, context = {}) => new Tap({ url, ...options }, context) };
}

/** Plays the runtime's part for one source, a chunk at a time, so that a test decides what happens between chunks. */
export class Tap {
  chunks = [];
  warnings = [];
  positions = {};

  constructor(options, context = {}) {
    this.options = options;
    const logger = { debug() {}, info() {}, error() {}, warn: (message) => this.warnings.push(message) };
    const { signal } = new AbortController();
    this.context = { pipeline: 'test', id: 'db', afterReset: false, replay: 0, logger, signal, ...context };
    afterTest(() => this.close());
  }

  get source() {
    return postgresSource(this.options);
  }

  get changes() {
    return this.chunks.flatMap((chunk) => chunk.records);
  }

  inspect() {
    return this.source.inspect(this.context);
  }

  /** Opens the source after the last chunk, perhaps with edited options. */
  async open(edits = {}) {
    await this.close();
    this.options = { ...this.options, ...edits };
    this.reader = await this.source.open({ ...this.context, positions: this.positions });
    return this;
  }

  async read() {
    const chunk = await this.reader.read();
    this.chunks.push(chunk);
    this.positions = JSON.parse(JSON.stringify(chunk.positions));
    return chunk;
  }

  /** Reads up to the first chunk that has records, and returns them. */
  async next() {
    for (;;) {
      const { records } = await this.read();
      if (records.length > 0) return records;
    }
  }

  /** Reads everything that the database holds now, and returns the changes read. */
  async drain() {
    const from = this.chunks.length;
    const reached = await this.reader.head();
    do await this.read();
    while (!reached(this.positions));
    return this.chunks.slice(from).flatMap((chunk) => chunk.records);
  }

  acknowledge(positions = this.positions) {
    this.reader.acknowledge(positions);
  }

  async close() {
    await this.reader?.close();
    this.reader = undefined;
  }

  async slot() {
    const [slot] = await query(
      this.options.url,
      `select slot_name as name, confirmed_flush_lsn::text as confirmed, active_pid as pid
       from pg_replication_slots where database = current_database()`,
    );
    return slot;
  }
}

/** `insert 1`, `truncate`: enough to compare a sequence by. */
export const brief = (changes) => changes.map(({ op, key }) => (key ? `${op} ${keyText(key)}` : op));

/**
 * What a strict target would hold after the changes, by key. It checks on the way that ids are unique, that each
 * key's versions rise, that no row enters twice, and that none is updated or deleted before it has entered.
 */
export function replica(changes, table = undefined) {
  const rows = new Map();
  const versions = new Map();
  const own = changes.filter((change) => table === undefined || change.table === table);
  expect(new Set(own.map(({ id }) => id)).size).toBe(own.length);
  for (const change of own) {
    if (change.op === 'truncate') rows.clear();
    if (!change.key) continue;
    const key = keyText(change.key);
    const from = change.oldKey ? keyText(change.oldKey) : key;
    for (const touched of new Set([from, key])) {
      if (change.version <= (versions.get(touched) ?? '')) throw new Error(`${change.id} is not newer than its row`);
      versions.set(touched, change.version);
    }
    const enters = change.op === 'insert' || change.op === 'snapshot';
    if (rows.has(from) === enters) throw new Error(`The ${change.op} ${change.id} does not fit the history of ${from}`);
    const row = change.op === 'update' ? { ...rows.get(from), ...change.after } : change.after;
    rows.delete(from);
    if (row && !isWhole(row, change.schema)) throw new Error(`${change.id} would create the partial row ${key}`);
    if (row) rows.set(key, row);
  }
  return rows;
}

/** Expects the changes to add up to the rows of a query. Its columns must be text or 32-bit integers. */
export async function expectReplica(changes, sql, table, select = `select * from ${table}`) {
  const sorted = (rows) => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort();
  const have = sorted([...replica(changes, `public.${table}`).values()]);
  const want = sorted(await sql(select));
  const differences = (a, b) => a.filter((row) => !b.has(row)).map((row) => row.slice(0, 200));
  expect({
    extra: differences(have, new Set(want)).slice(0, 5),
    lacking: differences(want, new Set(have)).slice(0, 5),
    rows: have.length,
  }).toEqual({ extra: [], lacking: [], rows: want.length });
}

/** SQL for text that does not compress, so that it is stored out of line. */
export const noise = (bytes) =>
  `(select string_agg(md5(random()::text), '') from generate_series(1, ${Math.ceil(bytes / 32)}))`;
