import { serverForSuite, startKinesis } from '@tailrace/dev';
import { kinesisSink, kinesisSource } from '@tailrace/kinesis';
import { sinkChecks, sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { producer } from './source/support.ts';

const kinesis = await serverForSuite(startKinesis);

describe.skipIf(!kinesis)('kinesisSink', () => {
  const checks = sinkChecks({
    record: (number) => ({ number }),
    badRecord: { number: 0, text: 'x'.repeat(11 * 2 ** 20) },
    async setUp() {
      const stream = await kinesis.createStream(undefined, 1);
      const read = async () => Object.values(await kinesis.readStream(stream)).flat();
      return {
        sink: kinesisSink({ stream, client: kinesis.client }),
        stored: async () => (await read()).map(({ data }) => JSON.parse(data).number),
      };
    },
  });
  for (const { name, run } of checks) it(name, run);
});

describe.skipIf(!kinesis)('kinesisSource', () => {
  const checks = sourceChecks({
    numberOf: ({ value }) => value,
    async setUp() {
      const stream = await kinesis.createStream(undefined, 1);
      return {
        source: kinesisSource({ stream, client: kinesis.client, envelope: true, pollInterval: 200 }),
        produce: (numbers) => producer(kinesis, stream).put(numbers),
      };
    },
  });
  // The check for leaks looks at the whole process, so it runs alone.
  for (const { name, run } of checks) it(name, { concurrent: !name.includes('no socket') }, run);
});
