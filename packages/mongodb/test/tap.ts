import { SourceTap } from '@tailrace/dev/tap';
import { MongoClient } from 'mongodb';
import { expect } from 'vitest';
import { mongodbSource } from '../src/index.ts';

export { afterTest, itWaits } from '@tailrace/dev/tap';

export const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i);
export const brief = (changes) => changes.map(({ op, key }) => (key ? `${op} ${key._id}` : op));

export class Tap extends SourceTap {
  get source() {
    return mongodbSource(this.options);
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
