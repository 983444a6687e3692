import { memoryStore, scanByKey } from '@tailrace/core';
import { start } from './doubles.ts';

export const total = () => scanByKey({ id: 'total', key: () => 'all', seed: 0, step: (sum, n: number) => sum + n });
export const states = (sink) => sink.records.map(({ state }) => state);

/** One source into each sink; a sink may come with its write options. */
export const fanOut =
  (source, sinks, ...operators) =>
  ({ read, write }) => {
    const stream = read('in', source).pipe(...operators.map((make) => make()));
    return Object.fromEntries(Object.entries(sinks).map(([id, sink]) => [id, stream.pipe(write(...[sink].flat()))]));
  };

export async function catchUp(build, options) {
  const running = await start(build, options);
  await running.caughtUp();
  await running.stop();
  return running.status();
}

/** A store whose commits pass through a hook, and which can be copied as a backup would. */
export function watchedStore() {
  const inner = memoryStore();
  const store = {
    name: 'watched store',
    commits: [],
    before: async (_writes) => {},
    async open(context) {
      const session = await inner.open(context);
      const commit = async (writes) => {
        await store.before(writes);
        await session.commit(writes);
        store.commits.push(writes);
      };
      return { ...session, commit };
    },
    async backup() {
      const copy = memoryStore();
      const session = await copy.open({ pipeline: 'test' });
      for (const writes of store.commits) await session.commit(writes);
      await session.close();
      return copy;
    },
    get keys() {
      const all = new Map(store.commits.flatMap((writes) => [...writes]));
      return [...all].filter(([, value]) => value).map(([key]) => key);
    },
  };
  return store;
}
