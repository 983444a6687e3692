import { callbackSink } from '@tailrace/core';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { events, sinkSubject, tables } from './subjects.ts';

const callback = {
  record: (number) => number,
  badRecord: -1,
  setUp() {
    const stored = [];
    const sink = callbackSink((numbers) => {
      for (const number of numbers) {
        if (number < 0) throw new RangeError('negative');
        stored.push(number);
      }
    });
    return { sink, stored: () => stored };
  },
};

describe.each([
  ['memorySource', sourceChecks(events)],
  ['memoryTables', sourceChecks(tables)],
  ['memorySink', sinkChecks(sinkSubject(false))],
  ['a transactional memorySink', sinkChecks(sinkSubject(true))],
  ['callbackSink', sinkChecks(callback)],
])('%s', (_, checks) => {
  for (const { name, run } of checks) it(name, run);
});
