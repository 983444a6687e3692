import { queryMysql } from '@tailrace/dev';
import { mysqlSink } from '@tailrace/mysql';
import { openSink } from '../../../postgres/test/sink/harness.ts';

export { checkpointAt, failure, quiet, range, tableOf } from '../../../postgres/test/sink/harness.ts';

export const WHOLE = { backfilling: false, partial: false };

/** Without TLS, whose handshake would take most of a short test. */
export const openWriter = (options, context) => openSink(mysqlSink({ ssl: false, ...options }), context);

/** A fresh database after `setup`, with a writer on it. `rows` gives a query's rows as arrays. */
export async function targetOn(server, setup = '', options = {}, context = {}) {
  const url = await server.createDatabase();
  if (setup) await queryMysql(url, setup);
  const rows = async (sql) => (await queryMysql(url, sql)).map(Object.values);
  return { url, rows, ...(await openWriter({ url, ...options }, context)) };
}

export const mysqlType = (kind, name, more = {}) => ({ kind, ...more, native: { dialect: 'mysql', name } });
