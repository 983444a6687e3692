import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '@tailrace/dev';
import { kafkaSource } from '@tailrace/kafka';
import { expect, it } from 'vitest';
import { brokers, peers, rig } from '../broker.ts';
import { fresh, openReader, quiet, range } from '../support.ts';

async function membersOf(group) {
  const { groups } = await peers.admin((admin) => admin.describeGroups([group]));
  return groups[0].state === 'Stable' ? groups[0].members.map(({ memberId }) => memberId) : [];
}

/** Plays the runtime for one member of a group that keeps its own offsets. */
async function member(t, options) {
  const claims = [];
  const splits = { claim: async (names) => claims.push(names) && {} };
  const reader = await openReader(t, kafkaSource({ brokers, ...options }), { splits });
  const state = { reader, claims, records: [], positions: {} };
  (async () => {
    for (;;) {
      const chunk = await reader.read();
      state.records.push(...chunk.records);
      state.positions = { ...state.positions, ...chunk.positions };
    }
  })().catch(() => {});
  return state;
}

it('stays in its group while the sink blocks for several session timeouts, and delivers once', async (t) => {
  const [topic, group] = [await peers.topic(), fresh('group')];
  const padding = 'x'.repeat(1000);
  for (const first of range(20)) {
    await peers.send(
      topic,
      range(500, first * 500).map((n) => ({ value: JSON.stringify({ n, padding }) })),
    );
  }
  let release = () => {};
  const blocked = new Promise((resolve) => {
    release = resolve;
  });
  const source = { topics: topic, group, sessionTimeout: 6000 };
  const run = rig(t).reading(source, { onRecords: () => blocked, memory: 2 ** 20 });
  const running = await run.start();
  const before = await waitFor('the join', async () => (await membersOf(group))[0]);
  await sleep(20_000);
  expect(await membersOf(group)).toEqual([before]);
  expect(running.status().sources.in.records).toBeLessThan(5000);
  expect((await peers.committed(group, topic))[0]).toBeLessThanOrEqual(0);

  release();
  await running.caughtUp();
  await running.stop();
  expect(run.records.map(({ n }) => n)).toEqual(range(10_000));
  expect(await peers.committed(group, topic)).toEqual([10_000]);
});

it('drops an acknowledgement from an earlier assignment, also once the partition has come back', async (t) => {
  const [topic, group] = [await peers.topic(), fresh('group')];
  await peers.send(topic, range(10));
  // The only partition goes to the member whose id sorts first.
  const early = await member(t, { topics: topic, group, clientId: 'z' });
  await waitFor('the first ten', () => early.records.length === 10);
  const unfinished = early.positions;

  const late = await member(t, { topics: topic, group, clientId: 'a' });
  await waitFor('the move', () => early.claims.at(-1).length === 0 && late.records.length === 10);
  await early.reader.acknowledge(unfinished);
  expect(await peers.committed(group, topic)).toEqual([-1]);
  await peers.send(topic, range(40, 10));
  await waitFor('all fifty', () => late.records.length === 50);
  await late.reader.acknowledge(late.positions);
  await early.reader.acknowledge(unfinished);
  expect(await peers.committed(group, topic)).toEqual([50]);

  await late.reader.close();
  await peers.send(topic, [50]);
  await waitFor('the way back', () => early.records.length > 10);
  await early.reader.acknowledge(unfinished);
  expect(await peers.committed(group, topic)).toEqual([50]);
  expect(early.records).toEqual([...range(10), 50]);
});

it('warns once, and reads on, when it is assigned partitions and its group has members', async (t) => {
  const [topic, warnings] = [await peers.topic(), []];
  const other = await member(t, { topics: topic, group: topic });
  await waitFor('the join', () => other.claims.length > 0);
  const run = rig(t).reading(
    { assign: [{ topic }], group: topic },
    { logger: { ...quiet, warn: (text) => warnings.push(text) } },
  );
  const running = await run.start();
  for (const n of range(2)) {
    await peers.send(topic, [n]);
    await running.caughtUp();
  }
  await running.stop();
  expect([run.records, warnings]).toEqual([[0, 1], [expect.stringContaining('has members')]]);
});

it('reads again from what it claims when the runtime has dropped its records', async (t) => {
  const topic = await peers.topic();
  await peers.send(topic, [1, 2]);
  const only = await member(t, { topics: topic, group: topic });
  await waitFor('the records', () => only.records.length === 2);
  only.reader.reclaim();
  await waitFor('the repeat', () => only.records.length === 4);
  expect([only.claims.length, only.records]).toEqual([2, [1, 2, 1, 2]]);
});

it("shares a topic, hands over without repeats, and catches up only with the other member's part too", async (t) => {
  const [topic, group] = [await peers.topic({ partitions: 4 }), fresh('group')];
  const send = (first) =>
    peers.send(
      topic,
      range(40, first).map((n) => ({ partition: n % 4, value: `${n}` })),
    );
  let gate = Promise.resolve();
  const one = rig(t).reading({ topics: topic, group });
  const two = rig(t).reading({ topics: topic, group }, { onRecords: () => gate });
  await send(0);
  const first = await one.start();
  await first.caughtUp();
  const second = await two.start();
  await waitFor('both members', async () => (await membersOf(group)).length === 2, { interval: 200 });

  gate = waitFor("the first one's half", () => one.records.length === 60).then(() => sleep(1000));
  await send(40);
  await first.caughtUp();
  expect([one.records.length, two.records.length]).toEqual([60, 20]);

  await second.stop();
  await send(80);
  await first.caughtUp();
  expect([...one.records, ...two.records].sort((a, b) => a - b)).toEqual(range(120));
});
