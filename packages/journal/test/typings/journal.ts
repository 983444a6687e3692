import { type Change, mapRecords, pipeline, type Stream } from '@tailrace/core';
import { journalSink, journalSource, openJournal } from '@tailrace/journal';
import { expectTypeOf } from 'vitest';

type Order = { id: bigint; total: string };

pipeline('types', ({ read, write }) => {
  const orders = read('orders', journalSource<Change<Order>>({ directory: 'in' }));
  expectTypeOf(orders).toEqualTypeOf<Stream<Change<Order>>>();
  expectTypeOf(read('any', journalSource({ directory: 'in' }))).toEqualTypeOf<Stream<Change>>();
  return {
    copy: orders.pipe(write(journalSink({ directory: 'copy' }))),
    ids: orders.pipe(
      mapRecords(({ id }) => id),
      write(journalSink<string>({ directory: 'ids' })),
    ),
    // @ts-expect-error The journal is declared to hold numbers.
    wrong: orders.pipe(write(journalSink<number>({ directory: 'numbers' }))),
  };
});

const journal = await openJournal<Order>({ directory: 'in' });
for await (const message of await journal.subscribe('audit')) {
  if (message.type === 'records') expectTypeOf(message.entries.map(({ record }) => record)).toEqualTypeOf<Order[]>();
}
