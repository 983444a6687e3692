import { type Chunk, memoryStore, pipeline, TailraceError } from '@tailrace/core';
import { onTestFinished } from 'vitest';

export const silent = { debug() {}, info() {}, warn() {}, error() {} };

export const transient = (problem = 'connection lost') => new TailraceError('transient', problem);

/** A promise that the test resolves, to hold a connector still. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open: () => open() };
}

/** A log of chunks with the position `{ at }`, which notes what it is asked and told. */
export function logSource<T = number>({ description = {}, rows = undefined } = {}) {
  const chunks: Omit<Chunk<T>, 'positions'>[] = [];
  const waiting = new Set<() => void>();
  const wake = () => {
    for (const resolve of waiting) resolve();
    waiting.clear();
  };
  const source = {
    name: 'log',
    acknowledged: 0,
    handedOut: 0,
    opens: [],
    retired: 0,
    ended: false,
    failures: [],
    chunks,
    /** One transaction. */
    push(...records: T[]) {
      source.pushChunk({ records, transactions: 1 });
    },
    pushChunk(chunk) {
      chunks.push({ bytes: 10 * chunk.records.length, ...chunk });
      wake();
    },
    end() {
      source.ended = true;
      wake();
    },
    fail(error) {
      source.failures.push(error);
      wake();
    },
    inspect: async () => ({ replays: rows !== undefined, ...description }),
    async retire() {
      source.retired++;
    },
    async open(context) {
      source.opens.push(context);
      let { at = 0, replay = 0 } = context.positions.log ?? {};
      let closed = false;
      return {
        async read() {
          for (;;) {
            if (closed) throw transient('closed');
            if (source.failures.length > 0) throw source.failures.shift();
            if (replay < context.replay) {
              replay = context.replay;
              return { records: rows(), bytes: 0, replay: true, positions: { log: { at, replay } } };
            }
            if (at < chunks.length) {
              source.handedOut = at + 1;
              return { ...chunks[at++], positions: { log: { at, replay } } };
            }
            if (source.ended) return null;
            await new Promise<void>((resolve) => waiting.add(resolve));
          }
        },
        acknowledge(positions) {
          source.acknowledged = positions.log.at;
        },
        async head() {
          const head = chunks.length;
          return (positions) => (positions.log?.at ?? 0) >= head;
        },
        async close() {
          closed = true;
          wake();
        },
      };
    },
  };
  return source;
}

/** Keeps what it is given. `before` may stall or fail a write. */
export function plainSink(before = async (_records) => {}) {
  const sink = {
    name: 'plain',
    writes: [],
    before,
    get records() {
      return sink.writes.flat();
    },
    open: async () => ({
      async write(records) {
        await sink.before(records);
        sink.writes.push([...records]);
      },
      async close() {},
    }),
  };
  return sink;
}

/** Commits records with a checkpoint. `hook` is called at each step, and may stall or fail it. */
export function transactionalSink() {
  const sink = {
    name: 'transactional',
    transactional: true as const,
    checkpoint: undefined,
    commits: [],
    hook: async (_step, _records?) => {},
    get records() {
      return sink.commits.flat();
    },
    async open() {
      await sink.hook('open');
      let pending = [];
      let closed = false;
      return {
        async begin() {
          await sink.hook('begin');
          pending = [];
          return structuredClone(sink.checkpoint);
        },
        async write(records) {
          await sink.hook('write', records);
          pending.push(...records);
        },
        async commit(checkpoint) {
          await sink.hook('commit', pending);
          if (closed) throw transient('closed');
          sink.checkpoint = JSON.parse(JSON.stringify(checkpoint)) ?? undefined;
          sink.commits.push(pending);
          await sink.hook('reply', pending);
        },
        async rollback() {},
        async close() {
          closed = true;
        },
      };
    },
  };
  return sink;
}

export function define(build, options = {}) {
  const defaults = { logger: silent, store: memoryStore(), retry: { minDelay: 1, maxDelay: 5, startTimeout: 50 } };
  return pipeline('test', build, { ...defaults, ...options });
}

/** Starts a pipeline that is stopped when the test ends. */
export async function start(build, options = {}) {
  const running = await define(build, options).start();
  onTestFinished(() => running.stop({ timeout: 0 }));
  return running;
}

/** Sends records through operators, one transaction each, and returns what comes out. */
export async function through(records, operators, { description, ...options } = {}) {
  const source = logSource({ description });
  for (const record of records) source.push(record);
  source.end();
  const sink = plainSink();
  await define(({ read, write }) => ({ out: read('in', source).pipe(...operators, write(sink)) }), options).run();
  return sink.records;
}

export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);
