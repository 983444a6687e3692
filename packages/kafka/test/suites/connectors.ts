import { memoryStore } from '@tailrace/core';
import { waitFor } from '@tailrace/dev';
import { connectionOptions, connectorSource, TopicClient } from '@tailrace/kafka';
import { memorySink } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { brokers, peers, rig } from '../broker.ts';
import { openReader, range } from '../support.ts';

const send = (topic, texts, timestamp) =>
  peers.send(
    topic,
    texts.map((value) => ({ value: `${value}`, timestamp })),
  );

function reading(t, options, connector, pipelineOptions) {
  const [sink, source] = [memorySink(), connectorSource({ brokers, ...options }, connector)];
  const run = rig(t).define(({ read, write }) => ({ out: read('in', source).pipe(write(sink)) }), pipelineOptions);
  return { ...run, sink };
}

async function inGroup(topic) {
  const [{ partitions }] = await peers.admin((admin) => admin.fetchOffsets({ groupId: topic, topics: [topic] }));
  return [partitions[0].offset, partitions[0].metadata];
}

/** Rising numbers that may be sent again, and marks, which are the only places to resume from. */
function markedFeed() {
  const opened = [];
  return {
    opened,
    name: 'marked',
    open(partition) {
      opened.push(partition);
      let { mark, last } = partition.stored?.state ?? { mark: 0, last: Number(partition.committed?.metadata ?? 0) };
      if (partition.wasReplaced) mark = 0;
      return {
        from: BigInt(mark),
        read({ offset, value }, output) {
          if (`${value}` === 'mark') mark = Number(offset) + 1;
          else if (Number(value) > last) output.emit(Number(value));
          last = Math.max(last, Number(value) || 0);
        },
        state: () => ({ mark, last }),
      };
    },
    commit: ({ state }) => (state.mark ? { offset: BigInt(state.mark), metadata: `${state.last}` } : undefined),
    forget: () => ({ offset: 0n, metadata: '0' }),
  };
}

const MODES = [
  ['in a group', (topic) => ({ topics: topic, group: topic })],
  ['assigned', (topic) => ({ assign: [{ topic }], group: topic })],
];

it.for(MODES)('resumes from its own state, and chooses what the group keeps, %s', async ([, optionsFor], t) => {
  const [topic, feed] = [await peers.topic(), markedFeed()];
  const run = reading(t, optionsFor(topic), feed);
  await send(topic, [1]);
  await run.pass();
  expect((await inGroup(topic))[0]).toBe('-1');
  await send(topic, [2, 'mark', 3]);
  await run.pass();
  await send(topic, [3, 4]);
  await run.pass();
  expect(run.sink.records).toEqual([1, 2, 3, 4]);
  expect(await inGroup(topic)).toEqual(['3', '3']);
  expect(feed.opened.at(-1)).toMatchObject({
    stored: { offset: 4n, state: { mark: 3, last: 3 } },
    committed: { offset: 3n, metadata: '3' },
    ...{ topic, partition: 0, partitions: 1, earliest: 0n, end: 6n, wasReplaced: false, isShared: false },
  });

  await run.definition.reset();
  expect(await inGroup(topic)).toEqual(['0', '0']);
});

it.for(MODES)('is asked anew when its topic is replaced by a shorter one, %s', async ([, optionsFor], t) => {
  const [topic, feed] = [await peers.topic(), markedFeed()];
  const run = reading(t, optionsFor(topic), feed);
  await send(topic, [...range(9, 1), 'mark']);
  const running = await run.start();
  await running.caughtUp();
  await peers.replace(topic);
  await send(topic, [9, 10, 'mark']);
  await running.caughtUp();
  expect(run.sink.records).toEqual(range(10, 1));
  expect(feed.opened.at(-1).wasReplaced).toBe(true);
  await waitFor('the commit', async () => (await inGroup(topic))[0] === '3', { interval: 100 });
});

it('has a head that a replacement of the topic does not put out of reach', async (t) => {
  const topic = await peers.topic();
  const source = connectorSource({ brokers, assign: [{ topic }] }, markedFeed());
  await send(topic, range(9, 1));
  const old = await openReader(t, source);
  const [{ positions }, hasReached] = [await old.read(), await old.head()];
  await peers.replace(topic);
  await send(topic, [10]);
  const renewed = await openReader(t, source, { positions });
  const chunks = [await renewed.read(), await renewed.read()];
  expect(chunks.map((chunk) => hasReached(chunk.positions))).toEqual([false, true]);
});

