import { batch, type Change, callbackSink, pipeline } from '@tailrace/core';
import { journalSource } from '@tailrace/journal';
import { directory, type Order } from './orders.ts';

await pipeline('billing', ({ read, write }) => ({
  invoices: read('orders', journalSource<Change<Order>>({ directory, subscription: 'billing' })).pipe(
    batch({ transactions: 5 }),
    write(
      callbackSink(async (changes) => console.log(`billed orders ${changes.map(({ after }) => after?.id).join(' ')}`)),
    ),
  ),
})).run();
