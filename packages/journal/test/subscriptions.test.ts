import { waitFor } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { connect, failure, newDirectory, open, receiveThrough, recordsOf } from './support/fixtures.ts';
import { idsOf, insert, range } from './support/records.ts';

async function setUp(...subscriptions) {
  const directory = newDirectory();
  const journal = await open(directory);
  for (const name of subscriptions) await journal.register(name);
  return { directory, journal, writer: await connect(directory) };
}

async function consume(journal, name, through) {
  const subscriber = await journal.subscribe(name);
  const messages = await receiveThrough(subscriber, through);
  await subscriber.commit(through);
  await subscriber.close();
  return recordsOf(messages);
}

describe('retention', () => {
  it('keeps records until every subscription has committed them, and lists the lag', async () => {
    const { journal, writer } = await setUp('fast', 'slow');
    await writer.append('a', 'b');
    await writer.append('c');

    expect(await consume(journal, 'fast', 3)).toEqual(['a', 'b', 'c']);
    const { bytes } = journal.status();
    expect(journal.status()).toMatchObject({ firstSequence: 1, lastSequence: 3, heldBy: ['slow'] });
    expect(journal.subscriptions()).toMatchObject([
      { name: 'fast', committed: 3, committedAt: expect.any(String), lag: { records: 0, bytes: 0, milliseconds: 0 } },
      { name: 'slow', committed: 0, committedAt: null, lag: { records: 3, bytes } },
    ]);

    await consume(journal, 'slow', 2);
    expect(journal.status().firstSequence).toBe(3);
    expect(await consume(journal, 'slow', 3)).toEqual(['c']);
    expect(journal.status()).toMatchObject({ firstSequence: 4, bytes: 0, heldBy: [] });
  });

  it('keeps everything for the first subscription while there is none', async () => {
    const { journal, writer } = await setUp();
    await writer.append('a', 'b');
    expect(await consume(journal, 'late', 2)).toEqual(['a', 'b']);
  });

  it('frees what only a cancelled subscription needed, and keeps later records even with none left', async () => {
    const { journal, writer } = await setUp('one', 'two');
    await writer.append('a');
    await writer.append('b');
    await consume(journal, 'one', 1);
    await journal.cancel('two');
    expect(journal.status().firstSequence).toBe(2);

    await (await journal.subscribe('one')).cancel();
    await writer.append('c');
    expect(journal.subscriptions()).toEqual([]);
    expect(journal.status()).toMatchObject({ firstSequence: 3, lastSequence: 3 });
  });

  it('makes a new subscription choose its start once records have been freed', async () => {
    const { journal, writer } = await setUp('first');
    await writer.append('a');
    await consume(journal, 'first', 1);
    await writer.append('b');

    await expect(journal.subscribe('frist')).rejects.toMatchObject(failure('position', /"frist" is new.*1 to 1/));
    expect(await journal.register('old', { start: 'earliest' })).toMatchObject({ committed: 1 });
    expect(await journal.register('new', { start: 'now' })).toMatchObject({ committed: 2 });
    expect(await journal.register('old', { start: 'now' })).toMatchObject({ committed: 1 });
    await expect(journal.cancel('frist')).rejects.toMatchObject(failure('config', /has "first", "new", "old"/));
  });

  it('fails the reader of a subscription that is cancelled', async () => {
    const { journal } = await setUp();
    const subscriber = await journal.subscribe('audit');
    const failed = expect(subscriber.receive()).rejects.toMatchObject(failure('position', /"audit".*was cancelled/));
    await journal.cancel('audit');
    await failed;
  });
});

describe('one reader for each name', () => {
  it('refuses a second reader, or lets it wait and go on where the first stopped', async () => {
    const { journal, writer } = await setUp();
    await writer.append('a', 'b');
    const first = await journal.subscribe('audit');
    await expect(journal.subscribe('audit')).rejects.toMatchObject(
      failure('busy', new RegExp(`"audit".*already has a reader: process ${process.pid}`)),
    );

    const waiting = journal.subscribe('audit', { ifBusy: 'wait' });
    await receiveThrough(first, 2);
    await first.commit(1);
    await first.close();
    expect(recordsOf(await receiveThrough(await waiting, 2))).toEqual(['b']);
  });

  it('gives up waiting at the signal', async () => {
    const { journal } = await setUp();
    await journal.subscribe('audit');
    const waiting = journal.subscribe('audit', { ifBusy: 'wait', signal: AbortSignal.timeout(20) });
    await expect(waiting).rejects.toMatchObject({ name: 'TimeoutError' });
  });
});

