import { toJsonText } from '@tailrace/core';
import { type PostgresServer, serverForSuite, startPostgres } from '@tailrace/dev';
import { seededRandom } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { Comparison } from '../support/comparison.ts';
import { Generator, SCHEMA } from './data.ts';
import { QUERIES } from './queries.ts';

const postgres = await serverForSuite(startPostgres);

describe.skipIf(!postgres)('TPC-H', () => {
  it('keeps all 22 queries equal to PostgreSQL under inserts and deletes, with no cross product', async () => {
    const generator = new Generator(seededRandom(Number(process.env.TAILRACE_SEED ?? 1)));
    const comparison = await Comparison.create(postgres as PostgresServer, SCHEMA + generator.load());
    await comparison.start(QUERIES);
    const results = new Map(Object.keys(QUERIES).map((name) => [name, new Set<string>()]));
    for (let turn = 0; turn <= 16; turn++) {
      if (turn > 0) await comparison.client.query(generator.refresh());
      if (turn === 8) await comparison.start();
      await comparison.check(`after refresh ${turn}`);
      for (const [name, seen] of results) seen.add(toJsonText(await comparison.view(name).rows()));
    }

    expect(results.size).toBe(22);
    expect([...results].filter(([, seen]) => seen.size < 2).map(([name]) => `${name} never changed`)).toEqual([]);
    expect([...results.keys()].filter((name) => comparison.view(name).explain().includes('cross join'))).toEqual([]);
  });
});
