import { createHash } from 'node:crypto';
import { ListShardsCommand, MergeShardsCommand, PutRecordsCommand, SplitShardCommand } from '@aws-sdk/client-kinesis';
import { kinesisSource } from '@tailrace/kinesis';
import protobuf from 'protobufjs';
import { afterTest } from '../after-test.ts';
import { startStandIn } from '../stand-in.ts';

export const HOUR = 3_600_000;
export const logger = { debug() {}, info() {}, warn() {}, error() {} };
export const shardId = (number) => `shardId-${String(number).padStart(12, '0')}`;
export const numbers = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
export const text = { decode: (bytes) => [Buffer.from(bytes).toString()] };
export const contextOf = (fields = {}) => ({
  pipeline: 'shop',
  id: 'clicks',
  logger,
  signal: new AbortController().signal,
  ...fields,
});

/** Opens a source as the runtime does in a process that is alone. */
export async function tap(source, from = {}, context = {}) {
  const own = async () => state.positions;
  const state = { positions: from, records: [], undecodable: [], chunks: [] };
  const splits = { share: (all) => all, claim: own, peek: own };
  const reader = await source.open(contextOf({ positions: from, afterReset: false, replay: 0, splits, ...context }));
  afterTest(() => reader.close());

  async function until(isDone) {
    while (!isDone()) {
      const chunk = await reader.read();
      const positions = Object.entries({ ...state.positions, ...chunk.positions });
      state.positions = JSON.parse(JSON.stringify(Object.fromEntries(positions.filter(([, at]) => at !== null))));
      state.chunks.push(chunk);
      state.records = state.records.concat(chunk.records);
      state.undecodable.push(...(chunk.undecodable ?? []));
    }
    return state.records;
  }
  return Object.assign(state, {
    reader,
    until,
    take: (count) => until(() => state.records.length >= count),
    async drain() {
      const hasReached = await reader.head();
      return until(() => hasReached(state.positions));
    },
    /** Reads all there is, and gives the positions to go on from. */
    async finish() {
      await state.drain();
      await reader.close();
      return state.positions;
    },
  });
}

/** Writes to a stream and reshards it. A value that is not bytes is written as JSON. */
export function producer(kinesis, stream) {
  const send = (command) => kinesis.client.send(command);
  const StreamName = stream;
  const openShards = async () =>
    (await send(new ListShardsCommand({ StreamName }))).Shards.filter(
      (shard) => !shard.SequenceNumberRange.EndingSequenceNumber,
    )
      .map(({ ShardId, HashKeyRange: range }) => ({
        id: ShardId,
        first: BigInt(range.StartingHashKey),
        last: BigInt(range.EndingHashKey),
      }))
      .sort((a, b) => Number(a.first - b.first));

  return {
    openShards,
    /** Both emulators keep the order within a request. */
    async put(values, keyOf = () => 'key') {
      const results = [];
      for (let start = 0; start < values.length; start += 500) {
        const Records = values.slice(start, start + 500).map((value) => ({
          PartitionKey: keyOf(value),
          Data: value instanceof Uint8Array ? value : Buffer.from(JSON.stringify(value)),
        }));
        results.push(...(await send(new PutRecordsCommand({ StreamName, Records }))).Records);
      }
      return results.map(({ SequenceNumber }) => SequenceNumber);
    },
    /** Halves the open shard at this place in the order of hash keys. */
    async split(place = 0) {
      const { id, first, last } = (await openShards())[place];
      await send(new SplitShardCommand({ StreamName, ShardToSplit: id, NewStartingHashKey: `${(first + last) / 2n}` }));
      await kinesis.waitUntilActive(stream);
    },
    async merge(place = 0) {
      const [one, next] = (await openShards()).slice(place);
      await send(new MergeShardsCommand({ StreamName, ShardToMerge: one.id, AdjacentShardToMerge: next.id }));
      await kinesis.waitUntilActive(stream);
    },
  };
}

/** A new stream, and sources that read it through a stand-in. */
export async function setUp(kinesis, shards = 1, start = startStandIn) {
  const stream = await kinesis.createStream(undefined, shards);
  const standIn = await start(kinesis, { maxAttempts: 1 });
  const source = (options) => kinesisSource({ stream, client: standIn.client, pollInterval: 200, ...options });
  return {
    stream,
    standIn,
    source,
    ...producer(kinesis, stream),
    open: (options, positions, context) => tap(source(options), positions, context),
    callsOf: (action) => standIn.calls.filter((call) => call.action === action),
  };
}

/** Answers the first requests of an action from a list. */
export function script(standIn, action, replies) {
  standIn.onRequest = (asked) => (asked === action ? replies.shift() : undefined);
}

const Aggregate = protobuf
  .parse(`syntax = "proto2";
    message Aggregate { repeated string keys = 1; repeated string hashKeys = 2; repeated Part parts = 3; }
    message Part { optional uint64 key = 1; optional uint64 hashKey = 2; optional bytes data = 3; repeated Tag tags = 4; }
    message Tag { required string key = 1; optional string value = 2; }`)
  .root.lookupType('Aggregate');

export const framed = (message) =>
  Buffer.concat([Buffer.from('f3899ac2', 'hex'), message, createHash('md5').update(message).digest()]);
export const aggregate = (fields) => framed(Aggregate.encode(fields).finish());
export const aggregateOf = (values) =>
  aggregate({ keys: ['inner'], parts: values.map((value) => ({ key: 0, data: Buffer.from(JSON.stringify(value)) })) });
