import { createHash } from 'node:crypto';
import { type Cluster, partitionsOf } from '../client/cluster.ts';
import { GROUP_MOVED, hasCode } from '../client/faults.ts';
import { groupProtocol } from '../client/kafkajs.ts';
import { groupNamed } from '../client/offsets.ts';
import { byTopic, type MemberIdentity, type Requests, splitOf, type TopicPartition } from '../client/protocol.ts';

/** The partitions that a reader has for now, and who commits their offsets. */
export interface Deal {
  readonly partitions: readonly TopicPartition[];
  readonly committer: MemberIdentity | undefined;
}

/** A place in a consumer group, by the classic protocol. */
export class Member {
  readonly #cluster: Cluster;
  readonly #groupId: string;
  readonly #sessionTimeout: number;
  #memberId = '';
  #generation = -1;
  #heardAt = 0;

  constructor(cluster: Cluster, groupId: string, sessionTimeout: number) {
    this.#cluster = cluster;
    this.#groupId = groupId;
    this.#sessionTimeout = sessionTimeout;
  }

  /** After a freeze its partitions may be another's, which only a heartbeat can tell. */
  get mayHaveLapsed(): boolean {
    return performance.now() - this.#heardAt > this.#sessionTimeout;
  }

  /** Joins the group's next generation, asking for a share of these partitions. */
  async join(wanted: readonly TopicPartition[]): Promise<Deal> {
    // The coordinator starts a rebalance for a follower only if what it sends differs, as this does with new partitions.
    const digest = createHash('sha256').update(wanted.map(splitOf).join()).digest();
    const metadata = groupProtocol.writeSubscription([...new Set(wanted.map(({ topic }) => topic))], digest);
    for (;;) {
      try {
        return await this.#joinOnce(metadata);
      } catch (error) {
        if (!this.#noteMove(error)) throw error;
      }
    }
  }

  /** False once it has to join again. */
  async heartbeat(): Promise<boolean> {
    const sentAt = performance.now();
    try {
      await this.#ask('stay in', (requests) => requests.heartbeat(this.#identity()));
      this.#heardAt = sentAt;
      return true;
    } catch (error) {
      if (this.#noteMove(error)) return false;
      throw error;
    }
  }

  /** Spares the others the wait for its session's end. */
  async leave(): Promise<void> {
    if (!this.#memberId) return;
    await this.#cluster.toCoordinator(groupNamed(this.#groupId), 'leave the group', ({ requests }) =>
      requests.leaveGroup(this.#identity()),
    );
  }

  async #joinOnce(metadata: Buffer): Promise<Deal> {
    const groupId = this.#groupId;
    const { generationId, leaderId, memberId, members } = await this.#ask('join', (requests) =>
      requests.joinGroup({
        groupId,
        memberId: this.#memberId,
        sessionTimeout: this.#sessionTimeout,
        rebalanceTimeout: this.#sessionTimeout * 3,
        groupProtocols: [{ name: 'roundrobin', metadata }],
      }),
    );
    this.#memberId = memberId;
    this.#generation = generationId;
    const groupAssignment = leaderId === memberId ? await this.#dealOut(members) : [];
    const { memberAssignment } = await this.#ask('join', (requests) =>
      requests.syncGroup({ groupId, generationId, memberId, groupAssignment }),
    );
    this.#heardAt = performance.now();
    const partitions = Object.entries(groupProtocol.readAssignment(memberAssignment)).flatMap(([topic, ids]) =>
      ids.map((partition) => ({ topic, partition })),
    );
    return { partitions, committer: this.#identity() };
  }

  /** As the group's leader: gives each partition in turn to the next member that wants its topic. */
  async #dealOut(members: readonly { memberId: string; memberMetadata: Buffer }[]) {
    const hands = members
      .map(({ memberId, memberMetadata }) => ({
        memberId,
        topics: new Set(groupProtocol.readSubscription(memberMetadata)),
        partitions: [] as TopicPartition[],
      }))
      .sort((a, b) => (a.memberId < b.memberId ? -1 : 1));
    const topics = await this.#cluster.describe([...new Set(hands.flatMap((hand) => [...hand.topics]))]);
    let turn = 0;
    for (const topic of topics.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const takers = hands.filter((hand) => hand.topics.has(topic.name));
      for (const partition of partitionsOf(topic)) takers[turn++ % takers.length]?.partitions.push(partition);
    }
    return hands.map(({ memberId, partitions }) => ({
      memberId,
      memberAssignment: groupProtocol.writeAssignment(byTopic(partitions, ({ partition }) => partition)),
    }));
  }

  #identity(): MemberIdentity {
    return { groupId: this.#groupId, memberId: this.#memberId, groupGenerationId: this.#generation };
  }

  #noteMove(error: unknown): boolean {
    if (hasCode(error, 'UNKNOWN_MEMBER_ID')) this.#memberId = '';
    return hasCode(error, ...GROUP_MOVED);
  }

  #ask<R>(verb: string, request: (requests: Requests) => Promise<R>): Promise<R> {
    const action = `${verb} group "${this.#groupId}"`;
    return this.#cluster.toCoordinator(groupNamed(this.#groupId), action, (link) => request(link.requests), 'group');
  }
}
