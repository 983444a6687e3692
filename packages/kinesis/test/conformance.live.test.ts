import { serverForSuite, startKinesis } from '@tailrace/dev';
import { kinesisSink } from '@tailrace/kinesis';
import { sinkChecks } from '@tailrace/testing';
import { describe, it } from 'vitest';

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
