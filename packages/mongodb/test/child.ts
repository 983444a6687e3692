// A pipeline for tests to kill: a SQL target and a view. It runs the commands on its standard input.
import { createInterface } from 'node:readline';
import { lmdbStore, pipeline, toJsonText } from '@tailrace/core';
import { postgresSink } from '@tailrace/postgres';
import { tables } from '@tailrace/table';
import { mongodbSource } from '../src/index.ts';

const { url, target, directory } = JSON.parse(process.argv[2]);
const accounts = { columns: { _id: 'int32', city: 'text', balance: 'int64' } };

const running = await pipeline(
  'child',
  ({ read, write }) => {
    const changes = read('db', mongodbSource({ url, tables: { t: accounts } }), { throttle: { rowsPerSecond: 2000 } });
    return {
      copy: changes.pipe(write(postgresSink({ url: target }))),
      cities: tables(changes).view('cities', 'select city, sum(balance) as total from t group by city'),
    };
  },
  { store: lmdbStore({ directory }), idleCheckpointInterval: 50 },
).start();
console.log('started');

createInterface({ input: process.stdin }).on('line', async (line) => {
  const [command, table] = line.split(' ');
  if (command === 'catch-up') await running.caughtUp();
  else if (command !== 'view') await running.sources.db[command](table);
  console.log(`${line} done ${toJsonText(await running.views.cities.rows())}`);
});
await running.done;
