import { batch, deduplicate, mapBatch, memoryStore, operator } from '@tailrace/core';
import { describe, expect, it, vi } from 'vitest';
import { define, gate, logSource, plainSink, range, start, transactionalSink, transient } from './support/doubles.ts';

const turns = async (count = 20) => {
  for (const _ of range(count)) await new Promise(setImmediate);
};

const into =
  (source, sinks, ...operators) =>
  ({ read, write }) => {
    const stream = read('in', source).pipe(...operators);
    return Object.fromEntries(Object.entries(sinks).map(([id, sink]) => [id, stream.pipe(write(sink))]));
  };

/** The source, with some methods of each reader replaced. `index` counts the readers. */
function withReaders(source, replace) {
  let index = 0;
  const open = async (context) => {
    const reader = await source.open(context);
    return { ...reader, ...replace(reader, index++) };
  };
  return { name: source.name, open };
}

/** A store whose commits pass through a hook. `copy()` is a backup. */
function hookedStore(hook = async () => {}) {
  const inner = memoryStore();
  const commits = [];
  return {
    name: 'hooked store',
    async open(context) {
      const session = await inner.open(context);
      const commit = async (writes) => {
        await hook(writes);
        await session.commit(writes);
        commits.push(writes);
      };
      return { ...session, commit };
    },
    async copy() {
      const copy = hookedStore();
      const session = await copy.open({ pipeline: 'test' });
      for (const writes of commits) await session.commit(writes);
      await session.close();
      return copy;
    },
  };
}

function setAway(sink, isAway) {
  sink.hook = async () => {
    if (isAway) throw transient();
  };
}

async function catchUp(build, options) {
  const running = await start(build, options);
  await running.caughtUp();
  await running.stop();
}

/** Each chunk fills a small memory budget by itself, so the transaction spans epochs. */
function pushLargeTransaction(source, ...records) {
  for (const record of records) {
    const partial = record !== records.at(-1);
    source.pushChunk({ records: [record], bytes: 5000, partial, transactions: partial ? 0 : 1 });
  }
}

describe('a reader that has lost its connection', () => {
  const fail = () => Promise.reject(transient());

  it.each([
    ['is idle', false],
    ['has ended', true],
  ])('is replaced when an acknowledgement fails and the source %s', async (_, hasEnded) => {
    const source = logSource();
    source.push(1);
    if (hasEnded) source.end();
    const sink = plainSink();
    const flaky = withReaders(source, (_, index) => index === 0 && { acknowledge: fail });
    await start(into(flaky, { sink }));
    await vi.waitUntil(() => source.acknowledged === 1, 5000);
    expect(sink.records).toEqual([1]);
  });

  it('is replaced when head() fails', async () => {
    const source = logSource();
    source.push(1);
    const sink = plainSink();
    const flaky = withReaders(source, (_, index) => index === 0 && { head: fail });
    await catchUp(into(flaky, { sink }));
    expect(sink.records).toEqual([1]);
  });

  it('is not asked for its head again once the input has ended', async () => {
    const source = logSource();
    source.push(1);
    const [writing, asked] = [gate(), gate()];
    const head = async () => {
      source.end();
      await turns();
      asked.open();
      throw transient();
    };
    const failing = withReaders(source, () => ({ head }));
    const running = await start(into(failing, { sink: plainSink(() => writing.opened) }));
    const caughtUp = running.caughtUp();
    await asked.opened;
    await turns();
    await vi.waitUntil(() => running.status().retrying.length === 0, 5000);
    writing.open();
    await caughtUp;
  });

  it('has closed before the run counts as stopped', async () => {
    const source = logSource();
    const events = [];
    const close = async () => {
      events.push('closing');
      await turns();
      events.push('closed');
    };
    const slow = withReaders(source, () => ({ close }));
    const running = await start(into(slow, { sink: plainSink() }));
    source.fail(transient());
    while (events.length === 0) await turns(1);
    await running.stop({ timeout: 0 });
    expect(events).toEqual(['closing', 'closed']);
  });
});

describe('acknowledgements', () => {
  it('do not go back after a restart', async () => {
    const source = logSource();
    const seen = [];
    const watched = withReaders(source, () => ({ acknowledge: ({ log }) => void seen.push(log.at) }));
    const build = into(watched, { a: plainSink(), b: transactionalSink() });
    const store = memoryStore();
    for (const records of [[1], [], []]) {
      source.push(...records);
      await catchUp(build, { store });
    }
    expect(seen).toEqual(seen.toSorted());
    expect(seen.at(-1)).toBe(3);
  });

  it('wait for what an operator has yet to emit', async () => {
    const source = logSource();
    source.push(1, 2);
    const held = [];
    const oneAtATime = operator('one at a time', async (input) => {
      held.push(...input.records);
      if (held.length === 1) await rest.opened;
      if (held.length > 1) input.epoch.again();
      return { ...input, records: held.splice(0, 1) };
    });
    const [rest, sink] = [gate(), plainSink()];
    const running = await start(into(source, { sink }, oneAtATime));
    await vi.waitUntil(() => sink.records.length === 1, 5000);
    await turns();
    expect(source.acknowledged).toBe(0);
    rest.open();
    await running.caughtUp();
    await running.stop();
    expect(source.acknowledged).toBe(1);
  });
});