it('looks a timestamp up as it is given', async (t) => {
  const topic = await peers.topic({ config: { 'retention.ms': -1 } });
  for (const seconds of [100, 200]) await send(topic, [seconds], seconds);
  const found = [];
  const open = async ({ offsetForTime, earliest }) => {
    for (const seconds of [-1, 150, 201]) found.push(await offsetForTime(seconds));
    return { from: earliest, read: ({ timestamp }, output) => output.emit(timestamp) };
  };
  const run = reading(t, { assign: [{ topic }] }, { name: 'timed', open });
  await run.pass();
  expect([found, run.sink.records]).toEqual([
    [0n, 1n, undefined],
    [100, 200],
  ]);
});

it('marks chunks that end inside a transaction, also after reopening, and cuts at the next boundary', async (t) => {
  const topic = await peers.topic();
  const open = ({ stored, usualOffset }) => ({
    from: usualOffset(),
    inTransaction: stored?.state ?? false,
    read({ value }, output) {
      this.inTransaction = `${value}` !== 'commit';
      if (this.inTransaction) output.emit(Number(value));
      else output.countTransaction();
    },
    state() {
      return this.inTransaction;
    },
  });
  const source = connectorSource({ brokers, assign: [{ topic }] }, { name: 'transactions', open });
  const brief = ({ records, transactions, partial }) => [records, transactions, partial];
  await send(topic, [1, 'commit', 2]);
  const first = await openReader(t, source);
  expect(brief(await first.read())).toEqual([[], 0, false]);
  const cut = await first.read();
  expect(brief(cut)).toEqual([[1, 2], 1, true]);

  await send(topic, [3, 'commit', 4, 'commit', 5]);
  const second = await openReader(t, source, { positions: cut.positions });
  expect([await second.read(), await second.read(), await second.read()].map(brief)).toEqual([
    [[], 0, true],
    [[3], 1, false],
    [[4, 5], 1, true],
  ]);
});

it("dead-letters what a reader rejects or throws at, and refuses another connector's position", async (t) => {
  const [topic, deadLetter, store] = [await peers.topic(), memorySink(), memoryStore()];
  await send(topic, ['half', 'bad']);
  const read = ({ value }, output) => {
    if (`${value}` === 'bad') throw new Error('no good');
    output.reject(new Error('half good'), Buffer.from('part'));
    output.emit('rest');
  };
  const open = ({ usualOffset }) => ({ from: usualOffset(), read });
  const run = reading(t, { assign: [{ topic }] }, { name: 'one', open }, { deadLetter, store });
  await run.pass();
  expect(run.sink.records).toEqual(['rest']);
  expect(deadLetter.records.map(({ position, bytes }) => [position, `${Buffer.from(bytes)}`])).toEqual([
    [expect.stringContaining('partition 0, offset 0'), 'part'],
    [expect.stringContaining('partition 0, offset 1'), 'bad'],
  ]);
  const other = reading(t, { assign: [{ topic }] }, { name: 'other', open }, { name: run.name, store });
  await expect(other.start().then(({ done }) => done)).rejects.toThrow('another kind of source');
});

it('lets a connector pull each partition at its own pace, and commit without joining', async (t) => {
  const topic = await peers.topic({ partitions: 2 });
  const open = (id) => TopicClient.open(connectionOptions.parse({ brokers }), topic, t.signal, id);
  const client = await open();
  t.onTestFinished(() => client.close());
  const idle = client.read(0, 0n).next();
  await peers.send(
    topic,
    range(3).map((n) => ({ partition: 1, value: `${n}` })),
  );
  const { value } = await client.read(1, 1n).next();
  expect([value.messages.map((message) => `${message.value}`), value.next]).toEqual([['1', '2'], 3n]);
  await client.commit(topic, [undefined, 2n]);
  expect([await client.committed(topic), await client.offsetsAt('stable')]).toEqual([
    [undefined, 2n],
    [0n, 3n],
  ]);

  client.close();
  await expect(idle).rejects.toMatchObject({ kind: 'transient' });
  await expect(open('another')).rejects.toMatchObject({ kind: 'position' });
});
