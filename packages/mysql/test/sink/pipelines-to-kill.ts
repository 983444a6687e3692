// A replica and a log in each server, for a test that kills this process.
import { mapRecords, pipeline } from '@tailrace/core';
import { mysqlSink } from '@tailrace/mysql';
import { postgresSource } from '@tailrace/postgres';

const [source, ...urls] = process.argv.slice(2);
const options = { retry: { maxDelay: 100 }, memory: 2 ** 19 };
const accounts = (backfill) => postgresSource({ url: source, tables: ['accounts'], backfill });
const asLog = mapRecords(({ op, key, after }) =>
  key ? { op, id: key.id, revision: after?.revision ?? null } : { op },
);

const pipelines = urls.flatMap((url, i) => [
  pipeline(
    `log${i}`,
    ({ read, write }) => ({ log: read('db', accounts(false)).pipe(asLog, write(mysqlSink({ url, table: 'log' }))) }),
    options,
  ),
  pipeline(
    `copy${i}`,
    ({ read, write }) => ({ copy: read('db', accounts(true)).pipe(write(mysqlSink({ url }))) }),
    options,
  ),
]);

const runs = await Promise.all(pipelines.map((each) => each.start()));
console.log('started');
process.stdin.once('data', async () => {
  await Promise.all(runs.map((run) => run.caughtUp()));
  console.log('caught up');
});
await Promise.all(runs.map((run) => run.done));
