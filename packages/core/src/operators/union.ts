import type { Stream } from '../contracts/batch.ts';
import { operator, type Zipped, zipEpochs } from './operator.ts';

const NAME = 'union()';

/** Merges streams. Each keeps its own order; between them there is none. */
export function union<const Records extends readonly unknown[]>(
  ...streams: { [Index in keyof Records]: Stream<Records[Index]> }
): Stream<Records[number]> {
  return zipEpochs<Records[number]>(NAME, streams).pipe(
    operator(NAME, ({ batches, ...shared }: Zipped<Records[number]>) => ({
      ...shared,
      records: batches.flatMap((batch) => batch.records),
    })),
  );
}
