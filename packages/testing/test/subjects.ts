import { memorySink, memorySource, memoryTables } from '@tailrace/testing';

export const events = {
  transactions: true,
  numberOf: ({ id }) => id,
  setUp() {
    const source = memorySource([], { chunkSize: 2 });
    return { source, produce: (numbers) => source.transaction(numbers.map((id) => ({ id }))) };
  },
};

export const tables = {
  transactions: true,
  replays: true,
  numberOf: ({ after }) => after.id,
  setUp() {
    const source = memoryTables({ t: { columns: { id: 'int32' }, key: ['id'] } }, { chunkSize: 2 });
    return { source, produce: (numbers) => source.insert('t', ...numbers.map((id) => ({ id }))) };
  },
};

export const sinkSubject = (transactional) => ({
  transactional,
  record: (number) => number,
  badRecord: -1,
  setUp() {
    const sink = memorySink({ transactional, refuses: (number) => number < 0 });
    return { sink, stored: () => sink.records };
  },
});
