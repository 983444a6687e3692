import type { Cluster, Coordinated } from '../client/cluster.ts';
import { compressionType, type Link, REQUEST_TIMEOUT_MS } from '../client/kafkajs.ts';
import {
  byTopic,
  type OutgoingMessage,
  type ProducerIdentity,
  splitOf,
  type TopicPartition,
} from '../client/protocol.ts';
import type { SinkSettings } from './options.ts';
import type { Target } from './topics.ts';

interface Batch extends TopicPartition {
  readonly messages: OutgoingMessage[];
  bytes: number;
}

/** Upper bounds on what the protocol adds to a batch, a message and a header. */
const [BATCH_OVERHEAD, MESSAGE_OVERHEAD, HEADER_OVERHEAD] = [61, 36, 10];
const BATCH_BYTES = 2 ** 20;
const REQUEST_BYTES = 8 * 2 ** 20;
const SEQUENCES = 2 ** 31;

function sizeOf({ key, value, headers }: OutgoingMessage): number {
  let size = MESSAGE_OVERHEAD + (key?.length ?? 0) + (value?.length ?? 0);
  for (const name in headers) {
    for (const bytes of headers[name] ?? []) size += HEADER_OVERHEAD + Buffer.byteLength(name) + (bytes?.length ?? 0);
  }
  return size;
}

/** Messages on their way, cut into batches that their topics take. */
export class Shipment {
  readonly #queues = new Map<string, Batch[][]>();

  /** Throws if the topic would refuse the message even alone. */
  add({ name: topic, maxBatchBytes }: Target, partition: number, message: OutgoingMessage): void {
    const size = sizeOf(message);
    if (BATCH_OVERHEAD + size > maxBatchBytes) {
      throw new RangeError(
        `it takes ${BATCH_OVERHEAD + size} bytes, and max.message.bytes of topic "${topic}" is ${maxBatchBytes}`,
      );
    }
    const partitions = this.#queues.get(topic) ?? [];
    this.#queues.set(topic, partitions);
    partitions[partition] ??= [];
    const last = partitions[partition].at(-1);
    if (last && last.bytes + size <= Math.min(maxBatchBytes, BATCH_BYTES)) {
      last.messages.push(message);
      last.bytes += size;
    } else partitions[partition].push({ topic, partition, messages: [message], bytes: BATCH_OVERHEAD + size });
  }

  /** For each partition, its batches in order. */
  get queues(): Batch[][] {
    return [...this.#queues.values()].flat();
  }
}

/**
 * An idempotent producer, with transactions if it has a transactional id. A partition has one batch in flight, and a
 * repeat carries the same sequence number, so that a lost reply neither doubles nor reorders. After any failure it is
 * of no further use.
 */
export class Producer {
  /** When the open transaction first wrote. */
  openedAt: number | undefined;
  readonly #cluster: Cluster;
  readonly #identity: ProducerIdentity;
  readonly #compression: number;
  readonly #sequences = new Map<string, number>();
  readonly #enlisted = new Set<string>();

  private constructor(cluster: Cluster, identity: ProducerIdentity, compression: number) {
    this.#cluster = cluster;
    this.#identity = identity;
    this.#compression = compression;
  }

  /** With a transactional id, this fences its earlier holder and settles that one's last transaction. */
  static async start(cluster: Cluster, settings: SinkSettings, transactionalId?: string): Promise<Producer> {
    const { transactionTimeout, compression } = settings;
    const request = (link: Link) => link.requests.initProducerId({ transactionalId, transactionTimeout });
    const { producerId, producerEpoch } = await (transactionalId
      ? cluster.toCoordinator(transaction(transactionalId), `take the transactional id "${transactionalId}"`, request)
      : cluster.persist(() => cluster.toAny('start a producer', request)));
    return new Producer(cluster, { transactionalId, producerId, producerEpoch }, compressionType(compression));
  }

  /** Resolves once all in-sync replicas have everything. `alsoEnlist` saves a later round trip in this transaction. */
  async send(shipment: Shipment, alsoEnlist: readonly TopicPartition[] = []): Promise<void> {
    let { queues } = shipment;
    await this.#enlist([...queues.map(([first]) => first as Batch), ...alsoEnlist]);
    for (; queues.length > 0; queues = queues.filter((queue) => queue.length > 0)) {
      const round: Batch[] = [];
      let bytes = 0;
      for (const queue of queues) {
        if (bytes >= REQUEST_BYTES) break;
        const batch = queue.shift() as Batch;
        round.push(batch);
        bytes += batch.bytes;
      }
      await this.#produce(round);
    }
  }

  async end(outcome: 'commit' | 'abort'): Promise<void> {
    const { transactionalId } = this.#identity;
    if (!transactionalId || this.#enlisted.size === 0) return;
    await this.#cluster.toCoordinator(transaction(transactionalId), `${outcome} a transaction`, ({ requests }) =>
      requests.endTxn({ ...this.#identity, transactionResult: outcome === 'commit' }),
    );
    this.#enlisted.clear();
    this.openedAt = undefined;
  }

  async #enlist(partitions: readonly TopicPartition[]): Promise<void> {
    const { transactionalId } = this.#identity;
    const fresh = partitions.filter((partition) => !this.#enlisted.has(splitOf(partition)));
    if (!transactionalId || fresh.length === 0) return;
    this.openedAt ??= performance.now();
    const topics = byTopic(fresh, ({ partition }) => partition);
    await this.#cluster.toCoordinator(transaction(transactionalId), 'add to a transaction', ({ requests }) =>
      requests.addPartitionsToTxn({ ...this.#identity, topics }),
    );
    for (const partition of fresh) this.#enlisted.add(splitOf(partition));
  }

  async #produce(round: readonly Batch[]): Promise<void> {
    const numbered = round.map((batch) => {
      const firstSequence = this.#sequences.get(splitOf(batch)) ?? 0;
      this.#sequences.set(splitOf(batch), (firstSequence + batch.messages.length) % SEQUENCES);
      return { ...batch, firstSequence };
    });
    const names = [...new Set(round.map(({ topic }) => `"${topic}"`))];
    await this.#cluster.toLeaders(numbered, `write to topic ${names.slice(0, 5).join(' or ')}`, ({ requests }, led) =>
      requests.produce({
        ...this.#identity,
        timeout: REQUEST_TIMEOUT_MS / 2,
        compression: this.#compression,
        topicData: byTopic(led, (batch) => batch),
      }),
    );
  }
}

const transaction = (id: string): Coordinated => ({ kind: 'transaction', id });
