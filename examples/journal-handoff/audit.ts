import type { Change } from '@tailrace/core';
import { openJournal } from '@tailrace/journal';
import { directory, type Order } from './orders.ts';

const journal = await openJournal<Change<Order>>({ directory });
const subscriber = await journal.subscribe('audit', { transactions: 10 });

for await (const message of subscriber) {
  if (message.type === 'records') {
    console.log(`saw orders ${message.entries.map(({ record }) => record.after?.id).join(' ')}`);
  } else {
    await subscriber.commit(message.sequence);
    const lags = journal.subscriptions().map(({ name, lag }) => `${name} is ${lag.records} behind`);
    console.log(`committed ${message.sequence}; ${lags.join(', ')}`);
  }
}
