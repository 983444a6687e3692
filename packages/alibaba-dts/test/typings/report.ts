import { type AlibabaDtsSourceOptions, alibabaDtsSource } from '@tailrace/alibaba-dts';
import { pipeline } from '@tailrace/core';
import { postgresSink } from '@tailrace/postgres';
import { createTable, tables } from '@tailrace/table';

export const report = (dts: AlibabaDtsSourceOptions, url: string) =>
  pipeline('report', ({ read, write }) => {
    const changes = read('dts', alibabaDtsSource({ ...dts, include: 'shop.users' }));
    const users = createTable(changes, 'create table shop.users (id bigint primary key, city text)');
    const cities = tables(users).view('cities', 'select city, count(*) as users from shop.users group by city');
    return { cities, stored: cities.changes.pipe(write(postgresSink({ url }))) };
  });
