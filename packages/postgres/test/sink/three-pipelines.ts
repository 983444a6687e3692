// A replica, a log of changes and a running count of one table, for tests that kill this process.
import { mapRecords, pipeline, scanByKey } from '@tailrace/core';
import { postgresSink, postgresSource, postgresStore } from '@tailrace/postgres';

const [source, url] = process.argv.slice(2);
const accounts = (backfill) => postgresSource({ url: source, tables: ['public.accounts'], backfill });
const retry = { maxDelay: 100 };

const log = pipeline(
  'log',
  ({ read, write }) => ({
    log: read('db', accounts(false)).pipe(
      mapRecords(({ op, key, after }) => ({ op, id: key.id, revision: after?.revision ?? null })),
      write(postgresSink({ url, table: 'log' })),
    ),
  }),
  { retry },
);
const counts = pipeline(
  'counts',
  ({ read, write }) => ({
    counts: read('db', accounts(false)).pipe(
      scanByKey({ id: 'count', key: ({ op }) => op, seed: 0, step: (count) => count + 1 }),
      write(postgresSink({ url, table: 'counts', key: 'key' })),
    ),
  }),
  { retry, store: postgresStore({ url }) },
);
const replica = pipeline(
  'replica',
  ({ read, write }) => ({ copy: read('db', accounts(true)).pipe(write(postgresSink({ url }))) }),
  { retry, memory: 2 ** 20 },
);

const runs = await Promise.all([log, counts].map((each) => each.start()));
runs.push(await replica.start());
console.log('started');
process.stdin.once('data', async () => {
  await Promise.all(runs.map((run) => run.caughtUp()));
  console.log('caught up');
});
await Promise.all(runs.map((run) => run.done));
