import { scratchDir } from '../servers/watchdog.ts';
import { type Figure, measurementOf, median, repeat, startChild } from './harness.ts';
import type { EngineInput } from './live-view-engines.ts';

const ORDERS = 100_000;
const CHANGES = 300_000;
/** Fewer, so that it takes about as long. */
const BASELINE_CHANGES = 100_000;
const HEAP_LIMIT = '--max-old-space-size=512';
const STORES = [
  { engine: 'memory', store: 'the memory store', atLeast: 5 },
  { engine: 'lmdb', store: 'the durable store', atLeast: 2 },
] as const;

async function changesPerSecond(engine: EngineInput['engine'], orders: number): Promise<number> {
  const rates = await repeat(async () => {
    const directory = scratchDir('live-view');
    try {
      const changes = engine === 'db-ivm' ? BASELINE_CHANGES : CHANGES;
      const input: EngineInput = { engine, orders, changes, directory: directory.path };
      const child = startChild(new URL('live-view-engines.ts', import.meta.url), input, [HEAP_LIMIT]);
      const { count, seconds } = await measurementOf(child);
      return count / seconds;
    } finally {
      await directory.remove();
    }
  });
  return median(rates);
}

/** Revenue by city, a join and a group-by, under random changes in transactions of 1,000. The heap is capped at 512 MB. */
export async function* benchmark(): AsyncIterable<Figure> {
  const baseline = { name: '@tanstack/db-ivm', value: await changesPerSecond('db-ivm', ORDERS) };
  for (const { engine, store, atLeast } of STORES) {
    const [small, large] = [await changesPerSecond(engine, ORDERS), await changesPerSecond(engine, ORDERS * 10)];
    yield {
      what: `join and group-by over 100k orders, ${store}`,
      value: small,
      unit: 'changes/s',
      baseline,
      goal: { atLeast },
    };
    yield {
      what: `a change among 1M orders, ${store}`,
      value: 1e6 / large,
      unit: 'µs',
      baseline: { name: 'among 100k', value: 1e6 / small },
      goal: { atMost: 2 },
    };
  }
}
