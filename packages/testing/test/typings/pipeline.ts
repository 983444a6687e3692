import { callbackSink, mapRecords, pipeline } from '@tailrace/core';
import { memorySink, memorySource, memoryTables, testPipeline } from '@tailrace/testing';
import { expectTypeOf } from 'vitest';

const crm = memoryTables({
  users: { columns: { id: 'int64', name: 'text', total: { kind: 'decimal', scale: 2 } }, key: ['id'] },
});
expectTypeOf(crm.rows('users')).toEqualTypeOf<{ id: bigint | null; name: string | null; total: string | null }[]>();
crm.insert('users', { id: 1n });
// @ts-expect-error: an int64 is a bigint
crm.insert('users', { id: 1 });
// @ts-expect-error: there is no such table
crm.truncate('orders');

const names = pipeline('names', ({ read, write }) => ({
  out: read('crm', crm).pipe(
    mapRecords((change) => change.after?.name),
    write(callbackSink(() => {})),
  ),
  copy: read('events', memorySource([1])).pipe(write(memorySink<number>({ transactional: true }))),
}));
const test = await testPipeline(names, {
  sources: { crm, events: memorySource([2]) },
  sinks: { out: memorySink<string>() },
});
expectTypeOf(test.output<number>('copy').records).toEqualTypeOf<number[]>();
