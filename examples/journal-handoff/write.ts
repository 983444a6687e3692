import { pipeline } from '@tailrace/core';
import { journalSink, openJournal } from '@tailrace/journal';
import { directory, madeUpOrders } from './orders.ts';

// Registered before the first write, so that neither reader misses anything, whichever starts first.
const journal = await openJournal({ directory });
await journal.register('billing');
await journal.register('audit');
await journal.close();

await pipeline('orders', ({ read, write }) => ({
  journal: read('shop', madeUpOrders).pipe(write(journalSink({ directory }))),
})).run();
