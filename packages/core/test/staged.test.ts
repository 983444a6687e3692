import { setImmediate } from 'node:timers/promises';
import { deduplicate, filterRecords, mapRecords, memoryStore, scanByKey, TailraceError } from '@tailrace/core';
import { describe, expect, it, vi } from 'vitest';
import { gate, logSource, plainSink, range, start, transactionalSink, transient } from './support/doubles.ts';
import { catchUp, fanOut, states, total, watchedStore } from './support/staged.ts';

describe('choosing a strategy', () => {
  it.each([
    ['direct', { a: transactionalSink() }, []],
    ['direct', { a: plainSink(), b: plainSink() }, []],
    ['staged', { a: transactionalSink(), b: plainSink() }, []],
    ['staged', { a: plainSink() }, [total]],
  ])('is %s for case %#', async (strategy, sinks, operators) => {
    expect(await catchUp(fanOut(logSource(), sinks, ...operators), {})).toMatchObject({ strategy });
  });

  it('logs each guarantee, and refuses one that cannot be given', async () => {
    const lines = [];
    const logger = { debug() {}, warn() {}, error() {}, info: (line) => lines.push(line) };
    await catchUp(fanOut(logSource(), { a: transactionalSink(), b: plainSink() }), { logger });
    expect(lines).toEqual([
      'output "a" (transactional): exactly-once, staged commit',
      'output "b" (plain): at-least-once, staged commit',
    ]);
    const strict = fanOut(logSource(), { b: [plainSink(), { guarantee: 'exactly-once' }] });
    await expect(start(strict)).rejects.toThrow(/output "b": exactly-once is required/);
  });

  it('keeps its place from direct with no store to staged, and stays staged', async () => {
    const [source, a, b, store] = [logSource(), transactionalSink(), plainSink(), memoryStore()];
    source.push(1);
    await catchUp(fanOut(source, { a }), { store: undefined });
    source.push(2);
    await catchUp(fanOut(source, { a, b: [b, { start: 'now' }] }), { store });
    source.push(3);
    expect(await catchUp(fanOut(source, { a }), { store })).toMatchObject({ strategy: 'staged' });
    expect([a.records, b.records]).toEqual([[1, 2, 3], [2]]);
  });
});

