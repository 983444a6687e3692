import type { Row, Snapshot } from '@tailrace/core';

/** One literal, so that all backfilled rows share a hidden class. */
export const snapshotChange = (
  { table, schema }: Pick<Snapshot, 'table' | 'schema'>,
  id: string,
  version: string,
  key: Snapshot['key'],
  after: Row,
): Snapshot => ({
  op: 'snapshot',
  id,
  version,
  table,
  key,
  before: null,
  after,
  schema,
  transaction: null,
  committedAt: null,
});
