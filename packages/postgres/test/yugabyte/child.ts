// A pipeline for tests to kill: a copy of `users` and a view over it, both in a PostgreSQL database.
import { lmdbStore, pipeline } from '@tailrace/core';
import { postgresSink, yugabyteSource } from '@tailrace/postgres';
import { tables } from '@tailrace/table';

const { url, target, directory, lsnType, totals } = JSON.parse(process.argv[2]);

const running = await pipeline(
  'child',
  ({ read, write }) => {
    const users = read('db', yugabyteSource({ url, tables: ['users'], lsnType }));
    const copy = users.pipe(write(postgresSink({ url: target })));
    if (!totals) return { copy };
    return {
      copy,
      report: tables(users)
        .view('totals', totals)
        .changes.pipe(write(postgresSink({ url: target }))),
    };
  },
  { store: lmdbStore({ directory }), memory: 1 << 20, retry: { minDelay: 10 } },
).start();
process.on('SIGUSR2', () => running.caughtUp().then(() => console.log('caught up')));
console.log('started');
await running.done;
