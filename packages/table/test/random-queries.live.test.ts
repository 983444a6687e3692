import { lmdbStore, memoryStore } from '@tailrace/core';
import { type PostgresServer, scratchDir, serverForSuite, startPostgres } from '@tailrace/dev';
import { seededRandom } from '@tailrace/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Comparison } from './support/comparison.ts';
import { randomTransaction, SCHEMA } from './support/random-history.ts';
import { RandomQueries } from './support/random-queries.ts';
import { WRITTEN_QUERIES } from './support/written-queries.ts';

const postgres = await serverForSuite(startPostgres);

/** TAILRACE_SEED and TAILRACE_ROUNDS widen a search by hand. */
const FIRST_SEED = Number(process.env.TAILRACE_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.TAILRACE_ROUNDS ?? 4) }, (_, at) => FIRST_SEED + at);
const VIEWS = 30;
const TRANSACTIONS = 30;

describe.skipIf(!postgres)('random queries over a random history', () => {
  it.each(SEEDS)('agree with PostgreSQL after every transaction, across kills and edits (seed %i)', async (seed) => {
    const random = seededRandom(seed);
    const generator = new RandomQueries(random);
    const scratch = scratchDir('tables');
    onTestFinished(() => scratch.remove());
    const comparison = await Comparison.create(
      postgres as PostgresServer,
      `${SCHEMA} ${randomTransaction(random, 90)}; truncate d`,
      {
        keep: { d: 'all' },
        store: seed % 4 === 0 ? lmdbStore({ directory: scratch.path }) : memoryStore(),
        // Every other seed works in tiny parts and remembers nothing between epochs.
        ...(seed % 2 === 1 && { cacheSize: 0, rowsPerStep: 7 }),
      },
    );
    const queries = Object.fromEntries(Array.from({ length: VIEWS }, (_, at) => [`v${at}`, generator.next()]));
    await comparison.start(queries);
    await comparison.check('after the backfill');

    for (let turn = 1; turn <= TRANSACTIONS; turn++) {
      const transaction = randomTransaction(random, turn === 1 ? 40 : undefined);
      await comparison.client.query(transaction);
      if (turn % 10 === 5) await comparison.start();
      await comparison.check(`after transaction ${turn}: ${transaction}`);
    }
    expect(comparison.filled).toBeGreaterThan((VIEWS * TRANSACTIONS) / 4);

    await comparison.start(Object.fromEntries(Object.keys(queries).map((name) => [name, generator.next()])));
    await comparison.check('after the edit');
    await comparison.client.query(randomTransaction(random, 20));
    await comparison.check('after the edit and a transaction');
  });
});

it.skipIf(!postgres)('guarded subqueries, sorted subqueries and whole rows agree with PostgreSQL', async () => {
  const random = seededRandom(FIRST_SEED);
  const setup = `${SCHEMA} ${randomTransaction(random, 60)}; truncate d`;
  const comparison = await Comparison.create(postgres as PostgresServer, setup);
  await comparison.start(WRITTEN_QUERIES);
  for (let turn = 1; turn <= 15; turn++) {
    await comparison.check(`before transaction ${turn}`);
    await comparison.client.query(randomTransaction(random, 8));
    if (turn === 7) await comparison.start();
  }
  expect(comparison.filled).toBeGreaterThan(150);
});
