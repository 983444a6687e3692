import type { PlainSink } from './contracts/sink.ts';
import { toTailraceError } from './model/error.ts';
import { checkFunction } from './model/options.ts';

/**
 * Hands records to a function, at least once and in order. They count as durable when its promise resolves. A network
 * error or a `TailraceError` of kind `transient` is retried; any other error is taken to be a record's fault.
 */
export function callbackSink<T>(
  callback: (records: readonly T[], context: { readonly signal: AbortSignal }) => unknown,
): PlainSink<T> {
  checkFunction('callbackSink()', callback, 'async (records) => { ... }');
  return {
    name: 'callback',
    open: async ({ id, signal }) => ({
      async write(records) {
        try {
          // A copy, so that a repeat is whole even if the function used its array up.
          await callback([...records], { signal });
        } catch (error) {
          throw toTailraceError(error, `output "${id}"`, 'record');
        }
      },
      close: async () => {},
    }),
  };
}
