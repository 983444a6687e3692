// One of several hosts that sum `payments`. It prints each state that it enters, and stops on SIGTERM.
import { pipeline, scanByKey } from '@tailrace/core';
import { postgresSink, postgresSource, postgresStore } from '@tailrace/postgres';

const [name, url, leaseTimeout] = process.argv.slice(2);

const running = await pipeline(
  name,
  ({ read, write }) => ({
    totals: read('db', postgresSource({ url, tables: ['public.payments'], backfill: false })).pipe(
      scanByKey({ id: 'total', key: () => 'all', seed: 0, step: (total, { after }) => total + after.amount }),
      write(postgresSink({ url, table: 'totals', key: 'key', freezeTimeout: 1000 })),
    ),
  }),
  { store: postgresStore({ url, leaseTimeout: Number(leaseTimeout) }) },
).start();

let last = '';
const watch = setInterval(() => {
  const { state } = running.status();
  if (state !== last) console.log(state);
  last = state;
}, 10);
process.once('SIGTERM', () => running.stop());
await running.done.catch((error) => console.log(`ended as ${error.kind}`));
clearInterval(watch);
