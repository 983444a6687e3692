import type { Logger, Positions } from '@tailrace/core';
import type { Cluster } from '../client/cluster.ts';
import { GROUP_MOVED, hasCode } from '../client/faults.ts';
import { commitOffsets, type GroupOffset, type GroupOffsets } from '../client/offsets.ts';
import { splitOf, type TopicPartition } from '../client/protocol.ts';
import type { KafkaConnector } from '../connector.ts';
import type { Deal } from './member.ts';
import type { OpenPartition } from './openings.ts';
import { isSameTopic, readPosition } from './position.ts';

/**
 * Passes acknowledgements on to the group. The coordinator would take any offset for any partition from a current
 * member, so this commits only for partitions that are the reader's now, and only past what the group already has.
 */
export class Commits {
  /** What is durable in every sink. */
  acknowledged: Positions = {};
  readonly #cluster: Cluster;
  readonly #connector: KafkaConnector<unknown>;
  readonly #logger: Logger;
  #hasWarned = false;
  #held: { readonly deal: Deal; readonly committed: Map<string, bigint | undefined> } | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(cluster: Cluster, connector: KafkaConnector<unknown>, logger: Logger) {
    this.#logger = logger;
    this.#cluster = cluster;
    this.#connector = connector;
  }

  /** The acknowledged positions that the group has not gone past. One that came in a rebalance was never committed. */
  notOvertaken(partitions: readonly TopicPartition[], committed: GroupOffsets): Positions {
    const isCurrent = (at: TopicPartition): boolean =>
      (this.#commitFor(at)?.offset ?? -1n) >= (committed.get(splitOf(at))?.offset ?? -1n);
    const splits = new Set(partitions.filter(isCurrent).map(splitOf));
    return Object.fromEntries(Object.entries(this.acknowledged).filter(([split]) => splits.has(split)));
  }

  hold(deal: Deal, opened: readonly OpenPartition[]): void {
    this.#held = { deal, committed: new Map(opened.map((at) => [splitOf(at), at.committed])) };
  }

  release(): void {
    this.#held = undefined;
  }

  /** One commit at a time, so that an older one cannot overtake. */
  flush(): Promise<void> {
    const done = this.#turn.then(() => this.#commit());
    this.#turn = done.catch(() => {});
    return done;
  }

  #commitFor(at: TopicPartition): GroupOffset | undefined {
    const position = readPosition(this.acknowledged[splitOf(at)], this.#connector.name);
    if (!position || position.byOthers || !isSameTopic(this.#cluster, at.topic, position.topicId)) return undefined;
    const { offset, state } = position;
    return this.#connector.commit ? this.#connector.commit({ offset, state }) : { offset };
  }

  async #commit(): Promise<void> {
    if (!this.#held?.deal.committer) return;
    const { deal, committed } = this.#held;
    const { committer } = this.#held.deal;
    const commits = deal.partitions.flatMap((at) => {
      const [commit, before] = [this.#commitFor(at), committed.get(splitOf(at)) ?? -1n];
      // One who never joined has no predecessor to overtake, and may have been told to start earlier.
      const isDue = commit && (committer.memberId ? commit.offset > before : commit.offset !== before);
      return isDue ? [{ ...at, ...commit }] : [];
    });
    try {
      await commitOffsets(this.#cluster, committer, commits);
      for (const commit of commits) committed.set(splitOf(commit), commit.offset);
    } catch (error) {
      // The partitions are being dealt anew, and whoever gets them commits.
      if (!hasCode(error, ...GROUP_MOVED)) throw error;
      if (committer.memberId || this.#hasWarned) return;
      this.#hasWarned = true;
      this.#logger.warn(
        `group "${committer.groupId}" has members, so it refuses the offsets of assigned partitions. Stop them, or use another group.`,
      );
    }
  }
}
