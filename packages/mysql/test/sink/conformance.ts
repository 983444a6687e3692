import { queryMysql } from '@tailrace/dev';
import { mysqlSink } from '@tailrace/mysql';
import { sinkChecks } from '@tailrace/testing';
import { test } from 'vitest';
import { tableOf } from './harness.ts';

const t = tableOf('shop.t', { n: 'int32' }, ['n']);

export function conformanceTests(server) {
  const checks = sinkChecks({
    transactional: true,
    record: (n) => t.insert({ n }),
    badRecord: t.insert({ n: -1 }),
    tables: new Map([['shop.t', t.schema]]),
    lockTimeout: 1000,
    async setUp() {
      const url = await server.createDatabase();
      await queryMysql(url, 'create table t (n int primary key check (n > 0), arrival serial)');
      const stored = async () => (await queryMysql(url, 'select n from t order by arrival')).map(({ n }) => n);
      return { sink: mysqlSink({ url, ssl: false, freezeTimeout: 1000 }), stored };
    },
  });
  for (const { name, run } of checks) test(name, run);
}
