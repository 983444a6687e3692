import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Resource, TailraceError } from '@tailrace/core';
import { explain, hasCode, KafkaFault, NEEDS_FRESH_START } from './faults.ts';
import { errorFor, Link } from './kafkajs.ts';
import { type ConnectionSettings, parseAddress } from './options.ts';
import { groupBy, type MetadataResponse, splitOf, type TopicPartition } from './protocol.ts';

export interface Topic {
  readonly name: string;
  /** Differs for a topic that was deleted and created again. Before Kafka 2.8 it only tells clusters apart. */
  readonly id: string;
  readonly isInternal: boolean;
  /** The leader of each partition. */
  readonly leaders: readonly number[];
}

/** A broker answers a connection's requests in order, so requests that wait there have connections of their own. */
export type Lane = 'quick' | 'fetch' | 'group';

export interface Coordinated {
  readonly kind: 'group' | 'transaction';
  readonly id: string;
}

/** How long a leader or coordinator may be away before the runtime hears of it. An election takes less. */
export const PATIENCE_MS = 10_000;
const UNKNOWN_TOPIC = 3;
const LEADER_NOT_AVAILABLE = 5;
const TLS_ALERT = Buffer.from([0x15, 0x03]);

export const partitionsOf = ({ name, leaders }: Topic): TopicPartition[] =>
  leaders.map((_, partition) => ({ topic: name, partition }));

const addressOf = ({ host, port }: { host: string; port: number }): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

/** Connections to one cluster, and what is known of its brokers, topics and coordinators. */
export class Cluster {
  id = '';
  readonly #settings: ConnectionSettings;
  readonly #closing = new AbortController();
  readonly #links = new Map<string, { link: Link; connected: Promise<void> }>();
  readonly #topics = new Map<string, Topic>();
  readonly #coordinators = new Map<string, string>();
  #brokers = new Map<number, string>();
  #controller = -1;
  #lastAnswered: string | undefined;

