import type { Cluster, Coordinated } from './cluster.ts';
import { type ByTopic, byTopic, type MemberIdentity, splitOf, type TopicPartition } from './protocol.ts';

/** Offsets by split. Each is the next one to read. */
export type Offsets = Map<string, bigint>;

/** `stable` is where read-committed readers stop for now: the end, or the start of the oldest open transaction. */
export type Place = 'earliest' | 'stable' | 'end' | { readonly time: number };

export const groupNamed = (id: string): Coordinated => ({ kind: 'group', id });

function collect(responses: ByTopic<{ partition: number; offset: string }>, offsets: Offsets = new Map()): Offsets {
  for (const { topic, partitions } of responses) {
    for (const { partition, offset } of partitions) {
      if (offset !== '-1') offsets.set(splitOf({ topic, partition }), BigInt(offset));
    }
  }
  return offsets;
}

/** A time that no message has reached yet stands for `stable`. */
export async function offsetsAt(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  place: Place,
): Promise<Offsets> {
  const isTime = typeof place === 'object';
  // Asked first, so that a message which arrives between the two questions is not passed over.
  const offsets: Offsets = isTime ? await offsetsAt(cluster, partitions, 'stable') : new Map();
  const timestamp = isTime ? place.time : place === 'earliest' ? -2 : -1;
  await cluster.toLeaders(partitions, 'look up offsets', async (link, led) => {
    const topics = byTopic(led, ({ partition }) => ({ partition, timestamp }));
    const { responses } = await link.requests.listOffsets({ isolationLevel: place === 'end' ? 0 : 1, topics });
    collect(responses, offsets);
  });
  return offsets;
}

/** Partitions with no committed offset are left out. */
export async function committedOffsets(
  cluster: Cluster,
  groupId: string,
  partitions: readonly TopicPartition[],
): Promise<Offsets> {
  if (partitions.length === 0) return new Map();
  const topics = byTopic(partitions, ({ partition }) => ({ partition }));
  const { responses } = await cluster.toCoordinator(
    groupNamed(groupId),
    `read the offsets of group "${groupId}"`,
    (link) => link.requests.offsetFetch({ groupId, topics }),
  );
  return collect(responses);
}

/** One who commits without having joined. The coordinator allows it only while the group has no members. */
export const outsider = (groupId: string): MemberIdentity => ({ groupId, memberId: '', groupGenerationId: -1 });

export async function commitOffsets(
  cluster: Cluster,
  member: MemberIdentity,
  partitions: readonly TopicPartition[],
  offsets: Offsets,
): Promise<void> {
  if (partitions.length === 0) return;
  const topics = byTopic(partitions, (at) => ({ partition: at.partition, offset: `${offsets.get(splitOf(at))}` }));
  await cluster.toCoordinator(groupNamed(member.groupId), `commit offsets to group "${member.groupId}"`, (link) =>
    link.requests.offsetCommit({ ...member, topics }),
  );
}
