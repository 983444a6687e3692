import { isUtf8 } from 'node:buffer';
import { type MessageOrigin, TailraceError } from '@tailrace/core';
import type { Message } from '../client/batches.ts';
import { splitOf, type TopicPartition } from '../client/protocol.ts';
import type { PartitionContext, PartitionReader, ReaderOutput } from '../connector.ts';
import type { BinaryKafkaMessage, KafkaMessage } from '../envelope.ts';
import type { Decoding } from './options.ts';

const OFFSET_DIGITS = 19;
const LATEST_TIME = 8.64e15;
const TOMBSTONE = [null];

/** Reads each message by itself, through a format. */
export function formatReader(at: PartitionContext<unknown>, { format, envelope }: Decoding): PartitionReader<unknown> {
  const { topic } = at;
  const isPartitioned = at.partitions > 1;
  const split = splitOf(at);

  function decode({ offset, key, value }: Message): readonly unknown[] | Promise<readonly unknown[]> {
    const digits = `${offset}`;
    const version = digits.padStart(OFFSET_DIGITS, '0');
    const origin: MessageOrigin = { topic, key, id: `${split}:${digits}`, version, isPartitioned };
    if (value) return format.decode(value, origin);
    return format.decodeTombstone?.(origin) ?? (envelope ? TOMBSTONE : []);
  }

  function emit(values: readonly unknown[], message: Message, output: ReaderOutput<unknown>): void {
    const wrap = envelope && wrapper(message, at, envelope);
    for (const value of values) output.emit(wrap ? wrap(value) : value);
  }

  return {
    from: at.usualOffset(),
    read(message, output) {
      const decoded = decode(message);
      if (Array.isArray(decoded)) return emit(decoded, message, output);
      return Promise.resolve(decoded).then((values) => emit(values, message, output));
    },
  };
}

function wrapper(
  message: Message,
  { topic, partition }: TopicPartition,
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
