import {
  batch,
  type Change,
  type ChangesOf,
  callbackSink,
  completeRows,
  deduplicate,
  filterRecords,
  mapBatch,
  mapRecords,
  mapRows,
  perRecord,
  pipeline,
  type Sink,
  type Source,
  type Stream,
  scanByKey,
  union,
  type View,
  whereRows,
} from '@tailrace/core';
import { mergeMap, pipe, retry } from 'rxjs';
import { expectTypeOf } from 'vitest';

interface User {
  id: number;
  name: string;
  status: 'active' | 'off';
}
interface Order {
  id: bigint;
  total: string;
}

declare const userSource: Source<Change<User, 'public.users'>>;
declare const shopSource: Source<ChangesOf<{ 'public.users': User; 'public.orders': Order }>>;
declare const orderSink: Sink<Change<Order>>;
declare const anySink: Sink<unknown>;
declare const view: View<{ rows(): Promise<Order[]> }>;

const shop = pipeline('shop', ({ read, write }) => {
  const users = read('crm', userSource);
  const names = users.pipe(
    completeRows(),
    deduplicate({ id: 'once' }),
    whereRows((user) => user.status === 'active'),
    mapRows(({ id, name }) => ({ id, letters: name.length })),
  );
  expectTypeOf(names).toEqualTypeOf<Stream<Change<{ id: number; letters: number }, 'public.users'>>>();

  // @ts-expect-error A user has no such column.
  users.pipe(whereRows((user) => user.email === ''));
  // @ts-expect-error This sink takes orders.
  users.pipe(write(orderSink));
  // @ts-expect-error Plain events have no rows.
  users.pipe(mapRecords(String), whereRows(Boolean));

  const totals = read('shop', shopSource).pipe(
    filterRecords((change) => change.table === 'public.orders' && change.op === 'insert'),
    scanByKey({
      id: 'sum',
      key: ({ after }) => after.id,
      seed: 0,
      step: (sum, { after }) => sum + Number(after.total),
    }),
    mapBatch(async (sums) => sums.map(({ key }) => key)),
  );
  expectTypeOf(totals).toEqualTypeOf<Stream<bigint>>();
  expectTypeOf(union(totals, users.pipe(mapRecords(({ id }) => id)))).toEqualTypeOf<Stream<bigint | string>>();

  return {
    view,
    all: totals.pipe(write(anySink)),
    feed: users.pipe(
      perRecord(
        pipe(
          mergeMap(async (change) => ({ ...change, city: 'Oslo' })),
          retry(3),
        ),
        { concurrency: 16 },
      ),
      batch({ transactions: 15 }),
      write(
        callbackSink((changes) => {
          for (const change of changes) {
            expectTypeOf(change.city).toEqualTypeOf<string>();
            if (change.op === 'insert') expectTypeOf(change.after.name).toEqualTypeOf<string>();
            // A column may be absent from an update.
            if (change.op === 'update') expectTypeOf(change.after.name).toEqualTypeOf<string | undefined>();
          }
        }),
      ),
    ),
  };
});

const { views } = await shop.start();
expectTypeOf(await views.view.rows()).toEqualTypeOf<Order[]>();
expectTypeOf<keyof typeof views>().toEqualTypeOf<'view'>();
