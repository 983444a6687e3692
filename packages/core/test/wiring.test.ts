import { batch, callbackSink, mapRecords, pipeline, union } from '@tailrace/core';
import { catchError, concatMap, EMPTY, filter, map, mergeMap, take, tap } from 'rxjs';
import { describe, expect, it } from 'vitest';
import { define, logSource, plainSink, start, through } from './support/doubles.ts';

const isEmpty = ({ records }) => records.length === 0;

describe('a stock operator on whole batches', () => {
  it('works if it passes each on once', async () => {
    expect(await through([1], [tap(), concatMap(async (batch) => batch)])).toEqual([1]);
  });

  const failing = mapRecords(() => Promise.resolve());
  it.each([
    ['drops one', [filter(isEmpty)], /did not arrive/],
    ['repeats one', [mergeMap((batch) => (isEmpty(batch) ? [batch] : [batch, batch]))], /second batch/],
    ['completes', [take(2)], /completed/],
    ['swallows an error', [failing, catchError(() => EMPTY)], /completed/],
    ['emits records', [map(({ records }) => records)], /not a batch/],
  ])('fails the run and commits nothing if it %s', async (_, operators, cause) => {
    const [source, sink] = [logSource(), plainSink()];
    source.push(1);
    const build = ({ read, write }) => ({ out: read('in', source).pipe(...operators, write(sink)) });
    const failure = await define(build, { lostBatchTimeout: 20 })
      .run()
      .catch((error) => error);
    expect(failure.kind).toBe('pipeline');
    expect(failure.message).toMatch(cause);
    expect(failure.message).toMatch(/^output "out": .*perRecord/);
    expect([sink.records, source.acknowledged]).toEqual([[], 0]);
  });

  it('fails the run if it puts streams out of step', async () => {
    const source = logSource();
    const build = ({ read, write }) => {
      const input = read('in', source);
      return { out: union(input, input.pipe(mergeMap((batch) => [batch, batch]))).pipe(write(plainSink())) };
    };
    await expect(define(build).run()).rejects.toThrow(/union\(\): its streams are at different epochs/);
  });
});

describe('a pipeline is refused', () => {
  const sink = plainSink();
  it.each([
    [/was not returned/, (input, { write }) => input.pipe(write(sink)) && { out: input.pipe(write(sink)) }],
    [/"out" is not a view or a write/, (input) => ({ out: input })],
    [
      /"out" is not a view or a write/,
      (input, { write }) => ({
        out: input.pipe(
          write(sink),
          tap(() => {}),
        ),
      }),
    ],
    [/did not return its outputs by id/, (input, { write }) => input.pipe(write(sink))],
    [
      /batch\(\).*directly before write/,
      (input, { write }) => ({ out: input.pipe(batch({}), mapRecords(String), write(sink)) }),
    ],
    [/two sources have the id "in"/, (_, { read }) => read('in', logSource())],
    [
      /source "spare": it reaches no output/,
      (input, { read, write }) => read('spare', logSource()) && { out: input.pipe(write(sink)) },
    ],
    [/"a\/b" is not a valid output id/, (input, { write }) => ({ 'a/b': input.pipe(write(sink)) })],
    [/write\(\): it was not given a sink/, (input, { write }) => ({ out: input.pipe(write(callbackSink)) })],
    [/write\(\): bad options \(start:/, (input, { write }) => ({ out: input.pipe(write(sink, { start: 'later' })) })],
  ])('with %s', async (message, wire) => {
    const source = logSource();
    await expect(start((connectors) => wire(connectors.read('in', source), connectors))).rejects.toThrow(message);
    expect(source.opens).toEqual([]);
  });

  it('for a name that is not safe as a path', () => {
    expect(() => pipeline('../shop', () => ({}))).toThrow(/not a valid pipeline name/);
  });

  it('for bad options, all named at once', () => {
    expect(() => pipeline('shop', () => ({}), { memory: '64MB', store: '.', deadletter: sink })).toThrow(
      /pipeline\(\): bad options \(store: .*memory: .*deadletter/,
    );
    expect(() => batch({ records: 0 })).toThrow(/batch\(\): bad options \(records:/);
  });
});
