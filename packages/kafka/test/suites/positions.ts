import { memoryStore } from '@tailrace/core';
import { expect, it } from 'vitest';
import { peers, rig } from '../broker.ts';
import { failureOf, fresh, range } from '../support.ts';

it("resumes at the group's offsets in another pipeline, and from the start after a reset", async (t) => {
  const [topic, other, group] = [await peers.topic(), await peers.topic(), fresh('group')];
  await peers.send(topic, [1, 2]);
  await peers.send(other, [9]);
  await rig(t)
    .reading({ topics: [topic, other], group })
    .pass();
  await peers.send(topic, [3]);
  const second = rig(t).reading({ topics: topic, group });
  await second.pass();
  expect(second.records).toEqual([3]);

  await second.definition.reset();
  await second.pass();
  expect(second.records).toEqual([3, 1, 2, 3]);
  expect(await peers.committed(group, other)).toEqual([1]);
});

it('keeps the moment that "latest" meant when it stops before any record', async (t) => {
  const topic = await peers.topic({ partitions: 2 });
  await peers.send(topic, [{ partition: 0, value: '0' }]);
  const run = rig(t).reading({ topics: topic, start: 'latest' });
  await (await run.start()).stop({ timeout: 0 });
  await peers.send(
    topic,
    range(2).map((partition) => ({ partition, value: `${partition + 1}` })),
  );
  await run.pass();
  expect(run.records.toSorted()).toEqual([1, 2]);
});

it('reads given partitions from an offset or a time, then resumes from its own positions', async (t) => {
  const topic = await peers.topic({ partitions: 4 });
  const time = Date.now() - 60_000;
  const message = (partition, n) => ({ partition, value: `${partition * 10 + n}`, timestamp: time + n * 1000 });
  await peers.send(
    topic,
    range(4).flatMap((partition) => range(4).map((n) => message(partition, n))),
  );
  const assign = [
    { topic, partition: 0, start: { offset: 3n } },
    { topic, partition: 1, start: { time: new Date(time + 1500).toISOString().replace('T', ' ').toLowerCase() } },
    { topic, partition: 2, start: { time: new Date(time + 50_000) } },
  ];
  const run = rig(t).reading({ assign, group: topic });
  await run.pass();
  await peers.send(topic, [message(2, 4)]);
  await run.pass();
  expect(run.records.toSorted((a, b) => a - b)).toEqual([3, 12, 13, 24]);
  expect(await peers.committed(topic, topic)).toEqual([4, 4, 5, -1]);
});

it('starts a new group at a time', async (t) => {
  const topic = await peers.topic();
  const time = Date.now() - 60_000;
  await peers.send(
    topic,
    range(3).map((n) => ({ value: `${n}`, timestamp: time + n })),
  );
  const run = rig(t).reading({ topics: topic, start: { time: time + 1 } });
  await run.pass();
  expect(run.records).toEqual([1, 2]);
});

it.for([
  ['a group', (topic) => ({ topics: topic })],
  ['assigned partitions', (topic) => ({ assign: [{ topic }] })],
])('stops when retention has removed the next record of %s', async ([, sourceFor], t) => {
  const topic = await peers.topic();
  await peers.send(topic, [0, 1]);
  const run = rig(t).reading(sourceFor(topic));
  await run.pass();
  await peers.send(topic, [2, 3, 4]);
  await peers.admin(async (admin) => {
    // It loads the metadata that the next call needs.
    await admin.fetchTopicOffsets(topic);
    await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '4' }] });
  });
  const error = await failureOf(run.pass());
  expect(error.kind).toBe('position');
  expect(error.message).toContain(`offsets 2 to 3 of topic "${topic}", partition 0`);
  expect(run.records).toEqual([0, 1]);
});

it('stops at an offset beyond the end', async (t) => {
  const topic = await peers.topic();
  const running = await rig(t)
    .reading({ assign: [{ topic, partition: 0, start: { offset: 2n ** 60n } }] })
    .start();
  expect(await failureOf(running.done)).toMatchObject({
    kind: 'position',
    message: expect.stringContaining('ends at offset 0, before offset 1152921504606846976'),
  });
});

it('stops when its topic was created again, even if that has grown past the old position', async (t) => {
  const topic = await peers.topic();
  await peers.send(topic, [0, 1]);
  const run = rig(t).reading({ assign: [{ topic }] }, { store: memoryStore() });
  await run.pass();
  await peers.replace(topic);
  await peers.send(topic, range(5, 10));
  const error = await failureOf(run.start().then(({ done }) => done));
  expect(error).toMatchObject({ kind: 'position', message: expect.stringContaining('deleted and created again') });
  expect(run.records).toEqual([0, 1]);
});

it('stops when its topic is replaced while it runs', async (t) => {
  const topic = await peers.topic();
  await peers.send(topic, [0]);
  const run = rig(t).reading({ topics: topic });
  const running = await run.start();
  await running.caughtUp();
  await peers.replace(topic);
  await peers.send(topic, range(5, 10));
  expect((await failureOf(running.done)).kind).toBe('position');
  expect(run.records).toEqual([0]);
});
