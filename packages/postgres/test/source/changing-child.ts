// A pipeline for tests to kill. It replicates `t`, and keeps adding, removing and repairing `a` and `b`.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { lmdbStore, mapRecords, pipeline } from '@tailrace/core';
import { tables } from '@tailrace/table';
import { postgresSink, postgresSource } from '../../src/index.ts';

const { url, target, directory, staged, calls } = JSON.parse(process.argv[2]);

const running = await pipeline(
  'child',
  ({ read, write }) => {
    const changes = read('db', postgresSource({ url, tables: ['t', 'a'] }));
    const replica = changes.pipe(write(postgresSink({ url: target })));
    if (!staged) return { replica };
    const totals = tables(changes).view('totals', 'select count(*) as n, sum(id) as total from t');
    const entry = ({ schema: { columns }, ...change }) => ({
      entry: JSON.stringify({ ...change, schema: { columns } }),
    });
    return {
      replica,
      totals: totals.changes.pipe(write(postgresSink({ url: target }))),
      history: changes.pipe(mapRecords(entry), write(postgresSink({ url: target, table: 'history' }))),
    };
  },
  { store: lmdbStore({ directory }), idleCheckpointInterval: 50, retry: { minDelay: 10 } },
).start();

const phaseOf = (table) => running.status().sources.db.tables[`public.${table}`]?.phase ?? 'removed';
await running.sources.db.configure({ throttle: { rowsPerSecond: 3000 } });
console.log(`reads ${['a', 'b'].filter((table) => phaseOf(table) !== 'removed').join(' ')}`);
for (const [call, table, pause] of calls) {
  console.log(`begin ${call} ${table}`);
  await running.sources.db[call](table).catch((error) => {
    if (!error.message.includes('it does not read')) throw error;
  });
  console.log(`done ${call} ${table}`);
  await sleep(pause);
}
console.log('finished');
await once(process.stdin, 'data');
await running.caughtUp();
console.log('caught up');
