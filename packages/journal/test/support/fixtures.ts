import { join } from 'node:path';
import { memoryStore, pipeline } from '@tailrace/core';
import { scratchDir } from '@tailrace/dev';
import { journalSink, openJournal } from '@tailrace/journal';
import { expect, onTestFinished } from 'vitest';
import { silent } from './records.ts';

/** The path of a journal that does not exist yet. */
export function newDirectory() {
  const scratch = scratchDir('journal');
  onTestFinished(() => scratch.remove());
  return join(scratch.path, 'journal');
}

export async function open(directory = newDirectory(), options = {}) {
  const journal = await openJournal({ directory, ...options });
  onTestFinished(() => journal.close());
  return journal;
}

export const checkpointAt = (epoch, { fence = 1, backfills = [] } = {}) => ({
  format: 1,
  history: 'history',
  epoch,
  fence,
  othersDelivered: true,
  positions: {},
  unfinished: { backfills, replays: [] },
  plan: { strategy: 'direct', outputs: [], transactional: [], states: [], afterReset: false, replays: {} },
});

export const WHOLE = { backfilling: false, partial: false };

/** A connection to the sink, as the runtime opens one. `append` is one whole commit. */
export async function connect(directory, { pipeline = 'writer', tables = new Map(), ...options } = {}) {
  const warnings = [];
  const writer = await journalSink({ directory, ...options }).open({
    pipeline,
    id: 'out',
    tables,
    logger: { ...silent, warn: (message) => warnings.push(message) },
    signal: new AbortController().signal,
    refuseIfCaptured() {},
  });
  onTestFinished(() => writer.close());
  const append = async (...records) => {
    const previous = await writer.begin();
    await writer.write(records, WHOLE);
    await writer.commit(checkpointAt((previous?.epoch ?? 0) + 1));
  };
  return Object.assign(writer, { append, warnings });
}

/** The messages up to the checkpoint notice that reaches a sequence number. */
export async function receiveThrough(subscriber, sequence) {
  const messages = [];
  while (subscriber.checkpoint < sequence) messages.push(await subscriber.receive());
  return messages;
}

export const recordsOf = (messages) => messages.flatMap(({ entries = [] }) => entries.map(({ record }) => record));

export function define(name, build, options = {}) {
  const defaults = { logger: silent, store: memoryStore(), retry: { minDelay: 1, maxDelay: 5, startTimeout: 50 } };
  return pipeline(name, build, { ...defaults, ...options });
}

export async function start(defined) {
  const running = await defined.start();
  onTestFinished(() => running.stop({ timeout: 0 }));
  return running;
}

/** Notes every write, with its context, and the catalog that it was opened with. */
export function collector() {
  const sink = {
    name: 'collector',
    writes: [],
    tables: undefined,
    get records() {
      return sink.writes.flatMap(({ records }) => records);
    },
    async open({ tables }) {
      sink.tables = tables;
      return { write: async (records, context) => void sink.writes.push({ records, ...context }), async close() {} };
    },
  };
  return sink;
}

export const failure = (kind, pattern) => ({ kind, message: expect.stringMatching(pattern) });
