import type { Positions } from '@tailrace/core';
import type { Cluster } from '../client/cluster.ts';
import { GROUP_MOVED, hasCode } from '../client/faults.ts';
import { commitOffsets, type Offsets } from '../client/offsets.ts';
import { splitOf } from '../client/protocol.ts';
import type { Deal } from './member.ts';
import { offsetIn } from './position.ts';

/**
 * Passes acknowledgements on to the group. The coordinator would take any offset for any partition from a current
 * member, so this commits only for partitions that are the reader's now, and only past what the group already has.
 */
export class Commits {
  /** What is durable in every sink. */
  acknowledged: Positions = {};
  readonly #cluster: Cluster;
  #held: { readonly deal: Deal; readonly committed: Offsets } | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** `committed` is what the group had once the deal was made. */
  hold(deal: Deal, committed: Offsets): void {
    this.#held = { deal, committed };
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

  async #commit(): Promise<void> {
    if (!this.#held?.deal.committer) return;
    const { deal, committed } = this.#held;
    const offsets: Offsets = new Map();
    for (const split of deal.partitions.map(splitOf)) {
      const offset = offsetIn(this.acknowledged[split]) ?? -1n;
      if (offset > (committed.get(split) ?? -1n)) offsets.set(split, offset);
    }
    const moved = deal.partitions.filter((partition) => offsets.has(splitOf(partition)));
    try {
      await commitOffsets(this.#cluster, this.#held.deal.committer, moved, offsets);
      for (const [split, offset] of offsets) committed.set(split, offset);
    } catch (error) {
      // The partitions are being dealt anew, and whoever gets them commits.
      if (!hasCode(error, ...GROUP_MOVED)) throw error;
    }
  }
}
