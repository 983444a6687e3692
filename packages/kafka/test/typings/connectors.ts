import type { Source } from '@tailrace/core';
import { connectorSource } from '@tailrace/kafka';

const options = { brokers: 'localhost:9092', topics: 'readings' };

export const counted: Source<string> = connectorSource<string, { count: number }>(options, {
  name: 'counted',
  open: ({ stored, usualOffset }) => ({
    from: usualOffset(),
    // @ts-expect-error A reader emits the connector's records.
    read: (_, output) => output.emit(1),
    state: () => ({ count: stored?.state.count ?? 0 }),
  }),
  commit: ({ offset, state }) => ({ offset, metadata: state.count.toFixed() }),
});

// @ts-expect-error A state is stored as JSON.
connectorSource<string, { offset: bigint }>(options, { name: 'x', open: () => ({ from: 0n, read() {} }) });
