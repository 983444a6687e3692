import type { Cluster } from '../client/cluster.ts';
import { GROUP_MOVED, hasCode } from '../client/faults.ts';
import { commitOffsets, committedOffsets, type Offsets, offsetsAt, outsider } from '../client/offsets.ts';
import { groupBy, splitOf, type TopicPartition } from '../client/protocol.ts';
import type { StartSetting } from './options.ts';

export async function startingOffsets(
  cluster: Cluster,
  partitions: readonly TopicPartition[],
  startOf: (partition: TopicPartition) => StartSetting,
): Promise<Offsets> {
  const offsets: Offsets = new Map();
  for (const [start, alike] of groupBy(partitions, startOf)) {
    const found =
      typeof start === 'object' && 'offset' in start
        ? alike.map((partition) => [splitOf(partition), start.offset] as const)
        : await offsetsAt(cluster, alike, start === 'latest' ? 'stable' : start);
    for (const [split, offset] of found) offsets.set(split, offset);
  }
  return offsets;
}

/**
 * Commits a new group's start before anyone reads. `latest` then means one moment for all members and across crashes,
 * and a partition without an offset can only have been added since, so that it must be read from its beginning.
 */
export async function pinStart(
  cluster: Cluster,
  group: string,
  partitions: readonly TopicPartition[],
  start: StartSetting,
): Promise<void> {
  if (start === 'earliest' || (await committedOffsets(cluster, group, partitions)).size > 0) return;
  const offsets = await startingOffsets(cluster, partitions, () => start);
  const commits = partitions.map((at) => ({ ...at, offset: offsets.get(splitOf(at)) as bigint }));
  await commitOffsets(cluster, outsider(group), commits).catch((error: unknown) => {
    // The group has a member by now, which did this before it joined.
    if (!hasCode(error, ...GROUP_MOVED)) throw error;
  });
}
