import { setTimeout as sleep } from 'node:timers/promises';
import type { Change, Source, TableSchema } from '@tailrace/core';

export const directory = '.tailrace/orders.journal';

export type Order = { id: bigint; cents: number };

const schema: TableSchema = {
  columns: [
    { name: 'id', type: { kind: 'int64' }, nullable: false },
    { name: 'cents', type: { kind: 'int32' }, nullable: false },
  ],
  key: ['id'],
  fullImages: true,
};

function insertOf(id: number, transaction: number): Change<Order> {
  return {
    op: 'insert',
    id: String(id),
    version: String(id).padStart(16, '0'),
    table: 'public.orders',
    schema,
    transaction: String(transaction),
    committedAt: new Date().toISOString(),
    key: { id: BigInt(id) },
    before: null,
    after: { id: BigInt(id), cents: 100 * (1 + (id % 7)) },
  };
}

/** Stands in for `postgresSource`: ten transactions a second, of two orders each. */
export const madeUpOrders: Source<Change<Order>> = {
  name: 'made-up orders',
  async open({ positions }) {
    let transactions = Number(positions.transactions ?? 0);
    return {
      async read() {
        await sleep(100);
        transactions++;
        const records = [2 * transactions - 1, 2 * transactions].map((id) => insertOf(id, transactions));
        return { records, positions: { transactions }, bytes: 200, transactions: 1 };
      },
      head: async () => () => true,
      close: async () => {},
    };
  },
};
