// One of several processes that copy a stream into a table.
import { mapRecords, pipeline } from '@tailrace/core';
import { kinesisSource } from '@tailrace/kinesis';
import { postgresSink, postgresStore } from '@tailrace/postgres';

const [stream, url] = process.argv.slice(2);

await pipeline(
  'copy',
  ({ read, write }) => ({
    seen: read('in', kinesisSource({ stream, envelope: true, pollInterval: 200 })).pipe(
      mapRecords(({ key, value }) => ({ key, n: value, pid: process.pid })),
      write(postgresSink({ url, table: 'seen', freezeTimeout: 1000 })),
    ),
  }),
  { store: postgresStore({ url, leaseTimeout: 2000 }), retry: { maxDelay: 200 } },
).run();
