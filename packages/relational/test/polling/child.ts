// A pipeline for tests to kill. It copies table `t` to PostgreSQL.
import { memoryStore, pipeline } from '@tailrace/core';
import { mysqlPollingSource } from '@tailrace/mysql';
import { postgresPollingSource, postgresSink } from '@tailrace/postgres';

const { url, target } = JSON.parse(process.argv[2]);
const polling = url.startsWith('postgres') ? postgresPollingSource : mysqlPollingSource;

const running = await pipeline(
  'child',
  ({ read, write }) => ({
    out: read('db', polling({ url, tables: ['t'], cursor: 'c', interval: 5, lookback: 1000 })).pipe(
      write(postgresSink({ url: target })),
    ),
  }),
  { store: memoryStore(), idleCheckpointInterval: 20 },
).start();
console.log('started');
await running.caughtUp();
console.log('caught up');
await running.done;
