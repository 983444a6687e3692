import { serverForSuite, startKinesis } from '@tailrace/dev';
import { yugabyteSource } from '@tailrace/postgres';
import { sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { suiteServer } from '../source/tap.ts';
import { changesSuite } from './changes.ts';
import { damageSuite } from './damage.ts';
import { crashSuite, exampleSuite } from './pipelines.ts';
import { refusalsSuite } from './refusals.ts';
import { snapshotSuite } from './snapshot.ts';
import { startYugabyte } from './stand-in.ts';
import { LSN_TYPES } from './support.ts';

// Defaults that no value may depend on.
const settings = { timezone: 'Asia/Tokyo', datestyle: 'SQL, DMY', bytea_output: 'escape', autovacuum: 'off' };
const [postgres, kinesis] = await Promise.all([suiteServer({ settings }), serverForSuite(startKinesis)]);

describe.skipIf(!postgres)('yugabyteSource', () => {
  describe('the conformance suite', () => {
    let runs = 0;
    const checks = sourceChecks({
      transactions: true,
      numberOf: ({ after }) => after.n,
      async setUp() {
        const yb = await startYugabyte(postgres, 'create table t (n int primary key)');
        return {
          source: yugabyteSource({ url: yb.url, tables: ['t'], lsnType: LSN_TYPES[runs++ % 2] }),
          produce: (numbers) => yb.sql(`insert into t values (${numbers.join('), (')})`),
          cleanUp: yb.stop,
        };
      },
    });
    for (const { name, run } of checks) it(name, run);
  });

  describe('changes', () => changesSuite(postgres));
  describe('the snapshot', () => snapshotSuite(postgres));
  describe('damaged messages', () => damageSuite(postgres));
  describe('refusals', () => refusalsSuite(postgres));
  describe('killed and restarted', () => crashSuite(postgres));
  describe('the Kinesis example', () => exampleSuite(postgres, kinesis));
});
