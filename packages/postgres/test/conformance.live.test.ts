import { query, serverForSuite, startPostgres } from '@tailrace/dev';
import { postgresSink, postgresSource } from '@tailrace/postgres';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';

const postgres = await serverForSuite(startPostgres);

async function database() {
  const url = await postgres.createDatabase();
  await query(url, 'create table t (n int primary key check (n > 0), arrival serial)');
  return url;
}

const source = {
  transactions: true,
  replays: true,
  numberOf: ({ after }) => after.n,
  async setUp() {
    const url = await database();
    return {
      source: postgresSource({ url, tables: ['t'] }),
      produce: (numbers) => query(url, `insert into t values (${numbers.join('), (')})`),
    };
  },
};

const schema = { columns: [{ name: 'n', type: { kind: 'int32' }, nullable: false }], key: ['n'], fullImages: true };
const insert = (n) => ({
  op: 'insert',
  id: `${n}`,
  version: `${n}`.padStart(9, '0'),
  table: 'public.t',
  schema,
  key: { n },
  before: null,
  after: { n },
  transaction: null,
  committedAt: null,
});

const sink = (options, record, extra) => ({
  transactional: true,
  record,
  badRecord: record(-1),
  async setUp() {
    const url = await database();
    const stored = async () => (await query(url, 'select n from t order by arrival')).map(({ n }) => n);
    return { sink: postgresSink({ url, ...options }), stored };
  },
  ...extra,
});

describe.skipIf(!postgres).each([
  ['postgresSource', sourceChecks(source)],
  ['postgresSink with changes', sinkChecks(sink({}, insert, { tables: new Map([['public.t', schema]]) }))],
  [
    'postgresSink with plain rows',
    sinkChecks(sink({ table: 't', freezeTimeout: 1000 }, (n) => ({ n }), { lockTimeout: 1000 })),
  ],
])('%s', (_, checks) => {
  for (const { name, run } of checks) it(name, run);
});
