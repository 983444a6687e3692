import { isUtf8 } from 'node:buffer';
import {
  type Chunk,
  isNetworkFault,
  type Json,
  type MessageOrigin,
  messageOf,
  TailraceError,
  type Undecodable,
} from '@tailrace/core';
import { type Batch, type Message, messagesIn, placeOf } from '../client/batches.ts';
import { splitOf } from '../client/protocol.ts';
import type { BinaryKafkaMessage, KafkaMessage } from '../envelope.ts';
import type { Run } from './fetcher.ts';
import type { SourceSettings } from './options.ts';
import { positionAt } from './position.ts';

type Decoding = Pick<SourceSettings, 'format' | 'envelope' | 'maxMessageBytes'>;

const CHUNK_BYTES = 512 * 1024;
const CHUNK_RECORDS = 4096;
const UNPACKED_BYTES = 64 * 2 ** 20;
const OFFSET_DIGITS = 19;
const LATEST_TIME = 8.64e15;
const TOMBSTONE = [null];

class Draft implements Chunk<unknown> {
  readonly records: unknown[] = [];
  readonly positions: Record<string, Json> = {};
  readonly undecodable: Undecodable[] = [];
  bytes = 0;

  get isFull(): boolean {
    return this.bytes >= CHUNK_BYTES || this.records.length + this.undecodable.length >= CHUNK_RECORDS;
  }

  /** Notes input at fault. A format can also fail for other reasons, such as a schema registry that is down. */
  reject(bytes: Buffer | null, position: string, error: unknown): void {
    if (error instanceof TailraceError ? error.kind !== 'record' : isNetworkFault(error)) throw error;
    this.undecodable.push({ bytes: new Uint8Array(bytes ?? []), position, error });
  }
}

/** Decodes one reply, a chunk at a time: compressed batches can hold far more than was fetched. */
export async function* chunksOf(runs: readonly Run[], decoding: Decoding): AsyncGenerator<Chunk<unknown>, undefined> {
  const limit = Math.max(UNPACKED_BYTES, 2 * decoding.maxMessageBytes);
  let draft = new Draft();
  for (const run of runs) {
    const split = splitOf(run);
    for (const batch of run.batches) {
      for (const message of readable(batch, run, limit, () => draft)) {
        if (message.offset < run.from) continue;
        if (draft.isFull) {
          draft.positions[split] = positionAt(message.offset, run.topicId);
          yield draft;
          draft = new Draft();
        }
        draft.bytes += message.size;
        try {
          const decoded = decode(message, run, split, decoding);
          const values = Array.isArray(decoded) ? decoded : await decoded;
          const wrap = decoding.envelope && wrapper(message, run, decoding.envelope);
          for (const value of values) draft.records.push(wrap ? wrap(value) : value);
        } catch (error) {
          draft.reject(message.value, placeOf(run, message.offset), error);
        }
      }
    }
    draft.positions[split] = positionAt((run.batches.at(-1) as Batch).next, run.topicId);
  }
  yield draft;
}

/** The messages of a batch, as far as it can be unpacked. */
function* readable(batch: Batch, run: Run, limit: number, draft: () => Draft): Generator<Message> {
  if (!batch.isVisible) return;
  try {
    yield* messagesIn(batch, limit);
  } catch (cause) {
    const error = new TailraceError('record', `the batch cannot be unpacked: ${messageOf(cause)}`, {
      remedy: `A batch may unpack to ${limit} bytes. To allow more, set maxMessageBytes to half its size.`,
    });
    draft().bytes += batch.bytes.length;
    draft().reject(batch.bytes, placeOf(run, `${batch.first} to ${batch.next - 1n}`), error);
  }
}

function decode(
  { offset, key, value, size }: Message,
  { topic }: Run,
  split: string,
  { format, envelope, maxMessageBytes }: Decoding,
): readonly unknown[] | Promise<readonly unknown[]> {
  if (size > maxMessageBytes) {
    throw new TailraceError('record', `it takes ${size} bytes, and maxMessageBytes is ${maxMessageBytes}`, {
      remedy: 'Raise maxMessageBytes, or give the pipeline a deadLetter sink.',
    });
  }
  const digits = `${offset}`;
  const origin: MessageOrigin = { topic, key, id: `${split}:${digits}`, version: digits.padStart(OFFSET_DIGITS, '0') };
  if (value) return format.decode(value, origin);
  return format.decodeTombstone?.(origin) ?? (envelope ? TOMBSTONE : []);
}

function wrapper(
  message: Message,
  { topic, partition }: Run,
  envelope: true | 'bytes',
): (value: unknown) => KafkaMessage<unknown> | BinaryKafkaMessage<unknown> {
  const { offset, timestamp } = message;
  const time = timestamp >= 0 && timestamp <= LATEST_TIME ? new Date(timestamp).toISOString() : null;
  if (envelope === 'bytes') {
    const key = copyOf(message.key);
    const headers = message.headers.map(([name, bytes]) => [name, copyOf(bytes)] as const);
    return (value) => ({ topic, partition, offset, time, key, headers, value });
  }
  const key = textOf(message.key, 'key');
  const headers = Object.fromEntries(message.headers.map(([name, bytes]) => [name, textOf(bytes, `header "${name}"`)]));
  return (value) => ({ topic, partition, offset, time, key, headers, value });
}

/** A view would keep the whole reply in memory. */
const copyOf = (bytes: Buffer | null): Uint8Array | null => bytes && new Uint8Array(bytes);

function textOf(bytes: Buffer | null, part: string): string | null {
  if (!bytes) return null;
  if (isUtf8(bytes)) return bytes.toString();
  throw new TailraceError('record', `its ${part} is not UTF-8 text`, { remedy: "Use envelope: 'bytes'." });
}
