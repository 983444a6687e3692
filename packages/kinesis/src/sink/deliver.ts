import { setTimeout as sleep } from 'node:timers/promises';
import type { Entry } from './plan.ts';

/** Sends one request, and returns the entries that were turned away for now. */
export type Put = (entries: readonly Entry[]) => Promise<readonly Entry[]>;

const MAX_REQUESTS_IN_FLIGHT = 8;
const MAX_REQUEST_ENTRIES = 500;
/** Kinesis takes 10 MiB, but emulators keep its former limit. A larger record travels alone. */
const MAX_REQUEST_BYTES = 5 * 1024 * 1024;
const FIRST_BACKOFF_MS = 50;
/** A shard's allowance renews every second, so a longer wait would only leave it unused. */
const MAX_BACKOFF_MS = 1000;

/**
 * Stores entries and all their followers. After a failure it sends nothing more, and throws only once no request is
 * under way: one that was left behind could overtake the repeat of this write.
 */
export async function deliver(first: readonly Entry[], put: Put, signal: AbortSignal): Promise<void> {
  const ready = [...first];
  const requests = new Set<Promise<void>>();
  const failures: unknown[] = [];
  let taken = 0;

  function takeRequest(): Entry[] {
    const start = taken;
    let bytes = 0;
    for (let entry = ready[taken]; entry && taken - start < MAX_REQUEST_ENTRIES; entry = ready[++taken]) {
      bytes += entry.bytes;
      if (bytes > MAX_REQUEST_BYTES && taken > start) break;
    }
    return ready.slice(start, taken);
  }

  function release({ followers }: Entry): void {
    for (const follower of followers) if (--follower.waitsFor === 0) ready.push(follower);
  }

  // A request keeps its slot while it backs off, so throttling slows the whole write down.
  async function store(entries: readonly Entry[]): Promise<void> {
    for (let backoff = FIRST_BACKOFF_MS; failures.length === 0; backoff = Math.min(backoff * 2, MAX_BACKOFF_MS)) {
      signal.throwIfAborted();
      const refused = new Set(await put(entries));
      for (const entry of entries) if (!refused.has(entry)) release(entry);
      if (refused.size === 0) return;
      fillSlots();
      entries = [...refused];
      await sleep((backoff * (1 + Math.random())) / 2, undefined, { signal });
    }
  }

  function fillSlots(): void {
    while (failures.length === 0 && requests.size < MAX_REQUESTS_IN_FLIGHT && taken < ready.length) {
      const request = store(takeRequest())
        .catch((error: unknown) => void failures.push(error))
        .then(() => {
          requests.delete(request);
          fillSlots();
        });
      requests.add(request);
    }
  }

  fillSlots();
  // Iterating a set also visits what is added meanwhile.
  for (const request of requests) await request;
  if (failures.length > 0) throw failures[0];
}
