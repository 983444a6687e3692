import { simulate } from '@tailrace/testing';
import { beforeAll, describe, expect, it } from 'vitest';

/** `SIMULATION_SEEDS=17` replays one schedule, and `SIMULATION_SEEDS=1001-50000` tries many more. */
const [first, last = first] = (process.env.SIMULATION_SEEDS ?? '1-1000').split('-').map(Number);

const STEPS = ['store commit', 'sink begin', 'sink write', 'sink commit', 'source read', 'source acknowledge'];
const TROUBLES = ['crash before', 'crash after', 'freeze before', 'freeze after', 'request lost in', 'reply lost in'];
const EVERYTHING = [
  ...TROUBLES.flatMap((trouble) => STEPS.map((step) => `${trouble} ${step}`)),
  ...['direct', 'staged'].flatMap((strategy) => [`${strategy} strategy`, `${strategy} repeat`]),
  ...['decoder', 'step', 'sink'].map((place) => `dead letter from the ${place}`),
  ...['stall', 'absence', 'second process', 'wakes as a zombie', 'zombie stopped', 'edit', 'backfill of a new output'],
  ...['transaction in several writes', 'refusal of a lost store', 'stop at a bad record'],
];

const tracesOf = (seeds) => Promise.all(seeds.map(async (seed) => (await simulate({ seed })).trace));

describe('the runtime under simulated faults', () => {
  const seeds = [1, 2, 3, 4, 5, 6, 7, 8];
  let coldTraces = [];
  beforeAll(async () => {
    coldTraces = await tracesOf(seeds);
  });

  it(`keeps its promises with seeds ${first} to ${last}`, { timeout: 60_000 + 300 * (last - first) }, async () => {
    const seen = new Set();
    for (let seed = first; seed <= last; seed++) for (const kind of (await simulate({ seed })).seen) seen.add(kind);
    // Schedules that never reach a fault would pass too.
    if (last - first >= 999) expect(EVERYTHING.filter((kind) => !seen.has(kind))).toEqual([]);
  });

  it('takes the same course for the same seed, whatever ran before', async () => {
    expect(await tracesOf(seeds)).toEqual(coldTraces);
    expect(new Set(coldTraces.map(String)).size).toBe(seeds.length);
  });
});
