import type { Entry } from '../decode/entry.ts';
import type { Lane } from './lane.ts';
import { digestOf, type Shard } from './shard.ts';

/** A statement that was delivered, and the shards that have sent it. */
export interface Round {
  readonly digest: string;
  readonly time: number;
  readonly shards: readonly string[];
}

/** A shard whose log is this many seconds past a statement does not take part in it, or is slow to carry it out. */
const PATIENCE = 10;
/** A shard that is this many seconds behind has been removed, and a copy that differs by as much is a new statement. */
const HORIZON = 3600;
const MAX_ROUNDS = 100;

const headOf = (lane: Lane | undefined): Entry | undefined => lane?.head()?.entry;

/**
 * TDSQL runs a statement on every shard, and each logs it. Shards wait for each other there, so that it is delivered
 * once: after every shard's earlier rows and before any shard's later ones.
 */
export class Statements {
  rounds: readonly Round[];
  readonly #shards: readonly Shard[];

  constructor(shards: readonly Shard[], rounds: readonly Round[] = []) {
    this.#shards = shards;
    this.rounds = rounds;
  }

  /** A shard that this statement must wait for. */
  awaited(own: Shard, entry: Entry): Shard | undefined {
    if (this.#roundOf(own, entry)) return undefined;
    return this.#shards.find((shard) => shard !== own && comesFirst(shard, own, entry));
  }

  /** Takes the other shards' copies of a statement. Returns false if it is itself a copy that came late. */
  settle(own: Shard, entry: Entry): boolean {
    if (own.name === '') return true;
    const round = this.#roundOf(own, entry);
    const digest = digestOf(entry);
    const shards = [...(round?.shards ?? []), own.name];
    for (const shard of this.#shards) {
      const lane = shards.includes(shard.name) ? undefined : shard.ready();
      const head = headOf(lane);
      if (round || !lane || head?.kind !== 'ddl' || digestOf(head) !== digest) continue;
      shard.take(lane);
      shard.transaction = undefined;
      shards.push(shard.name);
    }
    const others = this.rounds.filter((other) => other !== round && other.time > entry.time - HORIZON);
    this.rounds = [...others, { digest, time: round?.time ?? entry.time, shards }].slice(-MAX_ROUNDS);
    return !round;
  }

  #roundOf({ name }: Shard, entry: Entry): Round | undefined {
    if (this.rounds.length === 0) return undefined;
    const digest = digestOf(entry);
    const round = this.rounds.findLast((each) => each.digest === digest);
    return round && !round.shards.includes(name) && Math.abs(round.time - entry.time) <= HORIZON ? round : undefined;
  }
}

function comesFirst(shard: Shard, own: Shard, { time }: Entry): boolean {
  const lane = shard.ready();
  const head = headOf(lane);
  if (head?.kind === 'ddl') return head.time < time || (head.time === time && shard.name < own.name);
  if (lane) return !head || head.time <= time + PATIENCE;
  const times = shard.lanes.map((each) => headOf(each)?.time ?? each.reached?.time ?? 0);
  return Math.min(...times) <= time + PATIENCE && Math.max(...times) > time - HORIZON;
}
