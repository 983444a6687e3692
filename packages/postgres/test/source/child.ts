// A pipeline for tests to kill. It copies table `t` to another database, or prints each batch's ids.
import { callbackSink, lmdbStore, pipeline } from '@tailrace/core';
import { postgresSink, postgresSource } from '../../src/index.ts';

const { url, target, directory, memory, blockFrom = Infinity } = JSON.parse(process.argv[2]);

const printer = callbackSink(async (changes) => {
  const ids = changes.map(({ key }) => key.id);
  if (ids.at(-1) >= blockFrom) {
    console.log('blocked');
    await new Promise(() => {});
  }
  console.log(`rows ${ids[0]} ${ids.at(-1)} ${ids.length}`);
});

const running = await pipeline(
  'child',
  ({ read, write }) => ({
    out: read('db', postgresSource({ url, tables: ['t'] })).pipe(
      write(target ? postgresSink({ url: target }) : printer),
    ),
  }),
  { store: lmdbStore({ directory }), memory, idleCheckpointInterval: 50 },
).start();
console.log('started');
await running.caughtUp();
console.log('caught up');
await running.done;
