import type { Change, Source } from '@tailrace/core';
import { mysqlSource } from '@tailrace/mysql';

type User = { id: bigint; name: string };

export const typed: Source<Change<User, 'shop.users'>> = mysqlSource<{ 'shop.users': User }>({
  url: process.env.SHOP_URL,
  tables: { 'shop.users': { exclude: ['password'] } },
});

export const untyped: Source<Change> = mysqlSource({ url: '', tables: ['users'], zeroDates: 'null' });

// @ts-expect-error There is no such policy.
mysqlSource({ url: '', tables: ['users'], cascades: 'follow' });
