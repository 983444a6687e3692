// A pipeline for tests to kill. It copies tables to PostgreSQL, and keeps adding and removing one of them.
import { setTimeout as sleep } from 'node:timers/promises';
import { lmdbStore, mapRecords, pipeline } from '@tailrace/core';
import { mysqlSource } from '@tailrace/mysql';
import { postgresSink } from '@tailrace/postgres';

const { url, target, directory, keepsHistory, isLast } = JSON.parse(process.argv[2]);

const running = await pipeline(
  'child',
  ({ read, write }) => {
    const changes = read('db', mysqlSource({ url, tables: ['t'] }));
    const history = () =>
      changes.pipe(
        mapRecords(({ id, table, op, key, oldKey }) => ({
          id,
          name: table,
          op,
          key: key?.id ?? null,
          old: oldKey?.id ?? null,
        })),
        write(postgresSink({ url: target, table: 'history' })),
      );
    return { copy: changes.pipe(write(postgresSink({ url: target }))), ...(keepsHistory && { history: history() }) };
  },
  { store: lmdbStore({ directory }), idleCheckpointInterval: 20 },
).start();
console.log('started');

while (!isLast) {
  await running.sources.db.add('u');
  console.log('added');
  await sleep(150);
  await running.sources.db.remove('u');
  console.log('removed');
}
await running.sources.db.add('u');
await running.caughtUp();
await running.stop();
