import { setTimeout as sleep } from 'node:timers/promises';
import { type KinesisClient, type Shard as ListedShard, ListShardsCommand } from '@aws-sdk/client-kinesis';
import { TailraceError } from '@tailrace/core';
import { explain } from '../service/faults.ts';
import { describeStream, type StreamAddress, type StreamSummary } from '../service/stream.ts';
import { ARRIVAL_MARGIN_MS, StreamClock } from './clock.ts';
import type { Shard } from './lineage.ts';
import { type Origin, RESET_REMEDY } from './positions.ts';

const HASH_KEYS = 2n ** 128n;
const LISTING_ATTEMPTS = 5;
const RELISTING_PAUSE_MS = 200;

/** What is known of a stream: its settings, its shards and its clock. */
export class StreamView {
  readonly client: KinesisClient;
  readonly address: StreamAddress;
  readonly name: string;
  readonly clock = new StreamClock();
  summary: StreamSummary;
  shards: readonly Shard[] = [];
  listedAt = -Infinity;
  readonly #signal: AbortSignal;
  #open = new Set<string>();
  #sole = new Set<string>();
  #seenOpenAt = new Map<string, number | undefined>();

  private constructor(client: KinesisClient, address: StreamAddress, summary: StreamSummary, signal: AbortSignal) {
    this.client = client;
    this.address = address;
    this.name = address.StreamName;
    this.summary = summary;
    this.#signal = signal;
  }

  static async open(client: KinesisClient, address: StreamAddress, signal: AbortSignal): Promise<StreamView> {
    const view = new StreamView(client, address, await describeStream(client, address, signal), signal);
    await view.#list();
    return view;
  }

  async refresh(): Promise<void> {
    const earlier = this.summary;
    this.summary = await describeStream(this.client, this.address, this.#signal, false);
    this.requireSameAs(earlier);
    await this.#list();
  }

  requireSameAs({ arn, createdAt }: Pick<Origin, 'arn' | 'createdAt'>): void {
    if (arn !== this.summary.arn) {
      throw new TailraceError('position', `its positions belong to ${arn}, not to ${this.summary.arn}`, {
        remedy: `Name that stream again, give this source another id, or ${RESET_REMEDY}`,
      });
    }
    if (createdAt === this.summary.createdAt) return;
    const when = new Date(this.summary.createdAt).toISOString();
    throw new TailraceError(
      'position',
      `stream "${this.name}" was deleted and created again at ${when}, so its positions are gone`,
      { remedy: `To read the new stream, ${RESET_REMEDY}` },
    );
  }

  /** As of the last list. */
  isOpen(shard: string): boolean {
    return this.#open.has(shard);
  }

  /** Whether a shard holds every key, so that all others come wholly before or after it. */
  isSole(shard: string): boolean {
    return this.#sole.has(shard);
  }

  async isClosedNow(shard: string): Promise<boolean> {
    if (this.isOpen(shard)) await this.refresh();
    return !this.isOpen(shard);
  }

  /** The last time at which a shard is known to have been open, and so to have had no children. */
  seenOpenAt(shard: string): number | undefined {
    return this.#seenOpenAt.get(shard);
  }

  async #list(): Promise<void> {
    const startedAt = performance.now();
    let shards = await this.#listOnce();
    // During resharding a list can miss shards, which must not be taken for expired ones.
    for (let attempt = 1; !coversAllKeys(shards.filter(isOpen)); attempt++) {
      if (attempt === LISTING_ATTEMPTS) {
        throw new TailraceError('transient', `the list of the shards of stream "${this.name}" is incomplete`);
      }
      await sleep(RELISTING_PAUSE_MS, undefined, { signal: this.#signal });
      shards = await this.#listOnce();
    }
    this.shards = shards.map((shard) => ({
      id: shard.ShardId as string,
      parents: [shard.ParentShardId, shard.AdjacentParentShardId].flatMap((parent) => parent ?? []),
    }));
    this.listedAt = performance.now();
    const time = this.clock.now() - (this.listedAt - startedAt) - ARRIVAL_MARGIN_MS;
    this.#open = new Set(shards.filter(isOpen).map(({ ShardId }) => ShardId as string));
    this.#sole = new Set(shards.filter((shard) => coversAllKeys([shard])).map(({ ShardId }) => ShardId as string));
    this.#seenOpenAt = new Map(
      this.shards.map(({ id }) => [id, this.isOpen(id) ? Math.floor(time) : this.seenOpenAt(id)]),
    );
  }

  async #listOnce(): Promise<ListedShard[]> {
    const shards: ListedShard[] = [];
    let token: string | undefined;
    do {
      // A token cannot be sent together with the stream's name.
      const command = new ListShardsCommand(
        token ? { NextToken: token, StreamARN: this.address.StreamARN } : this.address,
      );
      command.middlewareStack.add(
        (next) => async (args) => {
          const sentAt = Date.now();
          const result = await next(args);
          this.clock.note(Object(result.response).headers?.date, sentAt);
          return result;
        },
        { step: 'deserialize' },
      );
      const page = await this.client.send(command, { abortSignal: this.#signal }).catch((error: unknown) => {
        throw explain(error, 'ListShards', this.name);
      });
      shards.push(...(page.Shards ?? []));
      token = page.NextToken;
    } while (token);
    return shards;
  }
}

const isOpen = ({ SequenceNumberRange }: ListedShard): boolean => !SequenceNumberRange?.EndingSequenceNumber;

function coversAllKeys(shards: readonly ListedShard[]): boolean {
  const ranges = shards.map(({ HashKeyRange: range }) => ({
    first: BigInt(range?.StartingHashKey ?? 0),
    last: BigInt(range?.EndingHashKey ?? HASH_KEYS),
  }));
  let next = 0n;
  for (const { first, last } of ranges.sort((a, b) => Number(a.first - b.first))) {
    if (first <= next && last >= next) next = last + 1n;
  }
  return next >= HASH_KEYS;
}
