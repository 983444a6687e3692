import { serverForSuite, startMariadb, startMysql, startPostgres } from '@tailrace/dev';
import { mysqlSink } from '@tailrace/mysql';
import { describe, expect, test } from 'vitest';
import { changeTests } from './changes.ts';
import { conformanceTests } from './conformance.ts';
import { engineTests } from './engines.ts';
import { killTests } from './kills.ts';
import { migrationTests, mysqlEngine, policyTests, postgresEngine } from './schema-changes.ts';
import { transactionTests } from './transactions.ts';
import { valueTests } from './values.ts';

const settings = { max_allowed_packet: '4M' };
const [mysql, mariadb, postgres] = await Promise.all([
  serverForSuite(() => startMysql({ settings })),
  serverForSuite(() => startMariadb({ settings })),
  serverForSuite(startPostgres),
]);

test.each([
  [{ url: undefined }, /url: is missing/],
  [{ url: 'no url' }, /url: must have the form/],
  [{ url: 'mysql://h/' }, /url: must end with the database/],
  [{ url: 'mysql://h/d', key: 'id' }, /key: needs `table`/],
  [{ url: 'mysql://h/d', onDestructiveChange: 'drop' }, /onDestructiveChange/],
  [{ url: 'mysql://h/d', table: 'a.b.c' }, /not a table name/],
])('bad options are refused at once: %o', (options, message) => {
  expect(() => mysqlSink(options)).toThrow(message);
});

for (const [name, server] of Object.entries({ MySQL: mysql, MariaDB: mariadb })) {
  describe.skipIf(!server)(`a sink into ${name}`, () => {
    describe('changes', () => changeTests(server));
    describe('values', () => valueTests(server, name));
    describe('transactions', () => transactionTests(server));
    describe('schema changes', () => {
      policyTests(mysqlEngine(server));
      migrationTests(server);
    });
    describe('conformance', () => conformanceTests(server));
    describe.skipIf(!postgres)('and PostgreSQL', () => engineTests(server, postgres));
  });
}

describe.skipIf(!postgres)('schema changes in PostgreSQL', () => policyTests(postgresEngine(postgres)));
describe.skipIf(!mysql || !mariadb || !postgres)('real kills', () => killTests(postgres, [mysql, mariadb]));
