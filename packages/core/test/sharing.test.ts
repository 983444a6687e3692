import { setImmediate as tick } from 'node:timers/promises';
import { batch, deduplicate, memoryStore, union } from '@tailrace/core';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { define, plainSink, range, start, transient } from './support/doubles.ts';
import { splitDatabase, splitSource } from './support/sharing.ts';

const SPLITS = { left: ['a', 'b', 'c'], right: ['x', 'y'] };
const ALL = Object.values(SPLITS).flat();
const WAITING = { timeout: 20_000, interval: 2 };

const emptySplits = () => Object.fromEntries(ALL.map((split) => [split, 0]));
const offsetsOf = (records, split) => records.filter((record) => record.split === split).map(({ at }) => at);

function grow(lengths) {
  for (const split of ALL) lengths[split] += 3;
}

/** A process that reads two sources into one sink. */
async function member(lengths, sink, { shares = 'itself', operators = [], ...options } = {}) {
  const [left, right] = [splitSource(lengths, shares), splitSource(lengths, shares)];
  const build = ({ read, write }) => ({
    out: union(read('left', left), read('right', right)).pipe(
      ...operators,
      batch({ records: 4, wait: 2 }),
      write(sink),
    ),
  });
  const running = await start(build, { retry: { minDelay: 1, maxDelay: 1, startTimeout: Infinity }, ...options });
  const assign = (splits) => {
    left.assign(splits.filter((split) => SPLITS.left.includes(split)));
    right.assign(splits.filter((split) => SPLITS.right.includes(split)));
  };
  return { running, assign, pipeline: define(build, options) };
}

/** Three processes are told overlapping assignments, killed and replaced while calls fail. One then takes everything. */
async function churn(seed, database, join, lengths) {
  const dice = fc.sample(fc.noBias(fc.nat(99)), { seed, numRuns: 2003 });
  let throws = 0;
  const roll = () => dice[throws++ % dice.length];
  const members = [await join(), await join(), await join()];
  database.hook = async () => {
    await tick();
    if (roll() < 4) throw transient();
  };
  for (let round = 0; round < 30; round++) {
    grow(lengths);
    const index = roll() % members.length;
    if (roll() < 15) {
      await members[index].running.stop({ timeout: 0 });
      await members[index].running.done;
      members[index] = await join();
    }
    members[index].assign(ALL.filter(() => roll() < 50));
    for (let ticks = roll(); ticks > 0; ticks--) await tick();
  }
  for (const [index, { assign }] of members.entries()) assign(index === 0 ? ALL : []);
  return members;
}

async function expectExactly(database, lengths) {
  const expected = ALL.map((split) => range(lengths[split]));
  await vi.waitFor(() => expect(ALL.map((split) => offsetsOf(database.records, split))).toEqual(expected), WAITING);
}

/** A store whose splits are in the database's ledger. */
const storeOn = (database) => ({
  ...memoryStore(),
  async share() {
    const { splits, close } = await database.open();
    return { splits, close, renew: async () => ({ index: 0, count: 1 }) };
  },
});

describe('processes that share splits', () => {
  const seeds = range(Number(process.env.SHARING_SEEDS ?? 5), 1);

  it.each(seeds)('write each record once and in order, whatever they believe they own (seed %i)', async (seed) => {
    const [lengths, database] = [emptySplits(), splitDatabase()];
    const members = await churn(seed, database, () => member(lengths, database), lengths);
    await expectExactly(database, lengths);
    expect(members.map(({ running }) => running.status().state)).toEqual(['running', 'running', 'running']);
  });

  it.each(seeds)('leave no gap in a sink without transactions (seed %i)', async (seed) => {
    const [lengths, database, sink] = [emptySplits(), splitDatabase(), plainSink(tick)];
    const store = storeOn(database);
    await churn(seed, database, () => member(lengths, sink, { shares: 'leases', store }), lengths);
    const firstSeen = () => ALL.map((split) => [...new Set(offsetsOf(sink.records, split))]);
    await vi.waitFor(() => expect(firstSeen()).toEqual(ALL.map((split) => range(lengths[split]))), WAITING);
  });

  it('are fenced by a version that has gained state, which goes on where each split stood', async () => {
    const [lengths, database] = [emptySplits(), splitDatabase()];
    const old = [await member(lengths, database), await member(lengths, database)];
    old[0].assign(SPLITS.left);
    old[1].assign(SPLITS.right);
    grow(lengths);
    await expectExactly(database, lengths);

    const next = await member(lengths, database, { operators: [deduplicate({ id: 'd', key: (record) => record })] });
    next.assign(ALL);
    grow(lengths);
    for (const { running } of old) await expect(running.done).rejects.toMatchObject({ kind: 'fenced' });
    await expectExactly(database, lengths);
    expect(database.ledger.size).toBe(0);
  });

  it.each(['reset', 'retire'])('leave no position behind after %s()', async (method) => {
    const [lengths, database] = [emptySplits(), splitDatabase()];
    const { running, assign, pipeline } = await member(lengths, database, { store: undefined });
    assign(ALL);
    grow(lengths);
    await expectExactly(database, lengths);
    await running.stop();
    await pipeline[method]();
    expect(database.ledger.size).toBe(0);
  });
});
