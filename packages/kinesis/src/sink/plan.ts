import { AGGREGATE_OVERHEAD, PART_OVERHEAD } from '../service/kpl.ts';
import type { Message } from './messages.ts';

/** One Kinesis record. PutRecords keeps no order, so an entry is sent only once those that it follows are stored. */
export interface Entry {
  readonly key: string;
  /** Several make an aggregate. */
  readonly bodies: Uint8Array[];
  /** With the key; for an aggregate, an upper bound. */
  bytes: number;
  /** How many of the entries that it follows are not yet stored. */
  waitsFor: number;
  readonly followers: Entry[];
}

/** A quarter of what a shard takes in a second: a few round trips fill the shard, and a throttled one costs little. */
const MAX_AGGREGATE_BYTES = 256 * 1024;

/**
 * Arranges messages in stages, each to be stored before the next begins. A stage is given as the entries that wait for
 * nothing; the rest are their followers. An entry follows only entries begun before it, so there are no cycles.
 */
export function plan(messages: readonly Message[], aggregate: boolean): Entry[][] {
  let stage: Entry[] = [];
  const stages = [stage];
  const lastOfKey = new Map<string, Entry>();
  const lastOfRow = new Map<string, Entry>();

  for (const message of messages) {
    const { key, order, row } = message;
    if (order === 'all') {
      stage = [];
      stages.push([toEntry(message)], stage);
      lastOfKey.clear();
      lastOfRow.clear();
      continue;
    }
    const previous = lastOfKey.get(key);
    const ofRow = row === undefined ? undefined : lastOfRow.get(row);
    const underOtherKey = ofRow?.key === key ? undefined : ofRow;

    let entry = previous;
    if (!(aggregate && entry && !underOtherKey && join(entry, message))) {
      entry = toEntry(message);
      if (previous && order === 'key') follow(previous, entry);
      if (underOtherKey) follow(underOtherKey, entry);
      if (entry.waitsFor === 0) stage.push(entry);
      lastOfKey.set(key, entry);
    }
    if (row !== undefined) lastOfRow.set(row, entry);
  }
  return stages.filter((entries) => entries.length > 0);
}

function toEntry({ key, body, bytes }: Message): Entry {
  return { key, bodies: [body], bytes, waitsFor: 0, followers: [] };
}

function follow(leader: Entry, follower: Entry): void {
  leader.followers.push(follower);
  follower.waitsFor++;
}

/** Adds a message to an entry of its key, if there is room. */
function join(entry: Entry, { key, body }: Message): boolean {
  const framing = entry.bodies.length === 1 ? AGGREGATE_OVERHEAD + Buffer.byteLength(key) + PART_OVERHEAD : 0;
  const bytes = entry.bytes + framing + PART_OVERHEAD + body.length;
  if (bytes > MAX_AGGREGATE_BYTES) return false;
  entry.bodies.push(body);
  entry.bytes = bytes;
  return true;
}
