import { type OperatorFunction, of, Subscription, toArray } from 'rxjs';
import { z } from 'zod';
import type { Batch } from '../contracts/batch.ts';
import { parseOptions } from '../model/options.ts';
import { NO_TABLES, type Operator, operator } from './operator.ts';

export interface PerRecordOptions {
  /** How many records may be in the operator at once. Outputs keep the input's order. Default 1. */
  readonly concurrency?: number;
}

const NAME = 'perRecord()';

const optionsSchema = z.strictObject({ concurrency: z.int().positive().or(z.literal(Infinity)).default(1) });

/**
 * Runs any RxJS operator on each record by itself: it is subscribed once per record, and completion means done. So
 * `retry`, `timeout` and `catchError` act on one record. A record that fails emits nothing.
 */
export function perRecord<T, U>(inner: OperatorFunction<T, U>, options: PerRecordOptions = {}): Operator<T, U> {
  const { concurrency } = parseOptions('perRecord', optionsSchema, options);

  return operator(NAME, async (batch: Batch<T>) => {
    const { epoch, records } = batch;
    const outputs: U[][] = new Array(records.length);
    const active = new Subscription();
    const cancel = (): void => active.unsubscribe();
    const collect = (record: T): Promise<U[]> =>
      new Promise((next, error) => active.add(of(record).pipe(inner, toArray()).subscribe({ next, error })));

    let taken = 0;
    const work = async (): Promise<void> => {
      while (taken < records.length && !active.closed) {
        const index = taken++;
        const record = records[index] as T;
        try {
          outputs[index] = await epoch.retry(NAME, () => collect(record));
        } catch (error) {
          epoch.reject(NAME, record, error);
        }
      }
    };

    epoch.signal.addEventListener('abort', cancel);
    try {
      await Promise.all(Array.from({ length: Math.min(concurrency, records.length) }, work));
    } finally {
      epoch.signal.removeEventListener('abort', cancel);
      cancel();
    }
    return { ...batch, tables: NO_TABLES, records: outputs.flat() };
  });
}
