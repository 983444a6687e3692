import { inspect } from 'node:util';
import { callbackSink, mapBatch, mapRecords, perRecord, TailraceError } from '@tailrace/core';
import { map, mergeMap } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { changesOf, fullSchema, user } from './support/changes.ts';
import {
  define,
  gate,
  logSource,
  plainSink,
  range,
  start,
  through,
  transactionalSink,
  transient,
} from './support/doubles.ts';

function refuseThree(record) {
  if (record.id === 3) throw new Error('three is bad');
  return record;
}
const records = range(6).map((id) => ({ id }));
const others = records.filter(({ id }) => id !== 3);
const steps = [
  ['mapRecords()', mapRecords(refuseThree)],
  ['perRecord()', perRecord(map(refuseThree), { concurrency: 2 })],
  ['mapBatch()', mapBatch(async (batch) => batch.map(refuseThree))],
];

function copyAll(sink, options) {
  const source = logSource();
  source.push(...records);
  source.end();
  const done = define(({ read, write }) => ({ out: read('in', source).pipe(write(sink)) }), options).run();
  return { source, done };
}

describe('without a dead letter sink', () => {
  it.each(steps)('a failure in %s stops the run with its place, position and cause', async (step, operator) => {
    const error = await through(records, [operator]).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: 'record', place: step, cause: { message: 'three is bad' } });
    expect(error.message).toMatch(/three is bad \(at .*"in":\{"log":\{"at":6.*deadLetter/);
  });

  it('names a change by its id and table, and keeps its contents out of the message', async () => {
    const change = changesOf(fullSchema).insert(user(3, 'active', 'a secret'));
    const error = await through([change], [mapRecords(({ after }) => refuseThree(after))]).catch((thrown) => thrown);
    expect(error.message).toContain(`insert ${change.id} of public.users`);
    expect(error.record).toBe(change);
    expect(inspect(error)).not.toContain('a secret');
  });

  it('calls a failing callback once, and acknowledges nothing', async () => {
    const callback = vi.fn(async (batch) => batch.map(refuseThree));
    const { source, done } = copyAll(callbackSink(callback));
    await expect(done).rejects.toThrow(/output "out": three is bad/);
    expect([callback.mock.calls.length, source.acknowledged]).toEqual([1, 0]);
  });

  it('stops at input that cannot be decoded', async () => {
    const source = logSource();
    source.pushChunk({
      records: [],
      undecodable: [{ bytes: Buffer.from('{'), position: 'offset 7', error: new Error('not JSON') }],
    });
    const run = define(({ read, write }) => ({ out: read('in', source).pipe(write(plainSink())) })).run();
    await expect(run).rejects.toThrow(/source "in": not JSON \(at offset 7\)/);
  });
});

describe('with a dead letter sink', () => {
  it.each(steps)('%s sets the one record aside', async (step, operator) => {
    const deadLetter = plainSink();
    expect(await through(records, [operator], { deadLetter })).toEqual(others);
    expect(deadLetter.records).toMatchObject([
      {
        pipeline: 'test',
        step,
        error: 'three is bad',
        record: { id: 3 },
        bytes: null,
        position: expect.stringMatching(/^record 3/),
      },
    ]);
  });

  it('isolates a bad row of a transaction, into a sink that is transactional too', async () => {
    const [sink, deadLetter] = [transactionalSink(), transactionalSink()];
    sink.hook = async (step, batch) => {
      if (step === 'write' && batch.some(({ id }) => id === 3)) throw new TailraceError('record', 'violates a check');
    };
    await copyAll(sink, { deadLetter }).done;
    expect(sink.commits.filter(({ length }) => length)).toEqual([others]);
    expect(deadLetter.records).toMatchObject([{ step: 'output "out"', record: { id: 3 }, error: 'violates a check' }]);
  });

  it('keeps the bytes of what cannot be decoded, and holds the position back until the letter is durable', async () => {
    const [source, sink, stall, writing] = [logSource(), plainSink(), gate(), gate()];
    const deadLetter = plainSink(() => writing.open() ?? stall.opened);
    const running = await start(({ read, write }) => ({ out: read('in', source).pipe(write(sink)) }), {
      deadLetter,
      idleCheckpointInterval: 0,
    });
    source.pushChunk({
      records: [1],
      undecodable: [{ bytes: Uint8Array.of(255), position: 'offset 7', error: new Error('bad') }],
    });
    await writing.opened;
    expect([sink.records, source.acknowledged]).toEqual([[], 0]);
    stall.open();
    await running.caughtUp();
    expect(deadLetter.records).toMatchObject([{ record: null, bytes: Uint8Array.of(255), position: 'offset 7' }]);
    expect(running.status().deadLetters).toBe(1);
  });

  it("keeps a backfill out of the letters' checkpoint, and removes that when retired", async () => {
    const [source, deadLetter] = [logSource(), transactionalSink()];
    source.pushChunk({ records: [null], backfilling: true });
    source.end();
    const build = ({ read, write }) => ({
      out: read('in', source).pipe(
        mapRecords((n) => n.toFixed()),
        write(plainSink()),
      ),
    });
    const shop = define(build, { deadLetter });
    await shop.run();
    expect(deadLetter.checkpoint.unfinished.backfills).toEqual([]);
    await shop.retire();
    expect([deadLetter.checkpoint, deadLetter.records.length]).toEqual([undefined, 1]);
  });

  it('retries passing faults instead', async () => {
    const deadLetter = plainSink();
    const refused = new TypeError('fetch failed', { cause: Object.assign(new Error(), { code: 'ECONNREFUSED' }) });
    const call = vi
      .fn(async (record) => record)
      .mockRejectedValueOnce(refused)
      .mockRejectedValueOnce(transient());
    expect(await through([1], [perRecord(mergeMap((record) => call(record)))], { deadLetter })).toEqual([1]);

    const callback = vi.fn().mockRejectedValueOnce(refused);
    await copyAll(callbackSink(callback), { deadLetter }).done;
    expect(callback.mock.calls.map(([batch]) => batch)).toEqual([records, records]);
    expect(deadLetter.records).toEqual([]);
  });

  it('stops if the letter cannot be written', async () => {
    const deadLetter = callbackSink(async () => Promise.reject(new Error('too large')));
    const { source, done } = copyAll(
      callbackSink(async (batch) => batch.map(refuseThree)),
      { deadLetter },
    );
    await expect(done).rejects.toThrow(/dead-letters.*too large/);
    expect(source.acknowledged).toBe(0);
  });
});
