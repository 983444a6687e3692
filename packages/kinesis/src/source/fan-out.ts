import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type KinesisClient, type StartingPosition, SubscribeToShardCommand } from '@aws-sdk/client-kinesis';
import { isNamed, isThrottled } from '../service/faults.ts';
import { ARRIVAL_MARGIN_MS } from './clock.ts';
import { backOff, bytesOf, explainRead, type Feed, type FeedContext, type Page } from './feed.ts';

/** Even an idle shard sends an event about every 5 s. */
const MAX_SILENCE_MS = 35_000;
/** An event that took this long to come had not been lying in a buffer. */
const FRESH_AFTER_MS = 1000;
/** A backlog comes at once. A shard that is slower than this does not keep the others from their turns. */
const TURN_MS = 250;

/** Reads shards through a consumer's subscriptions, renewing each when Kinesis ends it. */
export function fanOut({ view, budget, noteRefusal }: FeedContext, client: KinesisClient, consumer: string): Feed {
  /** Waits for room in memory, and with a backlog also for a turn. */
  async function whenAdmitted<R>(isBehind: boolean, pull: () => Promise<R>): Promise<R> {
    const { pulled } = await budget.admit(async () => {
      const pulled = pull();
      if (isBehind) await Promise.race([pulled, sleep(TURN_MS, undefined, { ref: false })]);
      return { pulled };
    });
    return pulled;
  }

  async function* subscription(shard: string, start: StartingPosition, signal: AbortSignal): AsyncGenerator<Page> {
    const ending = new AbortController();
    const link = addAbortListener(signal, () => ending.abort(signal.reason));
    const guarded = <R>(work: Promise<R>): Promise<R> => unlessSilent(work, ending.signal);
    /** The next event was sent no earlier than this. */
    let sentAfter = view.clock.now();
    try {
      const command = new SubscribeToShardCommand({ ConsumerARN: consumer, ShardId: shard, StartingPosition: start });
      const reply = await whenAdmitted(true, () => guarded(client.send(command, { abortSignal: ending.signal })));
      const events = reply.EventStream?.[Symbol.asyncIterator]();
      for (let behind: number | undefined; events; ) {
        const next = await whenAdmitted(behind !== 0, async () => {
          const askedAt = view.clock.now();
          const answer = await guarded(events.next());
          if (view.clock.now() - askedAt >= FRESH_AFTER_MS) sentAfter = askedAt;
          return answer;
        });
        if (next.done) return;
        const event = next.value.SubscribeToShardEvent;
        if (!event) continue;
        const { Records: records = [], ContinuationSequenceNumber: continuation, ChildShards: children } = event;
        behind = event.MillisBehindLatest;
        yield {
          records,
          bytes: bytesOf(records),
          reached: behind === 0 ? sentAfter : sentAfter - (behind ?? Infinity) - ARRIVAL_MARGIN_MS,
          isAtTip: behind === 0,
          continuation: continuation ?? undefined,
          isLast: !continuation,
          namesChildren: Boolean(children?.length),
        };
      }
    } finally {
      link[Symbol.dispose]();
      ending.abort();
    }
  }

  return async function* subscribe(shard, start, signal) {
    for (let refusals = 0; ; await backOff(++refusals, signal)) {
      let hasWorked = false;
      try {
        for await (const page of subscription(shard, start(), signal)) {
          [hasWorked, refusals] = [true, 0];
          yield page;
          if (page.isLast) return;
        }
        if (!hasWorked) throw timeout('the subscription ended before its first event');
      } catch (error) {
        // A shard refuses a second subscription for 5 s. One that broke is simply made again, which shows a lasting fault.
        if (isNamed(error, 'ResourceInUseException') || isThrottled(error)) noteRefusal(error as Error);
        else if (!hasWorked) throw await explainRead(error, 'SubscribeToShard', shard, view);
      }
    }
  };
}

const timeout = (message: string): Error => Object.assign(new Error(message), { name: 'TimeoutError' });

/** The SDK watches neither the signal nor the time once events have begun. */
function unlessSilent<R>(work: Promise<R>, signal: AbortSignal): Promise<R> {
  return new Promise<R>((resolve, reject) => {
    const stop = (): void => {
      clearTimeout(timer);
      link[Symbol.dispose]();
    };
    const fail = (reason: unknown): void => {
      stop();
      reject(reason);
    };
    const timer = setTimeout(
      () => fail(timeout(`the subscription was silent for ${MAX_SILENCE_MS / 1000} s`)),
      MAX_SILENCE_MS,
    );
    const link = addAbortListener(signal, () => fail(signal.reason));
    work.finally(stop).then(resolve, reject);
  });
}
