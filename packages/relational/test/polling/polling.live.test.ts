import { serverForSuite, startMariadb, startMysql, startPostgres } from '@tailrace/dev';
import { describe } from 'vitest';
import { conformanceTests, killTests, subscriptionTests } from './pipelines.ts';
import { mysqlEngine, postgresEngine } from './rig.ts';
import { postgresTests, rowTests } from './rows.ts';

const settings = { default_time_zone: '-07:00' };
const [postgres, mysql, mariadb] = await Promise.all([
  serverForSuite(() => startPostgres({ settings: { max_prepared_transactions: 2 } })),
  serverForSuite(() => startMysql({ settings })),
  serverForSuite(() => startMariadb({ settings })),
]);

describe.skipIf(!postgres)('polling PostgreSQL', async () => {
  if (!postgres) return;
  const engine = await postgresEngine(postgres);
  conformanceTests(engine, 'at');
  rowTests(engine);
  postgresTests(engine);
  subscriptionTests(engine);
  killTests(engine, postgres);
});

describe.skipIf(!mysql)('polling MySQL', async () => {
  if (!mysql) return;
  const engine = await mysqlEngine(mysql);
  rowTests(engine);
  if (postgres) killTests(engine, postgres);
});

describe.skipIf(!mariadb)('polling MariaDB', async () => {
  if (!mariadb) return;
  const engine = await mysqlEngine(mariadb);
  conformanceTests(engine, 'n');
  rowTests(engine);
});
