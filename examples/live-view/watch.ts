import { pipeline } from '@tailrace/core';
import { postgresSource } from '@tailrace/postgres';
import { tables } from '@tailrace/table';

const { SOURCE_URL: url } = process.env;
if (!url) throw new Error('Set SOURCE_URL to a PostgreSQL database');

type Revenue = { city: string; total: string; orders: bigint };

const running = await pipeline('live-view', ({ read }) => ({
  revenue: tables(read('shop', postgresSource({ url, tables: ['users', 'orders'] }))).view<Revenue>(
    'revenue',
    `select u.city, sum(o.total) as total, count(*) as orders
     from orders o join users u on u.id = o.user_id
     group by u.city order by u.city`,
  ),
})).start();
process.once('SIGINT', () => running.stop());

const line = ({ city, total, orders }: Partial<Revenue>): string => `${city}: ${total} from ${orders}`;

for await (const event of running.views.revenue.watch()) {
  if (event.type === 'error') console.log(event.error.message);
  else if (event.type === 'rows') console.log(`rows: ${event.rows.map(line).join(', ')}`);
  else for (const { op, before, after } of event.changes) console.log(`${op} ${line(after ?? before ?? {})}`);
}
