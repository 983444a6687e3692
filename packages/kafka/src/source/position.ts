import { type Json, TailraceError } from '@tailrace/core';
import type { Cluster } from '../client/cluster.ts';
import { offsetsAt } from '../client/offsets.ts';
import { splitOf, type TopicPartition } from '../client/protocol.ts';

const FORMAT = 1;

type Position = {
  readonly format: number;
  /** The next offset to read, in decimal. */
  readonly offset: string;
  readonly topicId: string;
};

export const positionAt = (offset: bigint, topicId: string): Json =>
  ({ format: FORMAT, offset: `${offset}`, topicId }) satisfies Position;

export function offsetIn(position: Json | undefined): bigint | undefined {
  if (position === undefined) return undefined;
  const { format, offset } = Object(position) as Position;
  if (format === FORMAT) return BigInt(offset);
  throw new TailraceError('position', 'its stored position is from a later release, or from another kind of source', {
    remedy: 'Run the release of Tailrace that wrote it, or give the source a new id.',
  });
}

export const topicIdIn = (position: Json): string => (position as Position).topicId;

/** Throws if the topic of this name is no longer the one that was read. */
export function checkTopic(cluster: Cluster, topic: string, idAsRead: string): void {
  const id = cluster.topic(topic)?.id;
  if (id === undefined || idAsRead === id || idAsRead === cluster.id) return;
  throw new TailraceError(
    'position',
    `topic "${topic}" is not the one that was read: it was deleted and created again, or this is another cluster`,
    { remedy: 'Point the source at the cluster that it read, or reset the pipeline to read the new topic.' },
  );
}

export async function outOfRange(cluster: Cluster, at: TopicPartition, offset: bigint): Promise<TailraceError> {
  const earliest = (await offsetsAt(cluster, [at], 'earliest')).get(splitOf(at)) ?? 0n;
  const end = (await offsetsAt(cluster, [at], 'end')).get(splitOf(at)) ?? 0n;
  const where = `topic "${at.topic}", partition ${at.partition}`;
  if (offset < earliest) {
    return new TailraceError('position', `offsets ${offset} to ${earliest - 1n} of ${where} were removed unread`, {
      remedy: "Raise the topic's retention so that it does not recur, and reset the pipeline to read what is left.",
    });
  }
  // A new leader can be behind its predecessor for a moment.
  if (offset <= end) return new TailraceError('transient', `${where} refused offset ${offset}`);
  return new TailraceError(
    'position',
    `${where} ends at offset ${end}, before offset ${offset} where reading resumes`,
    {
      remedy: 'The topic has lost records, or start is wrong. Correct it, or reset the pipeline to read what is there.',
    },
  );
}
