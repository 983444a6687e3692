import type { Cluster, Coordinated } from './cluster.ts';
import { byTopic, type MemberIdentity, type OffsetsResponse, splitOf, type TopicPartition } from './protocol.ts';

/** Offsets by split. Each is the next one to read. */
export type Offsets = Map<string, bigint>;

/** What a consumer group keeps for a partition. */
export interface GroupOffset {
  readonly offset: bigint;
  readonly metadata?: string | undefined;
}

export type GroupOffsets = Map<string, GroupOffset>;

/** `stable` is where read-committed readers stop for now: the end, or the start of the oldest open transaction. */
export type Place = 'earliest' | 'stable' | 'end' | { readonly time: number };

export const groupNamed = (id: string): Coordinated => ({ kind: 'group', id });

/** Leaves out the partitions for which there is none. */
function entriesOf(responses: OffsetsResponse['responses']): [split: string, GroupOffset][] {
  return responses.flatMap(({ topic, partitions }) =>
    partitions
      .filter(({ offset }) => offset !== '-1')
      .map(({ partition, offset, metadata }): [string, GroupOffset] => [
        splitOf({ topic, partition }),
        { offset: BigInt(offset), metadata: metadata || undefined },
      ]),
  );
}

async function lookUp(cluster: Cluster, partitions: readonly TopicPartition[], place: Place): Promise<Offsets> {
  const offsets: Offsets = new Map();
  const timestamp = typeof place === 'object' ? place.time : place === 'earliest' ? -2 : -1;
  await cluster.toLeaders(partitions, 'look up offsets', async (link, led) => {
    const topics = byTopic(led, ({ partition }) => ({ partition, timestamp }));
    const { responses } = await link.requests.listOffsets({ isolationLevel: place === 'end' ? 0 : 1, topics });
    for (const [split, { offset }] of entriesOf(responses)) offsets.set(split, offset);
  });
  return offsets;
}

/** A time that no message has reached yet stands for `stable`. */
export async function offsetsAt(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  place: Place,
): Promise<Offsets> {
  // Asked first, so that a message which arrives between the two questions is not passed over.
  const stable = typeof place === 'object' ? await lookUp(cluster, partitions, 'stable') : [];
  return new Map([...stable, ...(await lookUp(cluster, partitions, place))]);
}

export async function offsetForTime(cluster: Cluster, at: TopicPartition, time: number): Promise<bigint | undefined> {
  // Negative times are the protocol's names for the earliest and the latest offset.
  return (await lookUp(cluster, [at], { time: Math.max(time, 0) })).get(splitOf(at));
}

/** Partitions with no committed offset are left out. */
export async function committedOffsets(
  cluster: Cluster,
  groupId: string,
  partitions: readonly TopicPartition[],
): Promise<GroupOffsets> {
  if (partitions.length === 0) return new Map();
  const topics = byTopic(partitions, ({ partition }) => ({ partition }));
  const { responses } = await cluster.toCoordinator(
    groupNamed(groupId),
    `read the offsets of group "${groupId}"`,
    (link) => link.requests.offsetFetch({ groupId, topics }),
  );
  return new Map(entriesOf(responses));
}

/** One who commits without having joined. The coordinator allows it only while the group has no members. */
export const outsider = (groupId: string): MemberIdentity => ({ groupId, memberId: '', groupGenerationId: -1 });

export async function commitOffsets(
  cluster: Cluster,
  member: MemberIdentity,
  commits: readonly (TopicPartition & GroupOffset)[],
): Promise<void> {
  if (commits.length === 0) return;
  const topics = byTopic(commits, ({ partition, offset, metadata }) => ({ partition, offset: `${offset}`, metadata }));
  await cluster.toCoordinator(groupNamed(member.groupId), `commit offsets to group "${member.groupId}"`, (link) =>
    link.requests.offsetCommit({ ...member, topics }),
  );
}
