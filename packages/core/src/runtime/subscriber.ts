import { z } from 'zod';
import type { SourceDescription } from '../contracts/source.ts';
import type { AddOptions, ReadOptions, SourceControl, Subscription } from '../contracts/subscription.ts';
import { TailraceError, toTailraceError } from '../model/error.ts';
import { parseOptions } from '../model/options.ts';
import type { InputNode } from './graph.ts';
import { readOptionsSchema } from './read-options.ts';
import type { Scope } from './scope.ts';
import { checkSubscription, editsOf, withChoices, withTables } from './subscription.ts';
import type { Survey } from './survey.ts';

/** What a change needs of the running pipeline. */
export interface SubscriptionKeeper {
  readonly survey: Survey;
  /** Resolves once the source has taken up the latest change, which a restart may have interrupted. */
  settledSubscription(source: string): Promise<Subscription>;
  changeSubscription(source: string, next: Subscription): Promise<void>;
}

const tableSchema = z.string({ error: 'the table must be given as a name or pattern' }).trim().min(1);
const addOptionsSchema = z.strictObject({
  backfill: z.boolean().default(true),
  exclude: z.array(z.string().min(1)).optional(),
});

/** Works out and checks the live changes to one source, one at a time. One that is refused leaves the run as it is. */
export class Subscriber implements SourceControl {
  readonly #scope: Scope;
  readonly #input: InputNode;
  readonly #keeper: () => Promise<SubscriptionKeeper>;
  #last: Promise<unknown> = Promise.resolve();

  constructor(scope: Scope, input: InputNode, keeper: () => Promise<SubscriptionKeeper>) {
    this.#scope = scope;
    this.#input = input;
    this.#keeper = keeper;
  }

  async add(table: string, options: AddOptions = {}): Promise<void> {
    const checked = parseOptions('add', addOptionsSchema, options);
    await this.#change(async (now, survey) => {
      const { read, unread } = await this.#find('add', table, now);
      const [widened] = read.filter((name) =>
        checked.exclude?.some((column) => !now.tables[name]?.options?.exclude?.includes(column)),
      );
      if (widened) throw refusal(`${widened} is read already`, 'Remove it first, to add it with another exclude.');
      if (unread.length === 0) return undefined;

      const next = withTables(now, unread, checked);
      const description = await this.#inspect(next);
      const barred = unread.filter((name) => !description.tables?.has(name));
      if (barred.length === unread.length) {
        throw refusal(`its options leave out ${barred.join(', ')}`, 'Take the "!" entry out of its tables.');
      }
      survey.guardTargets(this.#input.id, description);
      return withTables(
        now,
        unread.filter((name) => !barred.includes(name)),
        checked,
      );
    });
  }

  async remove(table: string): Promise<void> {
    await this.#change(async (now) => {
      const { read, unread, others } = await this.#find('remove', table, now);
      // A table that was added, and since dropped or left out by the code, is forgotten.
      const names = [...read, ...unread.filter((name) => now.tables[name]?.value)];
      if (names.length === 0) return undefined;
      if (others === 0) throw refusal('no table would be left', 'Add another first, or stop the pipeline.');
      const next = withTables(now, names);
      await this.#inspect(next);
      return next;
    });
  }

  async backfill(table: string): Promise<void> {
    await this.#change(async (now) => {
      const { read, unread } = await this.#find('backfill', table, now);
      if (read.length === 0) throw refusal(`it does not read ${unread.join(', ')}`, 'Call add() instead.');
      if (this.#skipsBackfills(now)) {
        throw refusal('the rows of a backfill would not be delivered', 'Put snapshot in deliver first.');
      }
      const next = { ...now, revision: now.revision + 1, backfill: read };
      await this.#inspect(next);
      return next;
    });
  }

  async configure(options: ReadOptions): Promise<void> {
    const checked = parseOptions('configure', readOptionsSchema, options);
    await this.#change(async (now, { descriptions }) => {
      const next = withChoices(now, this.#input.options, checked);
      const concernsSource = this.#skipsBackfills(now) !== this.#skipsBackfills(next);
      if (!concernsSource || !descriptions.get(this.#input.id)?.resolve) return next;
      await this.#inspect(next);
      return { ...next, applied: now.applied };
    });
  }

  #skipsBackfills(subscription: Subscription): boolean | undefined {
    return editsOf(this.#input.options, subscription).skipsBackfills;
  }

  #change(decide: (now: Subscription, survey: Survey) => Promise<Subscription | undefined>): Promise<void> {
    const { id } = this.#input;
    const change = async (): Promise<void> => {
      const keeper = await this.#keeper();
      const next = await decide(await keeper.settledSubscription(id), keeper.survey);
      if (!next) return;
      checkSubscription(keeper.survey, this.#input, next);
      await keeper.changeSubscription(id, next);
    };
    const done = this.#last.then(change).catch((error: unknown) => {
      throw toTailraceError(error, `source "${id}"`);
    });
    this.#last = done.catch(() => {});
    return done;
  }

  /** The tables that an entry means, by whether they are read now, and how many others are. */
  async #find(
    caller: string,
    table: string,
    now: Subscription,
  ): Promise<{ read: string[]; unread: string[]; others: number }> {
    const entry = parseOptions(caller, tableSchema, table);
    const { tables, resolve } = await this.#inspect(now);
    if (!tables || !resolve) {
      throw refusal(
        `a ${this.#input.source.name} source cannot ${caller} a table while it runs`,
        'Edit its options and start the pipeline again.',
      );
    }
    const names = Object.hasOwn(now.tables, entry) && caller === 'remove' ? [entry] : resolve(entry);
    if (names.length === 0) throw refusal(`there is no table ${entry}`, 'Create it, or correct the name.');
    const read = names.filter((name) => tables.has(name));
    return { read, unread: names.filter((name) => !tables.has(name)), others: tables.size - read.length };
  }

  async #inspect(subscription: Subscription): Promise<SourceDescription> {
    const { id, source, options } = this.#input;
    return (await source.inspect?.({ ...this.#scope.contextFor(id), edits: editsOf(options, subscription) })) ?? {};
  }
}

const refusal = (problem: string, remedy: string): TailraceError => new TailraceError('config', problem, { remedy });