describe('assign', () => {
  it('starts at a sequence number, forwards or backwards, and the subscription stays there', async () => {
    const { journal, writer } = await setUp('keeper', 'audit');
    await writer.append('a', 'b', 'c');
    await consume(journal, 'audit', 3);

    const subscriber = await journal.assign('audit', { sequence: 2 });
    expect((await subscriber.receive()).entries).toMatchObject([
      { sequence: 2, record: 'b' },
      { sequence: 3, record: 'c' },
    ]);
    await subscriber.close();
    await journal.cancel('keeper');
    expect(await consume(journal, 'audit', 3)).toEqual(['b', 'c']);
  });

  it('starts at the first record written at or after a time, however that is spelled', async () => {
    const { journal, writer } = await setUp('keeper');
    const times = [];
    for (const index of range(7)) {
      const previous = Date.now();
      times.push(await waitFor('the clock to move', () => Date.now() > previous && Date.now(), { interval: 1 }));
      await writer.append(`${index}a`, `${index}b`);
    }
    const firstFrom = async (time) => {
      const subscriber = await journal.assign('audit', { time });
      const [first] = recordsOf([await subscriber.receive()]);
      await subscriber.close();
      return first;
    };

    for (const [index, time] of times.entries()) expect(await firstFrom(time)).toBe(`${index}a`);
    const date = new Date(times[3]);
    const inParis = new Date(times[3] + 3_600_000).toISOString().replace('T', ' ').replace('Z', '+01:00');
    for (const time of [date, date.toISOString().toLowerCase(), inParis]) expect(await firstFrom(time)).toBe('3a');
    expect(await firstFrom('2001-01-01T00:00Z')).toBe('0a');
    await expect(firstFrom('2024-02-29T13:00:00')).rejects.toMatchObject(failure('config', /with a zone/));
  });

  it('refuses a position that has been freed or not yet reached, and leaves the subscription alone', async () => {
    const { journal, writer } = await setUp('audit');
    const before = new Date();
    await writer.append('a', 'b');
    await consume(journal, 'audit', 2);
    await writer.append('c');

    for (const [position, pattern] of [
      [{ sequence: 2 }, /freed record 2.*from 3 to 4/],
      [{ sequence: 5 }, /not reached record 5/],
      [{ time: before }, /freed records written at or after/],
      [{ time: Date.now() + 60_000 }, /future/],
    ]) {
      await expect(journal.assign('audit', position)).rejects.toMatchObject(failure('position', pattern));
    }
    expect(await consume(journal, 'audit', 3)).toEqual(['c']);
  });
});

describe('the manual subscriber', () => {
  const summary = (messages) =>
    messages.map((message) => (message.type === 'records' ? idsOf(recordsOf([message])) : message.sequence));

  it("cuts batches by the source's transactions, whatever the writer's commits were", async () => {
    const { journal, writer } = await setUp();
    await writer.append(insert(1, 'a'), insert(2, 'a'), insert(3, 'b'), insert(4, 'c'));
    await writer.append(insert(5, 'd'), insert(6, 'd'), insert(7, 'e'));

    const messages = await receiveThrough(await journal.subscribe('audit', { transactions: 2, wait: 200 }), 7);
    expect(summary(messages)).toEqual([[1, 2, 3], 3, [4, 5, 6], 6, [7], 7]);
    expect(messages.flatMap(({ transactions = [] }) => transactions)).toEqual([2, 2, 1]);
  });

  it('keeps transactions together whose changes are interleaved', async () => {
    const { journal, writer } = await setUp();
    await writer.append(insert(1, 'a'), insert(2, 'b'), insert(3, 'a'), insert(4, 'b'), insert(5, 'c'));
    const messages = await receiveThrough(await journal.subscribe('audit', { transactions: 1 }), 5);
    expect(summary(messages)).toEqual([[1, 2, 3, 4], 4, [5], 5]);
    expect(messages[1].transactions).toBe(2);
  });

  it('hands a large transaction over in parts, with one checkpoint at its end', async () => {
    const { journal, writer } = await setUp();
    await writer.append(...range(3000).map((id) => insert(id, 'large', 'x'.repeat(1000))));
    const messages = await receiveThrough(await journal.subscribe('audit'), 3000);

    const parts = messages.slice(0, -1).map(({ partial }) => partial);
    expect(parts.length).toBeGreaterThan(2);
    expect(parts).toEqual([...parts.slice(1).fill(true), false]);
    expect(messages.at(-1)).toEqual({ type: 'checkpoint', sequence: 3000, transactions: 1 });
    expect(idsOf(recordsOf(messages))).toEqual(range(3000));
  });

  it('commits neither past the checkpoint nor backwards', async () => {
    const { journal, writer } = await setUp();
    await writer.append('a', 'b', 'c');
    const subscriber = await journal.subscribe('audit');

    await subscriber.receive();
    await expect(subscriber.commit(1)).rejects.toMatchObject(failure('position', /past the last checkpoint, 0/));
    await subscriber.receive();
    expect(subscriber.checkpoint).toBe(3);
    await expect(subscriber.commit(4)).rejects.toMatchObject(failure('position', /past the last checkpoint, 3/));
    await expect(subscriber.commit(Number.NaN)).rejects.toMatchObject(failure('config', /whole number/));
    await subscriber.commit(2);
    await subscriber.commit(2);
    await expect(subscriber.commit(1)).rejects.toMatchObject(failure('position', /before 2/));
    expect([subscriber.committed, journal.subscriptions()[0].committed]).toEqual([2, 2]);
  });

  it('ends its messages at the signal and still commits, and refuses to once closed', async () => {
    const { journal, writer } = await setUp();
    await writer.append('a');
    const stop = new AbortController();
    const subscriber = await journal.subscribe('audit', { signal: stop.signal });
    for await (const { type } of subscriber) if (type === 'checkpoint') setImmediate(() => stop.abort());
    await subscriber.commit(1);
    expect(journal.status().bytes).toBe(0);

    await journal.close();
    await expect(subscriber.commit(1)).rejects.toMatchObject(failure('config', /closed/));
  });

  it('names bad options', async () => {
    const { journal } = await setUp();
    await expect(journal.subscribe('a b')).rejects.toMatchObject(failure('config', /name: expected/));
    await expect(journal.subscribe('a', { transaction: 2 })).rejects.toMatchObject(failure('config', /transaction/));
  });
});
