import type { Count, Entry, Place } from '../decode/entry.ts';

export const compareCounts = (a: Count, b: Count): number => (a < b ? -1 : a > b ? 1 : 0);

const LOG_FILE = /^(.*)\.(\d+)$/;

/** The order of two places in a binary log, which between files is their distance. Undefined if the logs differ. */
export function logOrder(a: Place, b: Place): number | undefined {
  if (a.file === '' || b.file === '' || a.position === 0 || b.position === 0) return undefined;
  if (a.file === b.file) return compareCounts(a.position, b.position);
  const [first, second] = [LOG_FILE.exec(a.file), LOG_FILE.exec(b.file)];
  return first && second && first[1] === second[1] ? Number(first[2]) - Number(second[2]) : undefined;
}

/** A restart can renumber events, and a failover the files. So the log decides only within a file and into the next. */
function nearbyOrder(a: Place, b: Place): number | undefined {
  const order = logOrder(a, b);
  return order === undefined || Math.abs(order) <= 1 || a.sequence === 0 || b.sequence === 0 ? order : undefined;
}

/** The order in which the source made two events. */
export const sourceOrder = (a: Place, b: Place): number => nearbyOrder(a, b) || compareCounts(a.sequence, b.sequence);

/** The last thing that a partition has shown of a shard. */
export interface Reached extends Place {
  /** For a checkpoint: the sequence of the checkpoint directly before it, or 0. */
  readonly earlier?: Count | undefined;
}

/** Whether a partition that has got this far can hold nothing more that comes before the entry. */
export function hasPassed(reached: Reached | undefined, entry: Entry): boolean {
  if (!reached) return false;
  const order = nearbyOrder(reached, entry);
  // The checkpoint of a restart has a new sequence and an old position. Only a second one shows that the task is idle.
  if (reached.earlier !== undefined && order !== undefined) {
    return order >= 0 || (entry.sequence !== 0 && reached.earlier >= entry.sequence);
  }
  if (order === undefined) return entry.sequence !== 0 && reached.sequence >= entry.sequence;
  // One event's rows can be spread over partitions, but a BEGIN, COMMIT or statement is only copied.
  return order > 0 || (order === 0 && (!entry.rows || reached.sequence >= entry.sequence));
}
