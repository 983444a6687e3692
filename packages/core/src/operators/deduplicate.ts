import { z } from 'zod';
import type { Batch } from '../contracts/batch.ts';
import { parseOptions } from '../model/options.ts';
import { functionSchema, KeptValues, PAGE, stateIdSchema, stateKey, ttlSchema } from './kept-values.ts';
import { eachRecord, type Operator, operator } from './operator.ts';
import { synchronous } from './synchronous.ts';

export interface DeduplicateOptions<T> {
  /** Names the state in the store. Changing it starts from nothing. */
  readonly id: string;
  /** Default: the record's `id`. */
  readonly key?: (record: T) => unknown;
  /** Milliseconds after its first record at which a key is forgotten. Default: never. */
  readonly ttl?: number;
}

const optionsSchema = z.strictObject({ id: stateIdSchema, key: functionSchema.optional(), ttl: ttlSchema });

// A null id says as little as a missing one; as a key it would drop every such record but the first.
const idOf = (record: unknown): unknown => (record as { id?: unknown } | null)?.id ?? undefined;

/** Keeps the first record of each key, also across restarts. */
export function deduplicate<T>(options: DeduplicateOptions<T>): Operator<T, T> {
  parseOptions('deduplicate', optionsSchema, options);
  const { id, key: keyOf = idOf, ttl } = options;
  const name = `deduplicate("${id}")`;

  return operator(name, (batch: Batch<T>) => {
    const { epoch } = batch;
    if (epoch.opening) {
      epoch.declareState(id);
      return batch;
    }
    // A replay is for outputs that have seen nothing, so it is deduplicated against itself, under keys of its own.
    const scope = epoch.replay && !epoch.replay.fills(id) ? `\xff${epoch.replay.number}/` : '';
    const seen = new KeptValues<true>(epoch, id, ttl);
    seen.expire(batch.records.length + PAGE);
    const records = eachRecord<T, T>(name, batch, (record, output) => {
      const key = scope + stateKey(synchronous(keyOf(record)));
      if (seen.get(key)) return;
      seen.set(key, true);
      output.push(record);
    });
    return { ...batch, records };
  });
}
