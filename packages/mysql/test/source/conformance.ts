import { queryMysql } from '@tailrace/dev';
import { mysqlSource } from '@tailrace/mysql';
import { sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';

export function conformanceTests(server) {
  const checks = sourceChecks({
    transactions: true,
    replays: true,
    numberOf: ({ after }) => after.n,
    async setUp() {
      const url = await server.createDatabase();
      await queryMysql(url, 'create table t (n int primary key)');
      return {
        source: mysqlSource({ url, tables: ['t'] }),
        produce: (numbers) => queryMysql(url, `insert into t values (${numbers.join('), (')})`),
      };
    },
  });
  describe('the conformance suite', () => {
    for (const { name, run } of checks) it(name, run);
  });
}
