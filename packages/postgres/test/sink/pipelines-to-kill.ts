// A replica, two logs and a running count, for tests that kill this process.
import { setTimeout as sleep } from 'node:timers/promises';
import { mapBatch, mapRecords, pipeline, scanByKey } from '@tailrace/core';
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
const history = pipeline(
  'history',
  ({ read, write }) => ({
    history: read('db', postgresSource({ url: source, tables: ['tickets', 'tokens'] })).pipe(
      // Slow enough for the backfill to span many kills.
      mapBatch((changes) => sleep(changes.some(({ op }) => op === 'snapshot') ? 100 : 0, changes)),
      mapRecords(({ table, op, key, oldKey = key, after }) => ({
        source: table,
        op,
        was: String(oldKey.id),
        id: String(key.id),
        revision: after?.revision ?? null,
      })),
      write(postgresSink({ url, table: 'history' })),
    ),
  }),
  { retry, memory: 2 ** 18 },
);

const runs = await Promise.all([log, counts, history].map((each) => each.start()));
runs.push(await replica.start());
console.log('started');
process.stdin.once('data', async () => {
  await Promise.all(runs.map((run) => run.caughtUp()));
  console.log('caught up');
});
await Promise.all(runs.map((run) => run.done));
