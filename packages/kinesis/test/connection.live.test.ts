import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { KinesisClient } from '@aws-sdk/client-kinesis';
import { freePort, serverForSuite, startKinesis } from '@tailrace/dev';
import { kinesisSink } from '@tailrace/kinesis';
import { afterAll, afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { defaultClient, describeStream } from '../src/service/stream.ts';
import { failure } from './stand-in.ts';
import { gate, insert, movableClock, openSink, rejection, setUp, user } from './support.ts';

const kinesis = await serverForSuite(startKinesis);
const emptyFolder = mkdtempSync(join(tmpdir(), 'tailrace-aws-'));
const fault = (kind, message) => ({ kind, message: expect.stringMatching(message) });

// The SDK must see only what a test sets, never the developer's own profile or role.
beforeEach(() => {
  const kept = /^AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|REGION|ENDPOINT_URL|EC2_METADATA_DISABLED)$/;
  for (const name of Object.keys(process.env)) {
    if (name.startsWith('AWS_') && !kept.test(name)) vi.stubEnv(name, undefined);
  }
  vi.stubEnv('AWS_CONFIG_FILE', join(emptyFolder, 'config'));
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', join(emptyFolder, 'credentials'));
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => rmSync(emptyFolder, { recursive: true }));

test.each([
  [{}, /stream: /],
  [{ stream: 'my stream' }, /stream: expected a name/],
  [{ stream: 'arn:aws:sqs:eu-west-1:000000000000:users' }, /ARN of a stream/],
  [{ stream: 'users', partitonKey: 'city' }, /partitonKey/],
  [{ stream: 'users', partitionKey: [] }, /partitionKey: /],
  [{ stream: 'users', partitionKey: 3 }, /partitionKey: expected a column name/],
  [{ stream: 'users', client: { region: 'eu-west-1' }, format: 'json' }, /expected a KinesisClient.*such as json\(\)/],
])('bad options are refused at once: %j', (options, message) => {
  expect(() => kinesisSink(options)).toThrow(message);
});

describe.skipIf(!kinesis)('clients', () => {
  test('the default one follows the environment to an HTTP/1.1 emulator, and is destroyed on close', async () => {
    vi.stubEnv('AWS_ENDPOINT_URL', kinesis.endpoint);
    const stream = await kinesis.createStream();
    const writer = await openSink({ stream });
    await writer.write([insert(user(1))]);
    expect(Object.values(await kinesis.readStream(stream)).flat()).toHaveLength(1);

    const destroy = vi.spyOn(KinesisClient.prototype, 'destroy');
    onTestFinished(() => destroy.mockRestore());
    await writer.close();
    expect(destroy).toHaveBeenCalledOnce();
  });

  test('an ARN is sent with each request and sets the region', async () => {
    const { standIn, stream, read } = await setUp(kinesis);
    vi.stubEnv('AWS_ENDPOINT_URL', standIn.endpoint);
    const arn = `arn:aws:kinesis:eu-north-1:000000000000:stream/${stream}`;
    const seen = [];
    standIn.onRequest = (_, input, headers) => void seen.push([input.StreamARN, headers.authorization.split('/')[2]]);
    await (await openSink({ stream: arn })).write([insert(user(1))]);
    expect(seen).toEqual(Array(2).fill([arn, 'eu-north-1']));
    expect(await read()).toHaveLength(1);
  });

  test("the user's own is not destroyed, on close or when opening fails", async () => {
    const { standIn, open } = await setUp(kinesis);
    const destroy = vi.spyOn(standIn.client, 'destroy');
    await (await open()).close();
    await rejection(open({ stream: 'absent' }));
    expect(destroy).not.toHaveBeenCalled();
  });

  test('the default one gives up on a server that never answers', async () => {
    const { standIn, stream } = await setUp(kinesis);
    vi.stubEnv('AWS_ENDPOINT_URL', standIn.endpoint);
    vi.stubEnv('AWS_MAX_ATTEMPTS', '1');
    standIn.onRequest = () => gate().opened;
    const client = defaultClient({ StreamName: stream }, { requestTimeout: 50 });
    const error = await rejection(describeStream(client, { StreamName: stream }, new AbortController().signal));
    expect(error).toMatchObject(fault('transient', /TimeoutError/));
  });

  test('one that speaks HTTP/2 to an emulator is told what to change', async () => {
    const client = new KinesisClient({ ...kinesis.clientConfig, requestHandler: undefined, maxAttempts: 1 });
    onTestFinished(() => client.destroy());
    expect(await rejection(openSink({ stream: 'users', client }))).toMatchObject(fault('config', /NodeHttpHandler/));
  });
});

describe.skipIf(!kinesis)('opening', () => {
  test('a missing stream', async () => {
    const error = await rejection(openSink({ stream: 'absent', client: kinesis.client }));
    expect(error).toMatchObject(fault('config', /"absent" does not exist.*create-stream/));
  });

  test.each([
    ['AWS_ACCESS_KEY_ID', 'auth', /no AWS credentials.*AWS_ACCESS_KEY_ID/],
    ['AWS_REGION', 'config', /no AWS region.*AWS_REGION/],
  ])('without %s', async (name, kind, message) => {
    vi.stubEnv('AWS_ENDPOINT_URL', kinesis.endpoint);
    vi.stubEnv(name, undefined);
    expect(await rejection(openSink({ stream: 'users' }))).toMatchObject(fault(kind, message));
  });

  test('an endpoint that is down is a passing fault', async () => {
    vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${await freePort()}`);
    vi.stubEnv('AWS_MAX_ATTEMPTS', '1');
    expect(await rejection(openSink({ stream: 'users' }))).toMatchObject(fault('transient', /ECONNREFUSED/));
  });

  test.each(['DescribeStreamSummary', 'PutRecords'])('denied access names kinesis:%s', async (denied) => {
    const { standIn, open } = await setUp(kinesis);
    standIn.onRequest = (action) => (action === denied ? failure(400, 'AccessDeniedException') : undefined);
    const error = await rejection(open().then((writer) => writer.write([insert(user(1))])));
    expect(error).toMatchObject(fault('auth', `Allow kinesis:${denied}`));
  });

  test('a refused signature does not show the session token that the reply quotes', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.onRequest = () => failure(400, 'InvalidSignatureException', 'x-amz-security-token:hunter2');
    const error = await rejection(open());
    expect(error).toMatchObject(fault('auth', /refused the credentials/));
    expect(inspect(error, { depth: 10, showHidden: true })).not.toContain('hunter2');
  });

  test.each([
    ['CREATING', 'transient', /being created/],
    ['DELETING', 'config', /being deleted/],
  ])('a stream that is %s', async (StreamStatus, kind, message) => {
    const { standIn, open } = await setUp(kinesis);
    standIn.summary = { StreamStatus };
    expect(await rejection(open())).toMatchObject(fault(kind, message));
  });

  test('a stream that ignores keys is refused unless the sink needs neither order nor aggregates', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.summary = { RecordDistributionStrategy: 'AUTO' };
    expect(await rejection(open())).toMatchObject(fault('config', /AUTO.*lose their order.*ordered: false/));
    expect(await rejection(open({ ordered: false, aggregate: true }))).toMatchObject(
      fault('config', /drop aggregates/),
    );
    await (await open({ ordered: false })).write([insert(user(1))]);
    expect(standIn.stored).toHaveLength(1);
  });

  test('a switch to ignoring keys is noticed a minute later', async () => {
    const { standIn, open } = await setUp(kinesis);
    const advance = movableClock();
    const writer = await open();
    standIn.summary = { RecordDistributionStrategy: 'AUTO' };
    advance(61_000);
    expect(await rejection(writer.write([insert(user(1))]))).toMatchObject(fault('config', /AUTO/));
  });

  test('the stream is checked against what the pipeline reads', async () => {
    const { stream, open } = await setUp(kinesis);
    const refuseIfCaptured = vi.fn();
    await open({}, { refuseIfCaptured });
    expect(refuseIfCaptured.mock.calls).toEqual([[{ system: 'arn:aws:kinesis:us-east-1:000000000000', name: stream }]]);
  });
});
