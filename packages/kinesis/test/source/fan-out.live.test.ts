import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ListStreamConsumersCommand, RegisterStreamConsumerCommand } from '@aws-sdk/client-kinesis';
import { serverForSuite, startKinesisLocal, waitFor } from '@tailrace/dev';
import { kinesisSource } from '@tailrace/kinesis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { failure } from '../stand-in.ts';
import { rejection } from '../support.ts';
import { startFanOut } from './fan-out-stand-in.ts';
import { aggregateOf, contextOf, numbers, setUp, shardId, tap } from './support.ts';

const kinesis = await serverForSuite(() =>
  startKinesisLocal({ REGISTER_STREAM_CONSUMER_DURATION: '1ms', DEREGISTER_STREAM_CONSUMER_DURATION: '1ms' }),
);
const fanOut = true;
const arnOf = (stream) => `arn:aws:kinesis:us-east-1:000000000000:stream/${stream}`;
const startsOf = ({ subscriptions }) => subscriptions.map(({ input }) => input.StartingPosition);
const after = (SequenceNumber) => ({ Type: 'AFTER_SEQUENCE_NUMBER', SequenceNumber });

const record = (sequence, value = sequence) => ({
  SequenceNumber: String(sequence),
  PartitionKey: 'key',
  Data: Buffer.from(JSON.stringify(value)).toString('base64'),
  ApproximateArrivalTimestamp: Date.now() / 1000,
});
const event = (sequence, value) => ({ Records: [record(sequence, value)], ContinuationSequenceNumber: `${sequence}` });

/** A stream whose subscriptions are played by these functions, one each. */
async function scripted(...plays) {
  const rig = await setUp(kinesis, 1, startFanOut);
  rig.standIn.onSubscribe = async (subscription) => {
    const reply = await plays.shift()?.(subscription);
    return reply?.status ? reply : true;
  };
  return rig;
}

async function consumersOf(stream) {
  const { Consumers } = await kinesis.client.send(new ListStreamConsumersCommand({ StreamARN: arnOf(stream) }));
  return Consumers.filter(({ ConsumerStatus }) => ConsumerStatus !== 'DELETING').map(
    ({ ConsumerName }) => ConsumerName,
  );
}

describe.skipIf(!kinesis)('enhanced fan-out', () => {
  test('the default client registers a consumer, reads through a split and to the head, and retires it', async () => {
    const { stream, standIn, put, split } = await setUp(kinesis, 1, startFanOut);
    vi.stubEnv('AWS_ENDPOINT_URL', standIn.endpoint);
    onTestFinished(() => vi.unstubAllEnvs());
    const source = kinesisSource({ stream, fanOut });
    await put([1, aggregateOf([2, 3])]);
    const reading = await tap(source);
    await reading.take(3);
    await split();
    await put([4, 5]);

    expect(await reading.drain()).toEqual(numbers(1, 5));
    expect(new Set(standIn.calls.map(({ action }) => action))).toEqual(new Set(['SubscribeToShard']));
    await reading.reader.close();
    await waitFor('the subscriptions to close', () => standIn.subscriptions.every(({ stream }) => stream.closed));

    expect(await consumersOf(stream)).toEqual(['tailrace.shop.clicks']);
    await source.retire(contextOf());
    await source.retire(contextOf());
    await kinesisSource({ stream: 'deleted', fanOut }).retire(contextOf());
    expect(await consumersOf(stream)).toEqual([]);
  });

  test('a consumer that is named must exist, and is never removed', async () => {
    const { stream, source, open, put } = await setUp(kinesis, 1, startFanOut);
    expect(await rejection(open({ fanOut: 'mine' }))).toMatchObject({
      kind: 'config',
      message: expect.stringContaining('no consumer named "mine"'),
    });
    await kinesis.client.send(new RegisterStreamConsumerCommand({ StreamARN: arnOf(stream), ConsumerName: 'mine' }));
    await put([1]);
    expect(await (await open({ fanOut: 'mine' })).take(1)).toEqual([1]);
    await source({ fanOut: 'mine' }).retire(contextOf());
    expect(await consumersOf(stream)).toEqual(['mine']);
  });

  test('a subscription that ends, fails, breaks or is refused is made again after its continuation number', async () => {
    const { open, standIn } = await scripted(
      ({ send, stream }) => {
        send(event(9));
        send({ ContinuationSequenceNumber: '15' });
        stream.end();
      },
      () => failure(400, 'ResourceInUseException'),
      ({ send, fail }) => {
        send(event(20));
        fail('InternalFailureException');
      },
      async ({ send, stream }) => {
        send(event(100));
        await waitFor('the event to be read', () => reading.records.includes(100));
        stream.session.destroy();
      },
      ({ send }) => send(event(101)),
    );
    const reading = await open({ fanOut });
    expect(await reading.take(4)).toEqual([9, 20, 100, 101]);
    expect(startsOf(standIn)).toEqual([{ Type: 'TRIM_HORIZON' }, after('15'), after('15'), after('20'), after('100')]);
  });

  test("an idle shard's continuation number is checkpointed", async () => {
    const { open, standIn } = await scripted(
      ({ send }) => send({ ContinuationSequenceNumber: '77' }),
      ({ send }) => send(event(78)),
    );
    const first = await open({ fanOut });
    await first.until(() => first.positions[shardId(0)]?.sequence);
    await first.reader.close();
    await (await open({ fanOut }, first.positions)).take(1);
    expect(startsOf(standIn)[1]).toEqual(after('77'));
  });

  test('a subscription that falls silent is made again', async () => {
    const { open } = await scripted(
      ({ send }) => send(event(1)),
      ({ send }) => send(event(2)),
    );
    const reading = await open({ fanOut });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
    await reading.take(1);
    await waitFor('the wait for the next event', () => vi.getTimerCount() > 0);
    vi.advanceTimersByTime(35_000);
    expect(await reading.take(2)).toEqual([1, 2]);
  });

  test('while nothing is read, the stream is held back', async () => {
    let sent = 0;
    const { open } = await scripted(async ({ send, stream }) => {
      while (sent < 30) if (!send(event(++sent, String(sent).padEnd(200_000)))) await once(stream, 'drain');
    });
    const reading = await open({ fanOut });
    await reading.take(1);
    await sleep(400);
    expect(sent).toBeLessThan(6);
    expect((await reading.take(30)).map(Number)).toEqual(numbers(1, 30));
  });

  test.each([
    ['is denied', () => failure(400, 'AccessDeniedException'), 'auth', /kinesis:SubscribeToShard on the consumer/],
    ['fails at once', ({ fail }) => fail('KMSDisabledException'), 'config', /KMS key is enabled/],
  ])('a subscription that %s is reported', async (_, play, kind, message) => {
    const { open } = await scripted(play);
    const error = await rejection((await open({ fanOut })).take(1));
    expect(error).toMatchObject({ kind, message: expect.stringMatching(message) });
  });
});
