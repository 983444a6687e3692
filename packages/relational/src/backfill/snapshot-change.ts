import type { Row, Snapshot } from '@tailrace/core';
import { compileRow } from '../tables/compile-row.ts';

const VALUES: Readonly<Record<keyof Snapshot, string>> = {
  op: '"snapshot"',
  id: 'id',
  version: 'version',
  table: 'table',
  key: 'key',
  before: 'null',
  after: 'after',
  schema: 'schema',
  transaction: 'null',
  committedAt: 'null',
};

// Made as rows are, so that it dies as young as they do.
const construct: (...values: unknown[]) => Snapshot = compileRow(
  Object.entries(VALUES).map(([name, code]) => ({ name, code, parse: undefined })),
  'id, version, table, key, after, schema',
  ({ code }) => code,
);

/** Made in one place, so that all backfilled rows share a hidden class. */
export const snapshotChange = (
  { table, schema }: Pick<Snapshot, 'table' | 'schema'>,
  id: string,
  version: string,
  key: Snapshot['key'],
  after: Row,
): Snapshot => construct(id, version, table, key, after, schema);
