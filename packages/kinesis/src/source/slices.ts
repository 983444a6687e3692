import type { _Record as KinesisRecord } from '@aws-sdk/client-kinesis';
import { type Part, unpackAggregate } from '../service/kpl.ts';
import { ARRIVAL_MARGIN_MS } from './clock.ts';
import type { Page } from './feed.ts';
import { compareSequences, FORMAT, type ShardPosition } from './positions.ts';

const MAX_SLICE_WEIGHT = 256 * 1024;
/** So that an aggregate of empty parts is cut too. */
const MESSAGE_OVERHEAD = 64;

/** An ordinary record, or one part of an aggregate. */
export interface Message extends Part {
  readonly sequence: string;
  readonly subSequence: number;
  readonly arrivedAt: number;
  readonly endsRecord: boolean;
}

export interface Slice {
  readonly messages: readonly Message[];
  readonly position: ShardPosition;
  readonly endsPage: boolean;
}

const arrivalOf = (record: KinesisRecord): number => record.ApproximateArrivalTimestamp?.getTime() ?? Date.now();

/** Cuts what a page holds beyond `from` into slices, at least one. A cut can fall inside an aggregate. */
export function* slicesOf(
  page: Page,
  from: ShardPosition,
  retentionHours: number,
  seenOpenAt: number | undefined,
): Generator<Slice, void> {
  const unread = page.records.filter((record) => isUnread(record, from));
  const after = (sequence: string, arrivedAt: number): ShardPosition => ({
    format: FORMAT,
    time: arrivedAt - ARRIVAL_MARGIN_MS,
    retentionHours,
    sequence,
    arrivedAt,
  });

  let messages: Message[] = [];
  let weight = 0;
  for (const record of unread) {
    const first = record.SequenceNumber === from.sequence ? (from.part as number) + 1 : 0;
    for (const message of messagesOf(record, first)) {
      if (weight >= MAX_SLICE_WEIGHT) {
        const { sequence, subSequence, arrivedAt, endsRecord } = messages.at(-1) as Message;
        const position = { ...after(sequence, arrivedAt), ...(!endsRecord && { part: subSequence }) };
        yield { messages, position, endsPage: false };
        [messages, weight] = [[], 0];
      }
      messages.push(message);
      weight += message.data.length + MESSAGE_OVERHEAD;
    }
  }
  const last = unread.at(-1);
  const position = last ? after(last.SequenceNumber as string, arrivalOf(last)) : { ...from, retentionHours };
  yield { messages, position: toEndOf(page, position, seenOpenAt), endsPage: true };
}

function isUnread({ SequenceNumber }: KinesisRecord, { sequence, part }: ShardPosition): boolean {
  const order = sequence === undefined ? 1 : compareSequences(SequenceNumber as string, sequence);
  return order > 0 || (order === 0 && part !== undefined);
}

function* messagesOf(record: KinesisRecord, first: number): Generator<Message, void> {
  const { Data: data = new Uint8Array(), PartitionKey: partitionKey } = record;
  const [sequence, arrivedAt] = [record.SequenceNumber as string, arrivalOf(record)];
  const parts = unpackAggregate(data) ?? [{ data, partitionKey, explicitHashKey: undefined, isDamaged: false }];
  for (let subSequence = first; subSequence < parts.length; subSequence++) {
    const endsRecord = subSequence === parts.length - 1;
    yield { sequence, subSequence, arrivedAt, endsRecord, ...(parts.at(subSequence) as Part) };
  }
}

function toEndOf(
  { reached, isAtTip, continuation, isLast }: Page,
  position: ShardPosition,
  seenOpenAt: number | undefined,
): ShardPosition {
  const { format, retentionHours, sequence } = position;
  // Children start from their parent's last time. That must not lie after it closed, as the time at its tip can.
  if (isLast) return { format, time: Math.min(position.time, seenOpenAt ?? Infinity), retentionHours, ended: true };
  const time = isAtTip && seenOpenAt === undefined ? position.time : Math.max(position.time, reached);
  const hasMoved =
    continuation !== undefined && (sequence === undefined || compareSequences(continuation, sequence) > 0);
  return hasMoved ? { format, time, retentionHours, sequence: continuation, arrivedAt: time } : { ...position, time };
}
