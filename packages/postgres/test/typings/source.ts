import type { Change, Source } from '@tailrace/core';
import { postgresSource } from '@tailrace/postgres';
import { expectTypeOf } from 'vitest';

interface Tables {
  'public.users': { id: bigint; name: string };
  'public.orders': { total: string };
}

const options = { url: 'postgres://localhost/shop', tables: ['users', 'orders'] };
const typed = postgresSource<Tables>(options);

expectTypeOf(postgresSource(options)).toEqualTypeOf<Source<Change>>();

export function narrows(change: typeof typed extends Source<infer C> ? C : never): void {
  if (change.table !== 'public.users') return;
  if (change.op === 'insert') expectTypeOf(change.after).toEqualTypeOf<Tables['public.users']>();
  if (change.op === 'update') expectTypeOf(change.after.name).toEqualTypeOf<string | undefined>();
}