describe('the staged commit', () => {
  it('shows a sink nothing before the store has it', async () => {
    const [source, sink, store, disk] = [logSource(), plainSink(), watchedStore(), gate()];
    const running = await start(fanOut(source, { sink }, total), { store });
    await running.caughtUp();
    const committing = gate();
    store.before = () => committing.open() ?? disk.opened;
    source.push(5);
    await committing.opened;
    source.push(6);
    await vi.waitFor(() => expect(running.status().sources.in.records).toBe(2));
    expect(sink.records).toEqual([]);
    disk.open();
    await running.caughtUp();
    expect(states(sink)).toEqual([5, 11]);
  });

  it('holds only its own epochs, though the next is already in the operators', async () => {
    const [source, sink, store, disk, committing] = [logSource(), plainSink(), watchedStore(), gate(), gate()];
    const running = await start(fanOut(source, { sink }, total), { store });
    await running.caughtUp();
    store.before = () => committing.open() ?? disk.opened;
    source.push(1);
    await committing.opened;
    const { epoch } = running.status();
    source.push(10);
    await vi.waitFor(() => expect(running.status().epoch).toBeGreaterThan(epoch));
    store.before = async () => Promise.reject(new TailraceError('store', 'the disk is full'));
    disk.open();
    await expect(running.done).rejects.toMatchObject({ kind: 'store' });
    expect(source.acknowledged).toBeLessThan(2);

    store.before = async () => {};
    await catchUp(fanOut(source, { sink }, total), { store });
    expect([...new Set(states(sink))]).toEqual([1, 11]);
  });

  it('goes on during a slow commit until its state reaches a bound of its own', async () => {
    const [source, store, disk] = [logSource(), watchedStore(), gate()];
    const steps = [() => deduplicate({ id: 'seen', key: String, ttl: 60_000 }), () => filterRecords(() => false)];
    const running = await start(fanOut(source, { sink: plainSink() }, ...steps), { store, memory: 20_000 });
    await running.caughtUp();
    store.before = () => disk.opened;
    for (const record of range(1000)) source.push(record);
    await vi.waitFor(() => expect(running.status().memory).toBeGreaterThanOrEqual(85_000), 10_000);
    for (const _turn of range(50)) await setImmediate();
    expect(running.status().memory).toBeLessThan(95_000);
    disk.open();
    await running.caughtUp();
    expect(running.status().memory).toBeLessThan(10_000);
  });

  it('repeats identically what was not known to be delivered', async () => {
    const [source, store, writing, attempts] = [logSource(), memoryStore(), gate(), []];
    const sink = plainSink((records) => new Promise(() => attempts.push(...records) && writing.open()));
    const build = fanOut(source, { sink }, () => mapRecords(() => Math.random()), total);
    const first = await start(build, { store });
    source.push(1);
    await writing.opened;
    await first.stop({ timeout: 0 });
    sink.before = async () => {};
    await catchUp(build, { store });
    expect(sink.records).toEqual(attempts);
  });

  it('writes only the keys that changed, and frees what is delivered', async () => {
    const [source, store] = [logSource(), watchedStore()];
    const count = () => scanByKey({ id: 'count', key: (n) => n, seed: 0, step: (n) => n + 1 });
    const running = await start(fanOut(source, { sink: plainSink() }, count), { store });
    source.push(...range(1000));
    await running.caughtUp();
    const before = store.commits.length;
    source.push(7);
    await running.caughtUp();
    await running.stop();
    expect(Math.max(...store.commits.slice(before).map((writes) => [...writes].length))).toBeLessThan(8);
    expect(store.keys.filter((key) => key.startsWith('outbox'))).toEqual([]);
  });

  it('lets an absent sink delay the others only at the disk limit, also across a restart', async () => {
    const [source, away, present, store] = [logSource(), transactionalSink(), plainSink(), watchedStore()];
    const build = fanOut(source, { away, present });
    await catchUp(build, { store });
    away.hook = async () => Promise.reject(transient());
    const running = await start(build, { store, disk: 50_000, memory: 20_000 });
    for (const record of range(200)) source.pushChunk({ records: [`${record}`.padEnd(1000)], bytes: 1000 });

    await vi.waitFor(() => expect(running.status().outputs.away.backlog).toBeGreaterThanOrEqual(50_000));
    await vi.waitFor(() => expect(present.records.length).toBeGreaterThan(30));
    expect(present.records.length).toBeLessThan(70);
    expect(source.acknowledged).toBe(0);

    away.hook = async () => {};
    await running.caughtUp();
    expect(away.records.map(Number)).toEqual(range(200));
    expect(present.records).toEqual(away.records);
  });

  it('delivers a transaction larger than the disk limit in one commit, despite a restart and a fault', async () => {
    const [source, a, b, store] = [logSource(), transactionalSink(), plainSink(), memoryStore()];
    const options = { store, memory: 20_000, disk: 1024 };
    const push = (parts) =>
      parts.map((part) => source.pushChunk({ records: range(20, part * 20), partial: part < 19 }));
    const first = await start(fanOut(source, { a, b }), options);
    push(range(10));
    await vi.waitFor(() => expect(b.records).toHaveLength(200));
    await first.stop({ timeout: Infinity });
    expect(a.records).toEqual([]);

    let failed = false;
    a.hook = async (step, records) => {
      if (failed || step !== 'write' || !records.includes(300)) return;
      failed = true;
      throw transient();
    };
    push(range(10, 10));
    await catchUp(fanOut(source, { a, b }), options);
    expect(a.commits.filter(({ length }) => length)).toEqual([range(400)]);
    expect(b.records).toEqual(range(400));
  });

  it('keeps a second process waiting until the first stops', async () => {
    const [source, sink, store] = [logSource(), transactionalSink(), memoryStore()];
    const first = await start(fanOut(source, { sink }, total), { store });
    const second = await start(fanOut(source, { sink }, total), { store });
    source.push(1);
    await first.caughtUp();
    expect(second.status().state).toBe('standby');
    await first.stop();
    source.push(2);
    await second.caughtUp();
    expect([second.status().state, states(sink)]).toEqual(['running', [1, 3]]);
  });
});
