import { memorySink } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { begin, COMMIT, ddl, HEARTBEAT, insert, integer, message, OP } from '../support/messages.ts';
import { at, idsOf, newGroup, newInstance, range, reading, row, transaction } from '../support/service.ts';

it.for(['assign', 'subscribe'])(
  'delivers nothing of an open transaction, and all after a restart, in %s mode',
  async (mode, t) => {
    const instance = await newInstance([...at(0, transaction(1), begin('g:2'), row(2)), ...at(1, HEARTBEAT, row(3))]);
    const run = reading(t, { ...instance.options, mode });
    const running = await run.start();
    await running.caughtUp().finally(() => running.stop());
    expect(run.ids()).toEqual([1]);
    await instance.send(row(4), COMMIT);
    expect(await run.passed()).toEqual([1, 2, 3, 4]);
    expect(idsOf(run.sink.batches.at(-1))).toEqual([2, 3, 4]);
    expect(run.sink.records.map(({ id }) => id.slice(-3))).toEqual(['0:1', '0:2', '1:1', '1:2']);
  },
);

it('passes on a transaction larger than memory in parts, or refuses to hold it', async (t) => {
  const { options } = await newInstance(at(0, transaction(...range(3000))));
  const limits = { maxTransactionBytes: 100_000, fetchBytes: 50_000 };
  const parts = reading(t, { ...options, ...limits }, { memory: 100_000, sink: memorySink({ transactional: true }) });
  const running = await parts.pass();
  expect(running.status().epoch).toBeGreaterThan(2);
  expect(parts.sink.batches.filter((batch) => batch.length > 0).map(idsOf)).toEqual([range(3000)]);

  const held = reading(t, { ...options, ...limits, group: newGroup(), mode: 'subscribe' });
  expect((await held.failure()).message).toMatch(/larger than maxTransactionBytes.*mode: 'assign'/);
  expect(held.ids()).toEqual([]);
});

const DAMAGED = message(COMMIT).subarray(0, 20);
const TROUBLED = at(0, begin('g:1'), row(1), { value: DAMAGED }, begin('g:2'), insert([integer(2)]), row(3), COMMIT);

it('stops at a damaged message, and names its position', async (t) => {
  const { options } = await newInstance(TROUBLED);
  const error = await reading(t, options).failure();
  expect(error.kind).toBe('record');
  expect(error.message).toContain(`topic "${options.topic}", partition 0, offset 2`);
});

it.for(['assign', 'subscribe'])('dead-letters damaged messages and delivers the rest, in %s mode', async (mode, t) => {
  const deadLetter = memorySink();
  const run = reading(t, { ...(await newInstance(TROUBLED)).options, mode }, { deadLetter });
  expect(await run.passed()).toEqual([1, 3]);
  expect(run.sink.records.map(({ id, transaction }) => `${id.slice(-3)} ${transaction}`)).toEqual([
    '0:1 g:1',
    '0:3 g:2',
  ]);
  expect(deadLetter.records).toMatchObject([
    { position: expect.stringContaining('offset 2'), bytes: new Uint8Array(DAMAGED) },
    { position: expect.stringContaining('offset 4'), error: expect.stringContaining('1 values for 2 columns') },
  ]);
});

it('stops at changes that end in ROLLBACK, even with dead letters', async (t) => {
  const rollback = { op: OP.ROLLBACK };
  const instance = await newInstance(at(0, begin('g:0'), rollback, transaction(1)));
  const run = reading(t, instance.options, { deadLetter: memorySink() });
  await run.pass();
  await instance.send(begin('g:2'), row(2), rollback);
  expect((await run.failure()).message).toContain('offset 7 has changes and ends in ROLLBACK');
  expect(run.ids()).toEqual([1]);
});

it('passes on DDL that takes rows away unseen only when told to, and then warns', async (t) => {
  const { options } = await newInstance(at(0, ddl('alter table users drop partition p0'), row(1)));
  const run = reading(t, { ...options, onRewrite: 'ignore' });
  await run.pass();
  expect(run.sink.records.map(({ op }) => op)).toEqual(['ddl', 'insert']);
  expect(run.logs).toEqual([expect.stringContaining('a statement on "shop.users"')]);
});
