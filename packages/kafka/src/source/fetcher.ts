import { TailraceError } from '@tailrace/core';
import { type Batch, batchesIn } from '../client/batches.ts';
import { type Cluster, PATIENCE_MS } from '../client/cluster.ts';
import { explain, hasCode } from '../client/faults.ts';
import { errorFor } from '../client/kafkajs.ts';
import { byTopic, type FetchedPartition, groupBy, splitOf, type TopicPartition } from '../client/protocol.ts';
import { isSameTopic, outOfRange } from './position.ts';

export interface Cursor extends TopicPartition {
  readonly topicId: string;
  /** The next offset to fetch. */
  offset: bigint;
}

/** Batches of one partition. The first may begin before `from`. */
export interface Run extends TopicPartition {
  readonly from: bigint;
  readonly batches: readonly Batch[];
}

interface Reply {
  readonly leader: string | undefined;
  readonly cursors: readonly Cursor[];
  readonly outcome: Run[] | { readonly error: unknown };
}

const LONG_POLL_MS = 500;
const RETRY_DELAY_MS = 100;
/** A fetch names its topics, so only their ids can tell that they are still the same. None is recreated this quickly. */
const ID_CHECK_INTERVAL_MS = 100;

/** Fetches a set of partitions from their leaders. It stays one reply ahead for each, so that memory is bounded. */
export class Fetcher {
  readonly #cluster: Cluster;
  readonly #maxBytes: number;
  readonly #onReply: () => void;
  readonly #topics: readonly string[];
  /** The partitions that no request or untaken reply is about. */
  readonly #idle: Set<Cursor>;
  readonly #busyLeaders = new Set<string | undefined>();
  readonly #failingSince = new Map<Cursor, number>();
  readonly #replies: Reply[] = [];
  #checkedAt = -Infinity;

  constructor(cluster: Cluster, cursors: readonly Cursor[], maxBytes: number, onReply: () => void) {
    this.#cluster = cluster;
    this.#maxBytes = maxBytes;
    this.#onReply = onReply;
    this.#topics = [...new Set(cursors.map(({ topic }) => topic))];
    this.#idle = new Set(cursors);
  }

  /** The next reply with anything in it, if one has come. */
  take(): Run[] | undefined {
    let runs: Run[] | undefined;
    while (!runs?.length && this.#replies.length > 0) {
      const { leader, cursors, outcome } = this.#replies.shift() as Reply;
      if ('error' in outcome) throw outcome.error;
      runs = outcome;
      this.#busyLeaders.delete(leader);
      // A broker fills its reply in the order asked, so those that were served go to the back.
      const served = new Set(runs.map(splitOf));
      for (const cursor of cursors) if (!served.has(splitOf(cursor))) this.#idle.add(cursor);
      for (const cursor of cursors) this.#idle.add(cursor);
    }
    for (const [leader, cursors] of groupBy(this.#idle, (cursor) => this.#cluster.leaderOf(cursor))) {
      if (!this.#busyLeaders.has(leader)) void this.#request(leader, cursors);
    }
    return runs?.length ? runs : undefined;
  }

  async #request(leader: string | undefined, cursors: readonly Cursor[]): Promise<void> {
    this.#busyLeaders.add(leader);
    for (const cursor of cursors) this.#idle.delete(cursor);
    const outcome = await this.#fetch(leader, cursors).catch((error: unknown) => ({ error }));
    this.#replies.push({ leader, cursors, outcome });
    this.#onReply();
  }

  async #fetch(leader: string | undefined, cursors: readonly Cursor[]): Promise<Run[]> {
    const faults = new Map<Cursor, TailraceError>();
    const reply = await this.#send(leader, cursors).catch((error: TailraceError) => {
      for (const cursor of cursors) faults.set(cursor, error);
      return [];
    });
    const fetched = new Map(reply.map((partition) => [splitOf(partition), partition]));
    const runs: Run[] = [];
    for (const cursor of cursors) {
      const { topic, partition, offset } = cursor;
      const found = fetched.get(splitOf(cursor));
      if (found?.errorCode) faults.set(cursor, explain(errorFor(found.errorCode), `read ${splitOf(cursor)}`, leader));
      else if (found) this.#failingSince.delete(cursor);
      const batches = found ? batchesIn(found).filter(({ next }) => next > offset) : [];
      if (batches.length > 0) runs.push({ topic, partition, from: offset, batches });
      cursor.offset = batches.at(-1)?.next ?? offset;
    }

    if (faults.size > 0 && runs.length === 0) await this.#cluster.pause(RETRY_DELAY_MS);
    if (faults.size > 0 || (runs.length > 0 && performance.now() - this.#checkedAt > ID_CHECK_INTERVAL_MS)) {
      this.#checkedAt = performance.now();
      await this.#cluster.describe(this.#topics);
    }
    const replaced = cursors.find(({ topic, topicId }) => !isSameTopic(this.#cluster, topic, topicId));
    // Whether reading can go on is for the connector to say, when the source is opened again.
    if (replaced) throw new TailraceError('transient', `topic "${replaced.topic}" has been replaced or moved`);
    for (const [cursor, fault] of faults) await this.#bear(cursor, fault);
    return runs;
  }

  async #send(leader: string | undefined, cursors: readonly Cursor[]): Promise<FetchedPartition[]> {
    if (!leader) throw new TailraceError('transient', `${splitOf(cursors[0] as Cursor)} has no leader`);
    const maxBytes = this.#maxBytes;
    const topics = byTopic(cursors, ({ partition, offset }) => ({ partition, fetchOffset: `${offset}`, maxBytes }));
    const request = { topics, maxBytes, maxWaitTime: LONG_POLL_MS };
    return this.#cluster.call(leader, 'fetch messages', (link) => link.fetch(request), 'fetch');
  }

  /** Lets a passing fault pass for a while, since opening the source anew would make the whole group rebalance. */
  async #bear(cursor: Cursor, refusal: TailraceError): Promise<void> {
    const isOutOfRange = hasCode(refusal, 'OFFSET_OUT_OF_RANGE');
    const fault = isOutOfRange ? await outOfRange(this.#cluster, cursor, cursor.offset) : refusal;
    const since = this.#failingSince.get(cursor) ?? performance.now();
    this.#failingSince.set(cursor, since);
    if (fault.kind !== 'transient' || performance.now() - since > PATIENCE_MS) throw fault;
  }
}
