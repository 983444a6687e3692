import { AsyncLocalStorage } from 'node:async_hooks';
import { MongoClient } from 'mongodb';
import { expect, it, onTestFinished } from 'vitest';
import { mongodbSource } from '../src/index.ts';

const concurrentTest = new AsyncLocalStorage();

/** For a test that mostly waits. It runs beside its neighbours of the same kind. */
export const itWaits = (name, test) => it.concurrent(name, (context) => concurrentTest.run(context, test));
export const afterTest = (cleanUp) => (concurrentTest.getStore()?.onTestFinished ?? onTestFinished)(cleanUp);

export const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i);
export const brief = (changes) => changes.map(({ op, key }) => (key ? `${op} ${key._id}` : op));

/** Plays the runtime's part, a chunk at a time, so that a test decides what happens between chunks. */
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

  get changes() {
    return this.chunks.flatMap((chunk) => chunk.records);
  }

  inspect() {
    return mongodbSource(this.options).inspect(this.context);
  }

  /** Opens the source after the last chunk, perhaps with edited options. */
  async open(edits = {}) {
    await this.close();
    this.options = { ...this.options, ...edits };
    this.reader = await mongodbSource(this.options).open({ ...this.context, positions: this.positions });
    return this;
  }

  async read() {
    const chunk = await this.reader.read();
    this.chunks.push(chunk);
    this.positions = JSON.parse(JSON.stringify(chunk.positions));
    return chunk;
  }

  /** Reads everything that the server holds now, and returns the changes read. */
  async drain() {
    const from = this.chunks.length;
    const reached = await this.reader.head();
    while (!reached(this.positions)) await this.read();
    return this.chunks.slice(from).flatMap((chunk) => chunk.records);
  }

  async close() {
    await this.reader?.close();
    this.reader = undefined;
  }
}

/** Gives a function that makes a database with the collection `t`. */
export function databasesOf(server) {
  const client = new MongoClient(server.url, { forceServerObjectId: true });
  const database = async (options = {}) => {
    const url = server.createDatabase();
    const db = client.db(new URL(url).pathname.slice(1));
    const t = await db.createCollection('t', options);
    const tap = (own = {}, context = {}) => new Tap({ url, tables: ['t'], ...own }, context);
    const follow = async (own = {}) => {
      const opened = await tap(own).open();
      await opened.drain();
      return opened;
    };
    const transact = (work) => client.withSession((session) => session.withTransaction(() => work({ session })));
    return { url, db, t, tap, follow, transact };
  };
  return { client, database };
}

/** What a strict target would hold: ids are unique, versions rise, and a row enters once, before anything else. */
export function replica(changes) {
  const [rows, versions] = [new Map(), new Map()];
  expect(new Set(changes.map(({ id }) => id)).size).toBe(changes.length);
  for (const { op, id, key, version, after } of changes) {
    if (op === 'truncate') rows.clear();
    if (!key) continue;
    if (version <= (versions.get(key._id) ?? '')) throw new Error(`${id} is not newer than its row`);
    versions.set(key._id, version);
    const enters = op === 'insert' || op === 'snapshot';
    if (rows.has(key._id) === enters) throw new Error(`The ${op} of ${key._id} does not fit its history`);
    if (after) rows.set(key._id, after);
    else rows.delete(key._id);
  }
  return rows;
}
