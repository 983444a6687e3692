import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `probe` gives a truthy value, and gives that value. `what` completes "Timed out waiting for". */
export async function waitFor<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeout = 45_000, interval = 20 }: { timeout?: number; interval?: number } = {},
): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeout;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Timed out after ${timeout} ms waiting for ${what}`);
    await sleep(interval);
  }
}
