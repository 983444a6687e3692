import { parseOptions, type Source, type SourceContext, type SourceReader } from '@tailrace/core';
import { z } from 'zod';
import { chunkSizeSchema, MemoryLog, type Place } from './log.ts';

export interface MemorySourceOptions {
  /** A transaction with more records comes in several chunks. Default 100. */
  readonly chunkSize?: number;
}

const argumentsSchema = z.strictObject({ records: z.array(z.unknown()), chunkSize: chunkSizeSchema });

/** A source of plain events, which a test feeds. */
export class MemorySource<T> extends MemoryLog<T> implements Source<T> {
  readonly name = 'memory';
  readonly #chunkSize: number;

  constructor(records: readonly T[], options: MemorySourceOptions) {
    super();
    this.#chunkSize = parseOptions('memorySource', argumentsSchema, { ...options, records }).chunkSize;
    for (const record of records) this.push(record);
  }

  /** Each record is a transaction of its own, so an epoch may end after any of them. */
  push(...records: readonly T[]): void {
    for (const record of records) this.transaction([record]);
  }

  /** Records that reach a transactional sink all together or not at all. */
  transaction(records: readonly T[]): void {
    this.appendTransaction(records, this.#chunkSize);
  }

  /** Input that cannot be decoded. It stops the run, or goes to the dead letter sink. */
  pushUndecodable(input: string | Uint8Array): void {
    const position = `entry ${this.entries.length}`;
    const error = new Error('it cannot be decoded');
    this.append({ records: [], undecodable: [{ bytes: Buffer.from(input), position, error }] });
  }

  async open(context: SourceContext): Promise<SourceReader<T>> {
    return this.reader<Place>(context, {
      start: { format: 1, at: 0 },
      next: (place) => {
        const entry = this.entries[place.at];
        return entry && [entry, { ...place, at: place.at + 1 }];
      },
      isLive: () => true,
    });
  }
}

export function memorySource<T>(records: readonly T[] = [], options: MemorySourceOptions = {}): MemorySource<T> {
  return new MemorySource(records, options);
}
