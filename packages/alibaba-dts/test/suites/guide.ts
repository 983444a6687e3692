import { readFile } from 'node:fs/promises';
import { alibabaDtsCheckpoint } from '@tailrace/alibaba-dts';
import { memoryStore } from '@tailrace/core';
import { query, waitFor } from '@tailrace/dev';
import { expect, it } from 'vitest';
import { ddl, HEARTBEAT, insert, SECOND, update, user } from '../support/messages.ts';
import { at, FILLER, idsOf, newGroup, newInstance, postgres, runnerOf, transaction } from '../support/service.ts';
import { fingerprint } from '../typings/fingerprint.ts';
import { listener } from '../typings/listener.ts';
import { consumeWithKafkajs } from '../typings/plain-client.ts';
import { report } from '../typings/report.ts';

const FEED = [...at(0, transaction(1)), FILLER, ...at(1, transaction(2, 3))];

it('prints the code that is run here, and no other', async () => {
  const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
  const printed = (await read('../../../../docs/alibaba-dts-guide.md')).matchAll(/^```ts\n(.*?)^```$/gms);
  const files = ['listener', 'report', 'plain-client', 'fingerprint'].map((name) => read(`../typings/${name}.ts`));
  expect(Array.from(printed, ([, code]) => code)).toEqual(await Promise.all(files));
});

it('has a listener that commits only what it has consumed', async (t) => {
  const [instance, seen] = [await newInstance(FEED), []];
  const failing = listener(instance.options, () => Promise.reject(new Error('out of order')));
  await expect(runnerOf(t, failing).pass()).rejects.toThrow('out of order');
  expect((await instance.checkpoint()).offset).toBe(-1);
  await runnerOf(
    t,
    listener(instance.options, async (change) => seen.push(change)),
  ).pass();
  expect([idsOf(seen), (await instance.checkpoint()).offset]).toEqual([[1, 2, 3], 8]);
});

it('has a table and SQL', async (t) => {
  const others = [
    ddl('create index by_city on users (city)'),
    update(user(1, 'Oslo'), user(1, 'Rome')),
    insert(user(9, 'Oslo'), { name: 'shop.staff' }),
  ];
  const [{ options }, url] = await Promise.all([newInstance([...FEED, ...others]), postgres.createDatabase()]);
  const running = await runnerOf(t, report(options, url)).start();
  await running.caughtUp();
  expect(await running.views.cities.get('Oslo')).toEqual({ city: 'Oslo', users: 2n });
  expect(await query(url, 'select city, users::int from cities order by city')).toEqual([
    { city: 'Oslo', users: 2 },
    { city: 'Rome', users: 1 },
  ]);
});

it('has a plain Kafka client', async (t) => {
  const [instance, seen] = [await newInstance([...FEED, ...at(7, HEARTBEAT)]), []];
  const consumer = await consumeWithKafkajs(instance.options, async (change) => seen.push(change));
  t.onTestFinished(() => consumer.disconnect());
  await waitFor('the commit', async () => (await instance.checkpoint()).offset === 9);
  expect([idsOf(seen), (await instance.checkpoint()).metadata]).toEqual([[1, 2, 3], `${SECOND + 7}`]);
});

it('verifies a new instance, and moves a pipeline to it in the middle of a second', async (t) => {
  const later = [...at(1, transaction(4)), ...at(2, transaction(5))];
  const [older, newer, faulty] = await Promise.all(
    [FEED, [FILLER, ...FEED, ...later], [...FEED, ...later.slice(3)]].map((feed) => newInstance(feed)),
  );
  const [seen, store] = [[], memoryStore()];
  const passOn = (options) =>
    runnerOf(
      t,
      listener(options, async (change) => seen.push(change)),
      { store },
    ).pass();
  const start = alibabaDtsCheckpoint((await passOn(older.options)).status().sources.dts.acknowledged);
  expect(start).toMatch(`${(await older.checkpoint()).metadata}|`);
  await older.send(later);

  const sumOf = ({ options }) => fingerprint({ ...options, group: newGroup() }, SECOND + 1, SECOND + 2);
  const [expected, same, different] = await Promise.all([older, newer, faulty].map(sumOf));
  expect([same, expected.slice(0, 9), different.slice(0, 9)]).toEqual([expected, '3 changes', '2 changes']);

  const moved = await passOn({ ...newer.options, start });
  expect(idsOf(seen)).toEqual([1, 2, 3, 4, 5]);
  expect(alibabaDtsCheckpoint(moved.status().sources.dts.acknowledged)).toMatch(`${SECOND + 2}|`);
});
