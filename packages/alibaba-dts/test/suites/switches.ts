import { waitFor } from '@tailrace/dev';
import { memorySink } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { begin, COMMIT, HEARTBEAT, SECOND } from '../support/messages.ts';
import {
  at,
  FILLER,
  faultyPath,
  idsOf,
  largeRow,
  newGroup,
  newInstance,
  range,
  reading,
  row,
  transaction,
} from '../support/service.ts';

const OLDER = at(0, transaction(1), transaction(2));
const DELIVERED = at(1, transaction(3, 4));
const NEWER = [...at(1, transaction(5)), ...at(2, transaction(6))];

it.for(['assign', 'subscribe'])('goes on in the same second while it runs, in %s mode', async (mode, t) => {
  const [instance, { proxy, reach }] = await Promise.all([newInstance([...OLDER, ...DELIVERED]), faultyPath(t)]);
  const run = reading(t, { ...instance.options, mode, reach, sessionTimeout: 3000 });
  await (await run.start()).caughtUp();
  proxy.refuse();
  // Here the feed begins later, with other heartbeats and fillers.
  await instance.switchCluster(at(0, HEARTBEAT), FILLER, at(1, HEARTBEAT), DELIVERED, FILLER, NEWER);
  proxy.resume();
  await waitFor('the newer changes', () => run.ids().includes(6));
  expect(run.ids()).toEqual(range(6));

  const replay = reading(t, { ...instance.options, group: newGroup() });
  await replay.pass();
  expect(replay.sink.records).toEqual(run.sink.records.slice(2));
});

it('waits for a new cluster that is behind', async (t) => {
  const instance = await newInstance([...OLDER, ...DELIVERED]);
  const run = reading(t, instance.options);
  await run.pass();
  await instance.switchCluster(OLDER);
  await run.pass();
  await instance.send(DELIVERED.slice(0, 2));
  await run.pass();
  await instance.send(DELIVERED.slice(2), NEWER);
  expect(await run.passed()).toEqual(range(6));
});

it.for([
  ['small', row, 2],
  ['large', largeRow, 4],
])('finishes a %s transaction that the switch cut in two', async ([, first, read], t) => {
  const feed = [...OLDER, ...at(1, begin('g:3'), first(3)), ...at(2, row(4), row(5), COMMIT)];
  const [instance, { proxy, reach }] = await Promise.all([newInstance(feed.slice(0, -2)), faultyPath(t)]);
  const run = reading(t, { ...instance.options, reach }, { sink: memorySink({ transactional: true }) });
  const running = await run.start();
  await waitFor('half of it to be read', () => running.status().sources.dts.records === read);
  proxy.refuse();
  await instance.switchCluster(FILLER, feed);
  proxy.resume();
  await waitFor('the rest', () => run.ids().includes(5));
  expect(idsOf(run.sink.batches.at(-1)).slice(-3)).toEqual([3, 4, 5]);
  expect(run.sink.records.map((change) => change.transaction)).toEqual(['g:1', 'g:2', 'g:3', 'g:3', 'g:3']);
});

it('starts from the checkpoint that the service rebuilt, whatever its offset', async (t) => {
  const instance = await newInstance([...OLDER, ...DELIVERED]);
  const options = { ...instance.options, mode: 'subscribe' };
  await reading(t, options).pass();
  const { metadata } = await instance.checkpoint();
  await instance.switchCluster(at(0, HEARTBEAT), DELIVERED, NEWER);
  await instance.commit(1, metadata);
  expect(await reading(t, options).passed()).toEqual([5, 6]);
});

const sameStatement = (ids) =>
  at(
    1,
    ids.map((id) => ({ ...row(id), position: '9@9' })),
  );

it.for([
  ['lacks a record of that second', DELIVERED, [...OLDER, ...at(1, transaction(4)), ...NEWER], 'are not those'],
  ['has fewer in that second', DELIVERED, [...OLDER, ...at(1, transaction(3)), ...at(2, row(6))], 'are not those'],
  [
    'is off by one row',
    [...at(1, row(2)), ...sameStatement([3])],
    [...OLDER, ...sameStatement([3, 4])],
    'are not those',
  ],
  ['begins after the checkpoint', DELIVERED, at(2, transaction(6)), `checkpoint ${SECOND + 1}`],
])('stops if the new cluster %s', async ([, delivered, feed, cause], t) => {
  const instance = await newInstance([...OLDER, ...delivered]);
  const run = reading(t, instance.options);
  const before = await run.passed();
  await instance.switchCluster(feed);
  expect(await run.failure()).toMatchObject({ kind: 'position', problem: expect.stringContaining(cause) });
  expect(run.ids()).toEqual(before);
});
