// Views over a bank's accounts, for tests that kill this process. They read PostgreSQL, or a journal that a relay fills.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Change, callbackSink, mapBatch, mapRecords, pipeline, type Row } from '@tailrace/core';
import { journalSink, journalSource } from '@tailrace/journal';
import { postgresSink, postgresSource } from '@tailrace/postgres';
import { tables } from '@tailrace/table';
import { BANK_VIEWS } from './bank-views.ts';

const [role, source = '', url = ''] = process.argv.slice(2);
const directory = 'bank.journal';
const database = postgresSource({ url: source, tables: ['accounts', 'branches'] });
// So little memory that a backfill and the larger transactions span epochs.
const options = { memory: 2 ** 18, retry: { maxDelay: 100 } };

const slowBackfill = mapBatch(async (changes: readonly Change[]) => {
  if (!changes.some(({ op, table }) => op === 'snapshot' && table === 'public.accounts')) return [];
  console.log('backfilling');
  return sleep(25, []);
});

const relay = pipeline(
  'relay',
  ({ read, write }) => {
    const changes = read('db', database);
    return {
      journal: changes.pipe(write(journalSink({ directory }))),
      brake: changes.pipe(slowBackfill, write(callbackSink(async () => {}))),
    };
  },
  options,
);

const bank = pipeline(
  'bank',
  ({ read, write }) => {
    const changes = read('db', role === 'journal' ? journalSource({ directory }) : database);
    const db = tables(changes, { rowsPerStep: 200 });
    const cities = db.view('cities', BANK_VIEWS.cities);
    const total = db.view('total', 'select sum(balance) as balance, sum(accounts) as accounts from cities');
    return {
      cities,
      citiesCopy: cities.changes.pipe(write(postgresSink({ url }))),
      richest: db.view('richest', BANK_VIEWS.richest).changes.pipe(write(postgresSink({ url }))),
      overdrawn: db.view('overdrawn', BANK_VIEWS.overdrawn).changes.pipe(write(postgresSink({ url }))),
      totals: total.changes.pipe(
        mapRecords(({ op, after }) => ({ op, balance: after?.balance, accounts: after?.accounts })),
        write(postgresSink({ url, table: 'totals' })),
      ),
      brake: changes.pipe(slowBackfill, write(callbackSink(async () => {}))),
    };
  },
  options,
);

const watched = role === 'relay' ? undefined : await bank.start();
const running = watched ?? (await relay.start());
console.log('started');
process.stdin.once('data', () => running.caughtUp().then(() => console.log('caught up')));

const shown = new Map<unknown, Partial<Row> | null>();
for await (const event of watched?.views.cities.watch() ?? []) {
  if (event.type === 'error') throw event.error;
  if (event.type === 'rows') shown.clear();
  if (event.type === 'rows') for (const row of event.rows) shown.set(row.city, row);
  else for (const { key, after } of event.changes) shown.set(key?.city, after);
  console.log(
    `shown ${[...shown.values()].reduce((sum, row) => sum + Math.round(Number(row?.balance ?? 0) * 100), 0)}`,
  );
}
await running.done;
