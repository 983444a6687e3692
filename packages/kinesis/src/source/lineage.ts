import { FORMAT, type Origin, type ShardPosition } from './positions.ts';

export interface Shard {
  readonly id: string;
  /** One after a split, two after a merge. An expired parent is named here, but is no longer listed. */
  readonly parents: readonly string[];
}

export interface Lineage {
  /** Unfinished shards whose parents are finished, each with where to read it from. */
  readonly ready: ReadonlyMap<string, ShardPosition>;
  /** Shards that expired unfinished. The rest holds only if their positions prove that nothing was lost. */
  readonly vanished: ReadonlyMap<string, ShardPosition>;
  /** Expired shards whose positions are of no more use. */
  readonly forgettable: readonly string[];
  /** The positions show that there are shards which the list lacks. */
  readonly isListStale: boolean;
}

/** Works out what may be read. Every process that sees the same shards and positions gets the same answer. */
export function lineageOf(
  shards: readonly Shard[],
  positions: ReadonlyMap<string, ShardPosition>,
  origin: Origin,
): Lineage {
  const listed = new Map(shards.map((shard) => [shard.id, shard]));
  // Shards are numbered as they are made, so an unlisted one is either expired or newer than the list.
  const newest = [...listed.keys()].sort().at(-1) ?? '';
  const isExpired = (id: string): boolean => !listed.has(id) && id < newest;

  const finished = new Set(shards.flatMap(({ id, parents }) => (positions.has(id) ? parents : [])));
  for (const id of finished) for (const parent of listed.get(id)?.parents ?? []) finished.add(parent);
  for (const [id, { ended }] of positions) if (ended) finished.add(id);

  const isPassed = (id: string): boolean => finished.has(id) || isExpired(id);
  const ready = shards.filter(({ id, parents }) => !finished.has(id) && parents.every(isPassed));
  const named = new Set(shards.flatMap(({ parents }) => parents));
  const stillNeeded = new Set(shards.flatMap(({ id, parents }) => (positions.has(id) ? [] : parents)));
  const stored = [...positions.keys()];

  return {
    ready: new Map(ready.map(({ id, parents }) => [id, positions.get(id) ?? beginning(parents, positions, origin)])),
    vanished: new Map([...positions].filter(([id]) => isExpired(id) && !finished.has(id))),
    forgettable: stored.filter((id) => isExpired(id) && !stillNeeded.has(id)),
    isListStale: stored.some((id) => id > newest || (listed.has(id) && finished.has(id) && !named.has(id))),
  };
}

/** A shard's records came after all those of each of its parents. */
function beginning(
  parents: readonly string[],
  positions: ReadonlyMap<string, ShardPosition>,
  origin: Origin,
): ShardPosition {
  const known = parents.flatMap((parent) => positions.get(parent) ?? []);
  const { time, retentionHours } = known.sort((a, b) => b.time - a.time)[0] ?? origin;
  return { format: FORMAT, time, retentionHours };
}