  private constructor(settings: ConnectionSettings) {
    this.#settings = settings;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Connects and sets something up. If that fails, or `signal` aborts at any time, the connections are closed. */
  static async open<R>(
    settings: ConnectionSettings,
    signal: AbortSignal,
    setUp: (cluster: Cluster) => Promise<R>,
  ): Promise<R> {
    const cluster = new Cluster(settings);
    signal.throwIfAborted();
    signal.addEventListener('abort', () => cluster.close(), { signal: cluster.#closing.signal });
    try {
      await cluster.#greet();
      return await setUp(cluster);
    } catch (error) {
      cluster.close();
      throw error;
    }
  }

  /** Connects for one piece of work. */
  static use<R>(settings: ConnectionSettings, signal: AbortSignal, work: (cluster: Cluster) => Promise<R>): Promise<R> {
    return Cluster.open(settings, signal, (cluster) => work(cluster).finally(() => cluster.close()));
  }

  get controller(): string {
    return this.#brokers.get(this.#controller) ?? (this.#lastAnswered as string);
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  close(): void {
    this.#closing.abort();
    for (const { link } of this.#links.values()) link.close();
  }

  resource(topic: string): Resource {
    return { system: `kafka:${this.id}`, name: topic };
  }

  /** Ends with a fault as soon as the cluster is closed. */
  async pause(milliseconds: number): Promise<void> {
    await sleep(milliseconds, undefined, { signal: this.#closing.signal }).catch(() => this.#refuseIfClosed());
  }

  /** Repeats an attempt while leaders and coordinators move. */
  async persist<R>(attempt: (isRepeat: boolean) => Promise<R>): Promise<R> {
    let giveUpAt: number | undefined;
    for (let delay = 2; ; delay = Math.min(delay * 2, 500)) {
      try {
        return await attempt(giveUpAt !== undefined);
      } catch (error) {
        giveUpAt ??= performance.now() + PATIENCE_MS;
        const passes = error instanceof TailraceError && error.kind === 'transient';
        if (!passes || hasCode(error, ...NEEDS_FRESH_START) || performance.now() > giveUpAt) throw error;
      }
      await this.pause(delay);
    }
  }

  /** Asks anew about these topics, or all. Those that do not exist are left out. */
  describe(names?: readonly string[]): Promise<Topic[]> {
    return this.persist(() => this.#describe(names));
  }

  /** As last described. */
  topic(name: string): Topic | undefined {
    return this.#topics.get(name);
  }

  /** As last described; undefined during an election. */
  leaderOf({ topic, partition }: TopicPartition): string | undefined {
    return this.#brokers.get(this.#topics.get(topic)?.leaders[partition] ?? -1);
  }

  /** Sends each leader one request for its partitions, until all have answered. */
  async toLeaders<P extends TopicPartition>(
    partitions: readonly P[],
    action: string,
    request: (link: Link, partitions: P[]) => Promise<unknown>,
  ): Promise<void> {
    const waiting = new Set(partitions);
    await this.persist(async (isRepeat) => {
      if (isRepeat) await this.#describe([...new Set(partitions.map(({ topic }) => topic))]);
      const calls = Array.from(
        groupBy(waiting, (partition) => this.leaderOf(partition)),
        async ([leader, led]) => {
          if (!leader)
            throw new TailraceError('transient', `could not ${action}: ${splitOf(led[0] as P)} has no leader`);
          await this.call(leader, action, (link) => request(link, led));
          for (const partition of led) waiting.delete(partition);
        },
      );
      for (const outcome of await Promise.allSettled(calls)) if (outcome.status === 'rejected') throw outcome.reason;
    });
  }

  toCoordinator<R>(of: Coordinated, action: string, request: (link: Link) => Promise<R>, lane?: Lane): Promise<R> {
    const name = `${of.kind} ${of.id}`;
    const query = { groupId: of.id, coordinatorType: of.kind === 'group' ? 0 : 1 };
    return this.persist(async () => {
      const address =
        this.#coordinators.get(name) ??
        addressOf((await this.toAny(action, (link) => link.requests.findGroupCoordinator(query))).coordinator);
      this.#coordinators.set(name, address);
      return this.call(address, action, request, lane).catch((error: unknown) => {
        if (!hasCode(error, 'CONCURRENT_TRANSACTIONS')) this.#coordinators.delete(name);
        throw error;
      });
    });
  }

  /** Tries each broker once, until one answers. */
  async toAny<R>(action: string, request: (link: Link) => Promise<R>): Promise<R> {
    let failure: unknown;
    for (const address of new Set([this.#lastAnswered, ...this.#brokers.values(), ...this.#settings.brokers])) {
      if (!address) continue;
      try {
        const reply = await this.call(address, action, request);
        this.#lastAnswered = address;
        return reply;
      } catch (error) {
        if (error instanceof KafkaFault || (error as TailraceError).kind !== 'transient') throw error;
        failure ??= error;
      }
    }
    throw failure;
  }

  /** One request to one broker. `action` completes "could not". */
  async call<R>(
    address: string,
    action: string,
    request: (link: Link) => Promise<R>,
    lane: Lane = 'quick',
  ): Promise<R> {
    this.#refuseIfClosed();
    const { link, connected } = this.#linkTo(address, lane);
    try {
      await connected;
      return await request(link);
    } catch (error) {
      const fault = explain(error, action, address);
      // After a timeout the reply may still come, and would hold up those behind it.
      if (!(fault instanceof KafkaFault)) link.close();
      if (!link.greeting?.equals(TLS_ALERT)) throw fault;
      throw new TailraceError('config', `the listener at ${address} speaks TLS`, { remedy: 'Set the option tls.' });
    }
  }

  #linkTo(address: string, lane: Lane): { link: Link; connected: Promise<void> } {
    const name = `${lane} ${address}`;
    const known = this.#links.get(name);
    if (known?.link.isUsable) return known;
    known?.link.close();
    const target = parseAddress(this.#settings.reach?.(address) ?? address);
    if (!target) {
      throw new TailraceError('config', `the broker ${address} has no usable address`, {
        remedy: 'Have reach() return host:port for it.',
      });
    }
    const link = new Link(target, this.#settings);
    // The socket is made a moment later, by when the cluster may have been closed.
    const connected = link.connect().then(() => (this.isClosed ? link.close() : undefined));
    connected.catch(() => link.close());
    this.#links.set(name, { link, connected });
    return { link, connected };
  }

  /** A listener that wants a login hangs up on a client without one, which looks like any lost connection. */
  async #greet(): Promise<void> {
    try {
      await this.#describe([]);
    } catch (error) {
      if (this.#settings.sasl || !String(error).includes('Closed connection')) throw error;
      const mechanisms = await this.toAny('connect', (link) => link.mechanisms()).catch(() => []);
      if (mechanisms.length === 0) throw error;
      throw new TailraceError('auth', 'the brokers ask for a login', {
        remedy: `Set the option sasl, with one of these mechanisms: ${mechanisms.join(', ').toLowerCase()}.`,
      });
    }
  }

  async #describe(names: readonly string[] | undefined): Promise<Topic[]> {
    const reply = await this.toAny('reach Kafka', (link) => link.metadata(names));
    this.id = reply.clusterId ?? '';
    this.#controller = reply.controllerId;
    this.#brokers = new Map(reply.brokers.map((broker) => [broker.nodeId, addressOf(broker)]));
    const topics = reply.topicMetadata
      .filter(({ topic, topicErrorCode }) => topicErrorCode !== UNKNOWN_TOPIC && (!names || names.includes(topic)))
      .map((entry) => this.#toTopic(entry));
    for (const name of names ?? [...this.#topics.keys()]) this.#topics.delete(name);
    for (const topic of topics) this.#topics.set(topic.name, topic);
    return topics;
  }

  #toTopic(entry: MetadataResponse['topicMetadata'][number]): Topic {
    const { topic: name, topicId, topicErrorCode, isInternal, partitionMetadata } = entry;
    if (topicErrorCode !== 0 || partitionMetadata.length === 0)
      throw explain(errorFor(topicErrorCode || LEADER_NOT_AVAILABLE), `describe topic "${name}"`);
    const leaders = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId).map(({ leader }) => leader);
    return { name, id: topicId ?? this.id, isInternal, leaders };
  }

  #refuseIfClosed(): void {
    if (this.isClosed) throw new TailraceError('transient', 'the connection to Kafka was given up');
  }
}
