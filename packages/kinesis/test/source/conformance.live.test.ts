import { serverForSuite, startKinesis } from '@tailrace/dev';
import { kinesisSource } from '@tailrace/kinesis';
import { sourceChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';
import { producer } from './support.ts';

const kinesis = await serverForSuite(startKinesis);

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
  for (const { name, run } of checks) it(name, run);
});
