import { TailraceError } from '../model/error.ts';

/** Refuses the result of an async function, which would pass for true, or reach a sink as `{}`. */
export function synchronous<R>(result: R): R {
  if (!(result instanceof Promise)) return result;
  result.catch(() => {});
  throw new TailraceError('config', 'its function returned a promise', {
    remedy: 'Do asynchronous work in perRecord(mergeMap(...)) or mapBatch().',
  });
}
