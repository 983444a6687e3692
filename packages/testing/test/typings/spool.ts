import { open, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeValue, encodeValue, type Positions, type Sink, type Source, TailraceError } from '@tailrace/core';

const count = async (folder: string) => (await readdir(folder)).filter((name) => name.endsWith('.batch')).length;
const nextIn = (positions: Positions) => (positions.folder as { next: number } | undefined)?.next ?? 0;

export const spoolSource = <T>(folder: string): Source<T> => ({
  name: 'spool',
  async open({ positions, signal }) {
    let next = nextIn(positions);
    if (next > (await count(folder))) {
      throw new TailraceError('position', `${folder} has lost files`, { remedy: 'Restore them, or reset.' });
    }
    const closing = new AbortController();
    const stopped = AbortSignal.any([signal, closing.signal]);
    return {
      async read() {
        while (next >= (await count(folder))) await sleep(50, undefined, { signal: stopped });
        const bytes = await readFile(`${folder}/${next++}.batch`);
        return { records: decodeValue<T[]>(bytes), bytes: bytes.length, positions: { folder: { format: 1, next } } };
      },
      async head() {
        const head = await count(folder);
        return (reached) => nextIn(reached) >= head;
      },
      close: async () => closing.abort(),
    };
  },
});

export const spoolSink = <T>(folder: string): Sink<T> => ({
  name: 'spool',
  async open() {
    const directory = await open(folder);
    return {
      async write(records: readonly T[]) {
        const draft = `${folder}/${crypto.randomUUID()}.draft`;
        await writeFile(draft, encode(records), { flush: true });
        await rename(draft, `${folder}/${await count(folder)}.batch`);
        await directory.sync();
      },
      close: () => directory.close(),
    };
  },
});

function encode(records: readonly unknown[]) {
  try {
    return encodeValue(records);
  } catch (cause) {
    throw new TailraceError('record', 'it cannot be stored', { remedy: 'Send plain data.', cause });
  }
}
