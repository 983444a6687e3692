import { memoryStore, pipeline } from '@tailrace/core';
import { startMongodb, waitFor } from '@tailrace/dev';
import { memorySink } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { mongodbSource } from '../src/index.ts';
import { afterTest, brief, databasesOf, range, replica } from './tap.ts';

export function recoverySuite({ database, client, server: shared }) {
  it('takes an election for a passing fault, and loses nothing', async () => {
    const { t, follow } = await database();
    const tap = await follow();
    await t.insertOne({ _id: 1 });
    const data = { failCommands: ['getMore'], errorCode: 11602, appName: 'tailrace test db' };
    await client.db('admin').command({ configureFailPoint: 'failCommand', mode: { times: 1 }, data });
    await expect(tap.drain()).rejects.toMatchObject({ kind: 'transient' });
    expect(brief(await (await tap.open()).drain())).toEqual(['insert 1']);
  });

  it('copes with a server that forgets its past, and stops once the position is gone', async () => {
    const args = ['--oplogSize', '1', '--syncdelay', '1', '--setParameter', 'minSnapshotHistoryWindowInSeconds=0'];
    const server = await startMongodb({ args });
    const small = databasesOf(server);
    afterTest(() => small.client.close().then(server.stop));
    const { db, t, follow } = await small.database();
    await t.insertMany([{ _id: 1 }, { _id: 2 }]);
    const tables = { t: { columns: { n: 'int32' } } };
    const [quiet, stopped] = await Promise.all([follow({ tables }), follow({ tables })]);
    await Promise.all([quiet.close(), stopped.close()]);

    // An update whose document is gone when it is looked up.
    await t.updateMany({}, { $set: { n: 1 } });
    const { operationTime: atClusterTime } = await db.command({ ping: 1 });
    await t.deleteOne({ _id: 1 });
    await t.updateOne({ _id: 2 }, { $set: { n: 2 } });
    const busy = db.collection('busy');
    await waitFor('the past to be forgotten', async () => {
      await busy.insertOne({});
      const readConcern = { level: 'snapshot', atClusterTime };
      return db.command({ find: 't', readConcern }).then(
        () => false,
        ({ codeName }) => codeName === 'SnapshotTooOld',
      );
    });
    expect(brief(await (await quiet.open()).drain())).toEqual(['update 2', 'delete 1', 'update 2']);
    expect([...replica(quiet.changes).values()]).toEqual([{ _id: '2', n: 2, _extra: null }]);
    expect(quiet.chunks.find(({ records }) => records[0]?.op === 'update').backfilling).toBe(true);
    expect([quiet.chunks.at(-1).backfilling, quiet.warnings.length]).toEqual([false, 1]);

    // Another collection rolls the oplog past the last change of the quiet one.
    const { operationTime: lastChange } = await db.command({ ping: 1 });
    const oplog = small.client.db('local').collection('oplog.rs');
    await waitFor('the oplog to roll', async () => {
      await busy.insertOne({ text: 'x'.repeat(50_000) });
      await quiet.drain();
      return (await oplog.findOne({}, { projection: { ts: 1 } })).ts.greaterThan(lastChange);
    });
    await t.insertOne({ _id: 3 });
    expect(brief(await (await quiet.open()).drain())).toEqual(['insert 3']);
    const lost = {
      kind: 'position',
      message: expect.stringMatching(/error 286.*pipeline\.reset\(\).*replSetResizeOplog/),
    };
    await expect(stopped.open()).rejects.toMatchObject(lost);
    await expect(stopped.open({ tables: ['t', 'busy'] })).rejects.toMatchObject(lost);

    // The other server has a collection of the same name, and an oplog that covers the position.
    await client.db(db.databaseName).collection('t').insertOne({});
    await expect(quiet.open({ url: (await database()).url.replace(/db_\d+/, db.databaseName) })).rejects.toMatchObject({
      kind: 'position',
      message: expect.stringContaining('another server'),
    });
  });

  it('rides out a crash of the server in the middle of a backfill', async () => {
    const { url, t } = await database();
    await t.insertMany(range(300).map((_id) => ({ _id, n: 0 })));
    const sink = memorySink({ transactional: true });
    const source = mongodbSource({ url, tables: { t: { columns: { n: 'int32' } } } });
    const logger = { debug() {}, info() {}, warn() {}, error() {} };
    const running = await pipeline(
      'crash',
      ({ read, write }) => ({ out: read('db', source, { throttle: { rowsPerSecond: 200 } }).pipe(write(sink)) }),
      { store: memoryStore(), logger },
    ).start();
    afterTest(() => running.stop());
    await waitFor('the first rows', () => sink.records.length > 0);
    await t.updateMany({}, { $inc: { n: 1 } });
    await shared.crash();
    expect(replica(sink.records).size).toBeLessThan(300);
    await shared.start();
    await t.updateMany({}, { $inc: { n: 1 } });
    await running.caughtUp();
    expect([...replica(sink.records).values()].map(({ n }) => n)).toEqual(Array(300).fill(2));
  });
}
