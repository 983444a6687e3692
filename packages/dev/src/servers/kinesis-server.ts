import {
  CreateStreamCommand,
  DescribeStreamSummaryCommand,
  GetRecordsCommand,
  GetShardIteratorCommand,
  KinesisClient,
  type KinesisClientConfig,
  ListShardsCommand,
} from '@aws-sdk/client-kinesis';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { waitFor } from '../testing/wait-for.ts';
import { LOOPBACK } from './ports.ts';

// On Node 20 the SDK prints a notice about its future releases, which would bury test and demo output.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

export interface StreamRecord {
  partitionKey: string;
  sequenceNumber: string;
  data: Buffer;
}

export type StreamContents = Record<string, StreamRecord[]>;

export interface KinesisServer {
  readonly endpoint: string;
  readonly port: number;
  /** For `new KinesisClient(config)`. Each read gives a new HTTP handler, so clients can be destroyed separately. */
  readonly clientConfig: KinesisClientConfig;
  /** A ready client, destroyed by `stop()`. */
  readonly client: KinesisClient;
  /** Creates a stream, waits until it is active and gives its name. */
  createStream(name?: string, shards?: number): Promise<string>;
  /** Waits until the stream is active, as it is again after a split or merge. */
  waitUntilActive(name: string): Promise<void>;
  /** Everything in the stream, in order, by shard id. Given an earlier result, it fetches only what came since. */
  readStream(name: string, earlier?: StreamContents): Promise<StreamContents>;
  stop(): Promise<void>;
}

/** A client configuration for an emulator: dummy credentials, and HTTP/1.1 because emulators lack HTTP/2. */
export function kinesisClientConfig(endpoint: string): KinesisClientConfig {
  return {
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
    defaultsMode: 'standard',
    requestHandler: new NodeHttpHandler(),
  };
}

/** Wraps an emulator that listens on `port`. */
export function kinesisServer(port: number, shutDown: () => Promise<void>): KinesisServer {
  const endpoint = `http://${LOOPBACK}:${port}`;
  // kinesis-local enforces the service's request rates.
  const client = new KinesisClient({ ...kinesisClientConfig(endpoint), maxAttempts: 10 });
  let streams = 0;
  let stopped: Promise<void> | undefined;

  async function waitUntilActive(name: string): Promise<void> {
    await waitFor(`stream ${name} to be active`, async () => {
      const summary = await client.send(new DescribeStreamSummaryCommand({ StreamName: name }));
      return summary.StreamDescriptionSummary?.StreamStatus === 'ACTIVE';
    });
  }

  return {
    endpoint,
    port,
    client,
    get clientConfig() {
      return kinesisClientConfig(endpoint);
    },
    waitUntilActive,
    async createStream(name = `stream-${++streams}`, shards = 1) {
      await client.send(new CreateStreamCommand({ StreamName: name, ShardCount: shards }));
      await waitUntilActive(name);
      return name;
    },
    async readStream(name, earlier = {}) {
      const records: StreamContents = {};
      for (const shard of await listShards(client, name)) {
        records[shard] = await readShard(client, name, shard, earlier[shard]);
      }
      return records;
    },
    stop() {
      client.destroy();
      stopped ??= shutDown();
      return stopped;
    },
  };
}

async function listShards(client: KinesisClient, stream: string): Promise<string[]> {
  const ids: string[] = [];
  let token: string | undefined;
  do {
    const page = await client.send(new ListShardsCommand(token ? { NextToken: token } : { StreamName: stream }));
    ids.push(...(page.Shards ?? []).map((shard) => shard.ShardId as string));
    token = page.NextToken;
  } while (token);
  return ids;
}

async function readShard(
  client: KinesisClient,
  stream: string,
  shard: string,
  earlier: StreamRecord[] = [],
): Promise<StreamRecord[]> {
  const records = [...earlier];
  const last = earlier.at(-1)?.sequenceNumber;
  let { ShardIterator: iterator } = await client.send(
    new GetShardIteratorCommand({
      StreamName: stream,
      ShardId: shard,
      ShardIteratorType: last ? 'AFTER_SEQUENCE_NUMBER' : 'TRIM_HORIZON',
      StartingSequenceNumber: last,
    }),
  );
  while (iterator) {
    const page = await client.send(new GetRecordsCommand({ ShardIterator: iterator }));
    if (!page.Records?.length) break;
    for (const record of page.Records) {
      records.push({
        partitionKey: record.PartitionKey as string,
        sequenceNumber: record.SequenceNumber as string,
        data: Buffer.from(record.Data as Uint8Array),
      });
    }
    iterator = page.NextShardIterator;
  }
  return records;
}
