import type { Progress } from '../contracts/checkpoint.ts';
import type { Subscription } from '../contracts/subscription.ts';
import type { Inlet } from './inlet.ts';
import type { EpochLoop } from './loop.ts';
import type { Scope } from './scope.ts';
import type { Strategy } from './strategy.ts';
import type { SubscriptionKeeper } from './subscriber.ts';
import { editsOf, subscriptionIn } from './subscription.ts';
import type { Survey } from './survey.ts';

/** Takes live changes through the epochs to a commit. */
export class Amendments implements SubscriptionKeeper {
  readonly survey: Survey;
  readonly #scope: Scope;
  readonly #inlets: ReadonlyMap<string, Inlet>;
  readonly #loop: EpochLoop;
  readonly #strategy: Strategy;

  constructor(scope: Scope, survey: Survey, inlets: readonly Inlet[], loop: EpochLoop, strategy: Strategy) {
    this.survey = survey;
    this.#scope = scope;
    this.#inlets = new Map(inlets.map((inlet) => [inlet.id, inlet]));
    this.#loop = loop;
    this.#strategy = strategy;
  }

  /** The survey knew only the code, and a table that was added live may since have become a target. */
  async checkStored(): Promise<void> {
    const scope = this.#scope;
    for (const { id, source, options } of this.survey.graph.inputs) {
      const edits = editsOf(options, subscriptionIn(this.#loop.progress, id));
      const changes = [
        ...Object.keys(edits.added).map((t) => `added ${t}`),
        ...edits.removed.map((t) => `removed ${t}`),
      ];
      if (changes.length === 0) continue;
      scope.logger.info(`source "${id}" differs from the code by live changes: ${changes.join(', ')}`);
      const inspect = async () => source.inspect?.({ ...scope.contextFor(id), edits });
      this.survey.guardTargets(id, (await scope.retry(`source "${id}"`, inspect)) ?? {});
    }
  }

  async settledSubscription(source: string): Promise<Subscription> {
    const inlet = this.#inlets.get(source) as Inlet;
    const { revision, applied } = inlet.intake.committed;
    if (applied < revision) {
      while (!(await this.#commit(inlet, (found) => found.applied >= revision)));
    }
    return inlet.intake.committed;
  }

  async changeSubscription(source: string, next: Subscription): Promise<void> {
    const inlet = this.#inlets.get(source) as Inlet;
    const { monitor } = this.#scope;
    const isBetween = (): boolean => !inlet.isInsideTransaction;
    do {
      while (!isBetween()) await monitor.until(isBetween);
      inlet.amend(next);
    } while (!(await this.#commit(inlet, ({ revision }) => revision >= next.revision)));
    if (next.applied === next.revision) return;
    while (!isBetween()) await monitor.until(isBetween);
    await inlet.close();
    await this.settledSubscription(source);
  }

  /** Waits for a subscription to be committed. False if the source was set back first, which may have dropped it. */
  async #commit(inlet: Inlet, test: (subscription: Subscription) => boolean): Promise<boolean> {
    const { monitor } = this.#scope;
    const { id, rewinds } = inlet;
    const holds = (progress: Progress | undefined): boolean => Boolean(progress && test(subscriptionIn(progress, id)));
    await monitor.until(() => holds(this.#loop.progress) || inlet.rewinds > rewinds);
    this.#scope.flush(this.#loop.progress.epoch);
    await monitor.until(() => holds(this.#strategy.safe) || inlet.rewinds > rewinds);
    const { safe } = this.#strategy;
    if (!safe || !holds(safe)) return false;
    inlet.intake.committed = subscriptionIn(safe, id);
    return true;
  }
}