describe('a transaction that spans epochs', () => {
  it('may be the last of the input', async () => {
    const source = logSource();
    pushLargeTransaction(source, 1, 2);
    const sink = transactionalSink();
    const endMeanwhile = mapBatch(async (records) => {
      if (records.includes(2)) source.end();
      await turns();
      return records;
    });
    await define(into(source, { sink }, endMeanwhile), { memory: 4096 }).run();
    expect(sink.commits.at(-1)).toEqual([1, 2]);
  });

  it('keeps caughtUp() waiting when the sink loses it and the source is read again', async () => {
    const source = logSource();
    pushLargeTransaction(source, 1, 2);
    source.pushChunk({ records: [3], bytes: 5000, transactions: 1 });
    const sink = transactionalSink();
    let hasFailed = false;
    sink.hook = async (step, records) => {
      if (step !== 'write') return;
      await turns();
      if (hasFailed || !records.includes(2)) return;
      hasFailed = true;
      throw transient();
    };
    const small = withReaders(source, (reader) => ({
      read: async () => {
        const chunk = await reader.read();
        if (hasFailed && chunk.records.includes(3)) await turns(200);
        return { ...chunk, bytes: chunk.partial ? 50_000 : 1 };
      },
    }));
    const running = await start(into(small, { sink }), { memory: 40_000 });
    await running.caughtUp();
    expect(hasFailed).toBe(true);
    expect(sink.records).toEqual([1, 2, 3]);
  });

  it('frees its room in the store, though its last epoch has no records', async () => {
    const source = logSource();
    const sinks = { a: plainSink(), b: plainSink(), c: plainSink(), d: plainSink(), e: transactionalSink() };
    const running = await start(into(source, sinks), { memory: 4096, disk: 1024 });
    source.pushChunk({ records: [1], bytes: 5000, partial: true });
    await vi.waitUntil(() => sinks.d.records.length === 1, 5000);
    source.pushChunk({ records: [], transactions: 1 });
    await vi.waitUntil(() => source.acknowledged === 2, 5000);
    source.push(2);
    await running.caughtUp();
    expect(sinks.a.records).toEqual([1, 2]);
  });

  it('does not keep stop() from flushing a batch of a sink without transactions', async () => {
    const source = logSource();
    source.push(1);
    source.pushChunk({ records: [2], bytes: 0, partial: true });
    for (const _ of range(100)) source.pushChunk({ records: [], bytes: 0, partial: true });
    const sink = plainSink(() => turns());
    const running = await start(into(source, { sink }, batch({ wait: 60_000 })), { memory: 80_000 });
    await vi.waitUntil(() => source.handedOut === 102, 5000);
    await turns();
    await running.stop();
    expect(sink.records).toEqual([1, 2]);
  });
});

it('takes a source that announces backfills for unfinished until its first chunk', async () => {
  const source = logSource({ description: { announcesBackfill: true } });
  const running = await start(({ read, write }) => ({ out: read('in', source).pipe(write(plainSink())) }));
  await running.caughtUp();
  expect(running.status().sources.in.backfilling).toBe(true);
  source.push();
  await running.caughtUp();
  expect(running.status().sources.in.backfilling).toBe(false);
});

it('keeps states apart whose long ids differ only at the end', async () => {
  const [source, sink] = [logSource(), plainSink()];
  const once = (last) => deduplicate({ id: '状'.repeat(60) + last, key: (n) => n });
  const store = memoryStore();
  source.push(1);
  await catchUp(into(source, { sink }, once('a')), { store });
  source.push(2);
  await catchUp(into(source, { sink }, once('a'), once('b')), { store });
  source.push(1);
  await catchUp(into(source, { sink }, once('a'), once('b')), { store });
  expect(sink.records).toEqual([1, 2]);
});

describe('a sink that is away at start-up', () => {
  it('comes back without two commits to the store overlapping', async () => {
    const [source, away] = [logSource(), transactionalSink()];
    let [active, most] = [0, 0];
    const store = hookedStore(async () => {
      most = Math.max(most, ++active);
      await turns();
      active--;
    });
    const build = into(source, { away, other: plainSink() });
    await catchUp(build, { store });
    setAway(away, true);
    const running = await start(build, { store });
    source.push(1);
    away.hook = async (step) => {
      while (step === 'begin' && active === 0 && away.checkpoint.fence === 1) {
        source.push(2);
        await turns(1);
      }
    };
    await vi.waitUntil(() => away.checkpoint.fence === 2, 5000);
    await running.caughtUp();
    expect(most).toBe(1);
  });

  it('shows that the store is an old copy, even after the epochs have caught up with it', async () => {
    const [source, away, other] = [logSource(), transactionalSink(), plainSink()];
    const build = into(source, { away, other });
    const store = hookedStore();
    source.push(1);
    await catchUp(build, { store });
    const old = await store.copy();
    source.push(2);
    await catchUp(build, { store });

    setAway(away, true);
    const running = await start(build, { store: old });
    for (const record of range(10, 3)) {
      source.push(record);
      await vi.waitUntil(() => other.records.includes(record), { timeout: 5000, interval: 1 });
    }
    await running.stop({ timeout: 0 });
    setAway(away, false);
    await expect(catchUp(build, { store: old })).rejects.toThrow(/The store is an old copy/);
  });
});
