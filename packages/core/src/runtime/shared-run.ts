import type { Progress, Sharing } from '../contracts/checkpoint.ts';
import type { Positions, Splits } from '../contracts/source.ts';
import type { Membership, SplitLedger } from '../contracts/splits.ts';
import type { Piece } from './group.ts';
import type { Inlet } from './inlet.ts';
import type { LedgerLink, SharedStoreLink } from './ledger-link.ts';
import type { Scope } from './scope.ts';
import type { SinkLink } from './sink-link.ts';
import { SplitFences } from './split-fences.ts';

const RENEWAL_INTERVAL = 1000;

export interface SharedLinks {
  /** A connection of its own for claims, so that they do not cut into a transaction. None if the sources keep positions. */
  readonly ledger: LedgerLink | undefined;
  /** Set if a source's splits are dealt out by leases. */
  readonly members: SharedStoreLink | undefined;
}

/** One process's part in a direct pipeline whose splits several processes share. */
export class SharedRun {
  readonly #scope: Scope;
  readonly #sharing: Sharing;
  readonly #links: SharedLinks;
  readonly #fences: SplitFences;
  readonly #inlets = new Map<string, Inlet>();
  #membership: Membership = { index: 0, count: 1 };
  #saved: Progress;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(scope: Scope, sharing: Sharing, start: Progress, links: SharedLinks) {
    this.#scope = scope;
    this.#sharing = sharing;
    this.#links = links;
    this.#fences = new SplitFences(sharing, start);
    this.#saved = start;
  }

  /** Joins the other processes, and keeps the lease up in the background. */
  async join(): Promise<void> {
    const { members } = this.#links;
    if (!members) return;
    const renew = async (): Promise<void> => {
      this.#membership = await this.#scope.retry(`lease in ${members.place}`, () =>
        members.use((store) => store.renew()),
      );
    };
    const keepRenewing = async (): Promise<never> => {
      for (;;) await this.#scope.monitor.sleep(RENEWAL_INTERVAL).then(renew);
    };
    await renew();
    this.#scope.spawn(keepRenewing());
  }

  /** `drained` resolves when all that the inlet has read is committed or dropped. */
  splitsFor(inlet: Inlet, drained: () => Promise<void>): Splits {
    this.#inlets.set(inlet.id, inlet);
    return {
      shared: true,
      share: (splits) => splits.toSorted().filter((_, at) => at % this.#membership.count === this.#membership.index),
      peek: () => this.#ask((ledger) => this.#fences.peek(ledger, inlet.id)),
      claim: async (splits) => {
        const isCurrent = inlet.beginClaim();
        await drained();
        // A reader that has been replaced must not undo its successor's claim.
        if (!isCurrent()) return {};
        const positions = await this.#ask((ledger) => this.#fences.claim(ledger, inlet.id, splits));
        if (!isCurrent()) return {};
        // Commits store what has moved, so the pipeline must first stand where the splits do.
        inlet.jumpTo(positions);
        await drained();
        return positions;
      },
    };
  }

  /** Writes records with their splits' positions. After any doubt they count as lost: a claim then finds the truth. */
  deliver(link: SinkLink, pieces: readonly Piece[], from: Progress, to: Progress): Promise<'written' | 'lost'> {
    const moves = this.#fences.movesBetween(from, to);
    let attempts = 0;
    return this.#scope.retry(link.place, async () => {
      if (attempts++ > 0) return link.connect().then(() => 'lost');
      if (moves.size === 0 && pieces.length === 0) return 'written';
      const losers = await link.withLedger((ledger) => this.#fences.advance(ledger, moves));
      if (losers.size > 0) return link.rollback().then(() => 'lost');
      for (const piece of pieces) await link.write(piece, to);
      await link.withLedger((ledger) => ledger.commit());
      return 'written';
    });
  }

  /** For sinks without transactions: notes in the store how far they have got. */
  async save(progress: Progress): Promise<void> {
    const moves = this.#fences.movesBetween(this.#saved, progress);
    if (this.#sharing.keptBy === 'store' && moves.size > 0) {
      await this.#ask(async (ledger) => {
        const losers = await this.#fences.advance(ledger, moves);
        await ledger.commit();
        for (const source of losers) this.#inlets.get(source)?.askToReclaim();
        return {};
      });
    }
    this.#saved = progress;
  }

  #ask(work: (ledger: SplitLedger) => Promise<Positions>): Promise<Positions> {
    const { ledger } = this.#links;
    if (!ledger) return Promise.resolve({});
    const answer = this.#turn.then(() => this.#scope.retry(`splits in ${ledger.place}`, () => ledger.withLedger(work)));
    this.#turn = answer;
    return answer;
  }
}
