import { setTimeout as sleep } from 'node:timers/promises';
import { GetRecordsCommand, GetShardIteratorCommand, type StartingPosition } from '@aws-sdk/client-kinesis';
import { isNamed, isThrottled } from '../service/faults.ts';
import { ARRIVAL_MARGIN_MS } from './clock.ts';
import { backOff, bytesOf, CALL_INTERVAL_MS, explainRead, type Feed, type FeedContext, type Page } from './feed.ts';

/** What a shard may be read at in a second, which is also the size that pages aim for. */
const BYTES_PER_SECOND = 2 * 1024 * 1024;
const MAX_RECORDS = 10_000;
/** Until the size of a shard's records is known. */
const FIRST_RECORDS = 100;

export interface Pace {
  /** Milliseconds between calls on a shard that has nothing more. */
  readonly interval: number;
  /** Whether someone waits for shards to be read beyond this time. */
  readonly isAwaitedAfter: (time: number) => boolean;
}

/** Reads shards with GetRecords, within each one's limits on calls and bytes. */
export function polling({ view, budget, noteRefusal }: FeedContext, pace: Pace): Feed {
  const { client, address, clock } = view;

  async function iteratorAt(shard: string, start: StartingPosition, abortSignal: AbortSignal): Promise<string> {
    const command = new GetShardIteratorCommand({
      ...address,
      ShardId: shard,
      ShardIteratorType: start.Type,
      StartingSequenceNumber: start.SequenceNumber,
      Timestamp: start.Timestamp,
    });
    return (await client.send(command, { abortSignal })).ShardIterator as string;
  }

  async function fetchPage(iterator: string, limit: number, abortSignal: AbortSignal) {
    const sentAt = clock.now();
    const command = new GetRecordsCommand({ StreamARN: address.StreamARN, ShardIterator: iterator, Limit: limit });
    const reply = await client.send(command, { abortSignal });
    const { Records: records = [], NextShardIterator: next, MillisBehindLatest: behind } = reply;
    const bytes = bytesOf(records);
    // A page that was cut short by its size can have more records of the same instant behind it.
    const isAtTip = behind === 0 && records.length < limit && bytes < BYTES_PER_SECOND;
    const reached = isAtTip ? sentAt : behind && records.length === 0 ? sentAt - behind - ARRIVAL_MARGIN_MS : -Infinity;
    const page: Page = {
      records,
      bytes,
      reached,
      isAtTip,
      isLast: !next,
      namesChildren: Boolean(reply.ChildShards?.length),
    };
    return { page, next };
  }

  async function rest(
    shard: string,
    { bytes, reached, isAtTip }: Page,
    since: number,
    signal: AbortSignal,
  ): Promise<void> {
    const allowance = Math.max(CALL_INTERVAL_MS, (bytes / BYTES_PER_SECOND) * 1000);
    for (;;) {
      const isIdle = isAtTip && view.isOpen(shard) && !pace.isAwaitedAfter(reached);
      const pause = isIdle ? Math.max(pace.interval, allowance) : allowance;
      const left = since + pause - performance.now();
      if (left <= 0) return;
      await sleep(Math.min(left, CALL_INTERVAL_MS), undefined, { signal });
    }
  }

  return async function* poll(shard, start, signal) {
    let iterator: string | undefined;
    let limit = FIRST_RECORDS;
    for (let refusals = 0; ; ) {
      let fetched: Awaited<ReturnType<typeof fetchPage>>;
      try {
        fetched = await budget.admit(async () => {
          signal.throwIfAborted();
          iterator ??= await iteratorAt(shard, start(), signal);
          return fetchPage(iterator, limit, signal);
        });
      } catch (error) {
        if (isNamed(error, 'ExpiredIteratorException')) iterator = undefined;
        else if (isThrottled(error)) noteRefusal(error as Error);
        else throw await explainRead(error, iterator ? 'GetRecords' : 'GetShardIterator', shard, view);
        await backOff(++refusals, signal);
        continue;
      }
      const fetchedAt = performance.now();
      const { page, next } = fetched;
      const { length } = page.records;
      if (length > 0) limit = Math.min(Math.ceil((BYTES_PER_SECOND * length) / (page.bytes + 1)), MAX_RECORDS);
      [iterator, refusals] = [next, 0];
      yield page;
      if (page.isLast) return;
      await rest(shard, page, fetchedAt, signal);
    }
  };
}
