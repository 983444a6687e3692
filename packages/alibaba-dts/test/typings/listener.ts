import { type AlibabaDtsSourceOptions, alibabaDtsSource } from '@tailrace/alibaba-dts';
import { type Change, callbackSink, pipeline } from '@tailrace/core';

export const listener = (dts: AlibabaDtsSourceOptions, consume: (change: Change) => Promise<void>) =>
  pipeline('listener', ({ read, write }) => {
    const sink = callbackSink<Change>(async (changes) => {
      for (const change of changes) await consume(change);
    });
    return { consumed: read('dts', alibabaDtsSource(dts)).pipe(write(sink)) };
  });
