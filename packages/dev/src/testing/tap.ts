import { AsyncLocalStorage } from 'node:async_hooks';
import type { Chunk, Positions, Source, SourceContext, SourceDescription, SourceReader } from '@tailrace/core';
import { it, onTestFinished, type TestContext } from 'vitest';

const concurrentTest = new AsyncLocalStorage<TestContext>();

/** For a test that mostly waits. It runs beside its neighbours of the same kind. */
export const itWaits = (name: string, test: () => Promise<void>): void =>
  it.concurrent(name, (context) => concurrentTest.run(context, test));

/** The global `onTestFinished` cannot tell concurrent tests apart. */
export const afterTest = (cleanUp: () => void | Promise<void>): void =>
  (concurrentTest.getStore()?.onTestFinished ?? onTestFinished)(cleanUp);

/** Plays the runtime's part for one source, a chunk at a time, so that a test decides what happens between chunks. */
export abstract class SourceTap<T, Options extends object> {
  chunks: Chunk<T>[] = [];
  warnings: string[] = [];
  positions: Positions = {};
  options: Options;
  context: SourceContext;
  reader: SourceReader<T> | undefined;

  constructor(options: Options, context: Partial<SourceContext> = {}) {
    const logger = { debug() {}, info() {}, error() {}, warn: (message: string) => void this.warnings.push(message) };
    const { signal } = new AbortController();
    const usual = { pipeline: 'test', id: 'db', afterReset: false, replay: 0, logger, signal };
    this.options = options;
    this.context = { ...usual, ...context } as SourceContext;
    afterTest(() => this.close());
  }

  /** A source made from `options`. */
  abstract get source(): Source<T>;

  get changes(): T[] {
    return this.chunks.flatMap((chunk) => chunk.records);
  }

  inspect(): Promise<SourceDescription> | undefined {
    return this.source.inspect?.(this.context);
  }

  /** Opens the source after the last chunk, perhaps with edited options. */
  async open(edits: Partial<Options> = {}): Promise<this> {
    await this.close();
    this.options = { ...this.options, ...edits };
    this.reader = await this.source.open({ ...this.context, positions: this.positions });
    return this;
  }

  async read(): Promise<Chunk<T>> {
    const chunk = await this.reader?.read();
    if (!chunk) throw new Error('The source is not open, or has ended');
    this.chunks.push(chunk);
    this.positions = JSON.parse(JSON.stringify(chunk.positions));
    return chunk;
  }

  /** Reads up to the first chunk that has records, and returns them. */
  async next(): Promise<readonly T[]> {
    for (;;) {
      const { records } = await this.read();
      if (records.length > 0) return records;
    }
  }

  /** Reads everything that the system holds now, and returns the records read. */
  async drain(): Promise<T[]> {
    const from = this.chunks.length;
    const reached = await this.reader?.head();
    do await this.read();
    while (!reached?.(this.positions));
    return this.chunks.slice(from).flatMap((chunk) => chunk.records);
  }

  acknowledge(positions: Positions = this.positions): void {
    this.reader?.acknowledge?.(positions);
  }

  async close(): Promise<void> {
    await this.reader?.close();
    this.reader = undefined;
  }
}
