import { createHash } from 'node:crypto';
import { type AlibabaDtsSourceOptions, alibabaDtsSource } from '@tailrace/alibaba-dts';
import { type Change, callbackSink, memoryStore, pipeline, toJsonText } from '@tailrace/core';

/** Sums up what an instance holds from one time in seconds until another, which must have passed. */
export async function fingerprint(dts: AlibabaDtsSourceOptions, start: number, end: number) {
  const hash = createHash('sha256');
  let count = 0;
  const sink = callbackSink<Change>(async (changes) => {
    for (const { op, table, before, after, committedAt } of changes) {
      if (Date.parse(committedAt ?? '') >= end * 1000) continue;
      hash.update(toJsonText([op, table, before, after]));
      count++;
    }
  });
  const source = alibabaDtsSource({ ...dts, mode: 'assign', start });
  const check = pipeline('check', ({ read, write }) => ({ sum: read('dts', source).pipe(write(sink)) }));
  const running = await check.with({ store: memoryStore() }).start();
  await running.caughtUp().finally(() => running.stop());
  return `${count} changes, ${hash.digest('hex')}`;
}
