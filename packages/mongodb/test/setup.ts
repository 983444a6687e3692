import { freePort, startMongodb } from '@tailrace/dev';
import { expect, it } from 'vitest';
import { mongodbSource } from '../src/index.ts';
import { afterTest, brief, itWaits, Tap } from './tap.ts';

const as = (url, user, password) => Object.assign(new URL(url), { username: user, password }).href;

export function setupSuite({ database, client }) {
  it('reports every bad option at once', () => {
    const tables = { t: { columns: { _id: 'json', _extra: 'text' } }, u: { columns: { a: 'varchar' } } };
    expect(() => mongodbSource({ url: 'postgres://secret', tables })).toThrow(
      /_extra is the column.*_id must be one of.*columns\.a: must be one of text.*url: must begin with mongodb/,
    );
  });

  itWaits('reports every problem of the collections in one error', async () => {
    const { db, tap } = await database();
    await db.createCollection('v', { viewOn: 't', pipeline: [] });
    const tables = {
      t: { exclude: ['_id', 'a', 'c[].d', 'c.*.d', 'c.$.d'], columns: { b: { type: 'text', field: 'a.b' } } },
      v: {},
      missing: {},
    };
    const { kind, message } = await tap({ tables })
      .inspect()
      .catch((error) => error);
    expect(kind).toBe('config');
    for (const text of [
      '7 problems',
      '"c[].d" of',
      'missing matches no',
      '.v is a view',
      'exclude names _id',
      'column "b"',
    ]) {
      expect(message).toContain(text);
    }
  });

  itWaits('refuses a server that is no replica set, with the remedy', async () => {
    const server = await startMongodb({ standalone: true });
    afterTest(server.stop);
    await expect(new Tap({ url: server.createDatabase(), tables: ['t'] }).inspect()).rejects.toMatchObject({
      kind: 'config',
      message: expect.stringMatching(/not a member of a replica set.*--replSet.*matches no collection/s),
    });
  });

  itWaits('drops its backfill and begins none while snapshots are not delivered', async () => {
    const { db, t, tap: unopened } = await database();
    await t.insertMany([{ _id: 1 }, { _id: 2 }]);
    const tap = await unopened({ tables: ['t*'] }).open();
    expect((await tap.read()).backfilling).toBe(true);
    tap.context.edits = { added: {}, removed: [], backfill: [], skipsBackfills: true };
    await t.updateOne({ _id: 2 }, { $set: { a: 1 } });
    await db.collection('staged').insertOne({ _id: 3 });
    await (await tap.open()).drain();
    await db.renameCollection('staged', 'ten');
    await db.collection('ten').insertOne({ _id: 4 });
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['update 2', 'insert 4']);
  });

  itWaits('empties a collection whose name a view took while it was stopped', async () => {
    const { db, t, follow } = await database();
    const tap = await follow({ tables: ['*'] });
    await tap.close();
    await Promise.all([t.drop(), db.createCollection('u')]);
    await db.createCollection('t', { viewOn: 'u', pipeline: [] });
    expect(brief(await (await tap.open()).drain())).toEqual(['truncate']);
  });

  itWaits('takes names and types as they are typed, and passes over views under a pattern', async () => {
    const { url, db, tap } = await database();
    await Promise.all([db.createCollection('fs.files'), db.createCollection('v', { viewOn: 't', pipeline: [] })]);
    const tables = { ' T ': { columns: { a: ' ObjectID' } }, '"fs.files"': {}, '*': {} };
    const description = await tap({ url: ` ${url.replace('mongodb', 'MongoDB')}\n`, tables }).inspect();
    expect([...description.tables.keys()].sort()).toEqual([`${db.databaseName}.fs.files`, `${db.databaseName}.t`]);
    expect(description.tables.get(`${db.databaseName}.t`).columns[1].type).toEqual({ kind: 'text', length: 24 });
  });

  itWaits('needs only the read role, and names the role that is lacking', async () => {
    const [one, two] = await Promise.all([database(), database()]);
    const roles = [one, two].map(({ db }) => ({ role: 'read', db: db.databaseName }));
    await client.db('admin').command({ createUser: 'reader', pwd: 'pw', roles, mechanisms: ['SCRAM-SHA-1'] });
    const url = as(one.url, 'reader', 'pw');
    await one.t.insertMany([{ _id: 1 }, { _id: 2 }]);
    const tap = await one.tap({ url }, { throttle: { rowsAtOnce: 1, delay: () => 0, spend() {} } }).open();
    while (tap.changes.length === 0) await tap.read();
    await one.t.updateOne({ _id: 1 }, { $set: { a: 1 } });
    await tap.drain();
    expect(brief(tap.changes)).toEqual(['snapshot 1', 'update 1', 'snapshot 2']);

    const both = ['t', `${two.db.databaseName}.t`];
    await expect(one.tap({ url, tables: both }).inspect()).rejects.toMatchObject({
      kind: 'auth',
      message: expect.stringContaining('readAnyDatabase'),
    });
    const asRoot = await one.follow({ tables: both });
    await two.t.insertOne({ _id: 3 });
    expect(await asRoot.drain()).toMatchObject([{ op: 'insert', table: both[1] }]);
  });

  itWaits('tells a wrong password, a bad URL and an absent server apart, and shows no secret', async () => {
    const { url } = await database();
    const absent = `mongodb://me:s3cret@127.0.0.1:${await freePort()}/x?serverSelectionTimeoutMS=50`;
    const urls = [as(url, 'admin', 's3cret'), 'mongodb://me:s3cret%zz@127.0.0.1:1/x', absent];
    const errors = await Promise.all(urls.map((url) => new Tap({ url, tables: ['t'] }).inspect().catch((e) => e)));
    expect(errors.map(({ kind }) => kind)).toEqual(['auth', 'config', 'transient']);
    expect(errors[2].remedy).toContain('directConnection');
    expect(errors.join()).not.toContain('s3cret');
  });
}
