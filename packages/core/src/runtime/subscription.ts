import { isDeepStrictEqual } from 'node:util';
import type { Progress } from '../contracts/checkpoint.ts';
import type {
  AddOptions,
  Override,
  ReadOptions,
  Subscription,
  TableEdits,
  ThrottleOptions,
} from '../contracts/subscription.ts';
import { TailraceError } from '../model/error.ts';
import type { InputNode } from './graph.ts';
import { type Operations, omittedRowOperations, operationsOf } from './read-options.ts';
import type { Survey } from './survey.ts';

export interface Choices {
  readonly deliver: Operations;
  readonly throttle: ThrottleOptions | null;
}

const UNCHANGED: Subscription = { revision: 0, applied: 0, tables: {}, backfill: [] };

export const subscriptionIn = ({ subscriptions }: Progress, source: string): Subscription =>
  (subscriptions && Object.hasOwn(subscriptions, source) && subscriptions[source]) || UNCHANGED;

/** The options in force: the code's, unless changed live. */
export function choicesOf(code: ReadOptions, { deliver, throttle }: Subscription = UNCHANGED): Choices {
  return {
    deliver: deliver?.value ?? operationsOf(code.deliver),
    throttle: throttle ? throttle.value : (code.throttle ?? null),
  };
}

export function editsOf(code: ReadOptions, subscription: Subscription): TableEdits {
  const { tables, backfill, revision, applied } = subscription;
  const edits = Object.entries(tables);
  return {
    added: Object.fromEntries(
      edits.filter(([, { value }]) => value).map(([name, { options = {} }]) => [name, options]),
    ),
    removed: edits.filter(([, { value }]) => !value).map(([name]) => name),
    backfill: applied < revision ? backfill : [],
    skipsBackfills: !choicesOf(code, subscription).deliver.includes('snapshot'),
  };
}

/** Switches tables on, with `options`, or else off. */
export function withTables(earlier: Subscription, names: readonly string[], options?: AddOptions): Subscription {
  const value = options !== undefined;
  const tables = new Map(Object.entries(earlier.tables));
  for (const name of names) {
    const code = tables.get(name)?.code ?? !value;
    if (!code && !value) tables.delete(name);
    else tables.set(name, { value, code, options });
  }
  return { ...earlier, revision: earlier.revision + 1, tables: Object.fromEntries(tables), backfill: [] };
}

/** The runtime applies these itself, so the source has nothing to account for. */
export function withChoices(earlier: Subscription, code: ReadOptions, changed: ReadOptions): Subscription {
  const inCode = choicesOf(code);
  const override = <V>(value: V, code: V): Override<V> | undefined =>
    isDeepStrictEqual(value, code) ? undefined : { value, code };
  return {
    ...earlier,
    revision: earlier.revision + 1,
    applied: earlier.revision + 1,
    backfill: [],
    deliver: changed.deliver === undefined ? earlier.deliver : override(operationsOf(changed.deliver), inCode.deliver),
    throttle: changed.throttle === undefined ? earlier.throttle : override(changed.throttle, inCode.throttle),
  };
}

/** The later change wins: a live one lapses once the code has been edited on the same point. */
export function carrySubscriptions(last: Progress, survey: Survey): Progress['subscriptions'] {
  if (!last.subscriptions) return undefined;
  const carried = survey.graph.inputs.map((input) => {
    const stored = subscriptionIn(last, input.id);
    const inCode = choicesOf(input.options);
    const listed = survey.descriptions.get(input.id)?.tables;
    const tables = Object.entries(stored.tables).flatMap(([name, edit]) => {
      const code = listed?.has(name) ?? false;
      if (code === edit.code) return [[name, edit] as const];
      // A column that was kept out must not appear just because a pattern came to match its table.
      return code && edit.options?.exclude?.length ? [[name, { ...edit, code }] as const] : [];
    });
    const subscription: Subscription = {
      ...stored,
      tables: Object.fromEntries(tables),
      deliver: isDeepStrictEqual(stored.deliver?.code, inCode.deliver) ? stored.deliver : undefined,
      throttle: isDeepStrictEqual(stored.throttle?.code, inCode.throttle) ? stored.throttle : undefined,
    };
    checkSubscription(survey, input, subscription, 'Start without that step, and undo the live change first.');
    return [input.id, subscription] as const;
  });
  return { ...last.subscriptions, ...Object.fromEntries(carried) };
}

/** Refuses what the source cannot do, and what would let kept rows go stale unnoticed. */
export function checkSubscription(
  { states, keptTables, descriptions }: Survey,
  { id, options }: InputNode,
  subscription: Subscription = UNCHANGED,
  remedy = 'Take that step out first, or read the source a second time, under another id, for the other outputs.',
): void {
  const place = `source "${id}"`;
  const { deliver, throttle } = choicesOf(options, subscription);
  if (throttle && !descriptions.get(id)?.throttles) {
    throw new TailraceError('config', 'it has no backfill that can be throttled', {
      place,
      remedy: 'Leave throttle out.',
    });
  }
  const omitted = omittedRowOperations(deliver);
  for (const [state, origins] of states) {
    if (!origins.some(({ source, keptIn }) => source === id && keptIn.length === 0)) continue;
    const lost = editsOf(options, subscription).removed.filter((table) => keptTables.get(state)?.(id, table));
    const without = [...omitted.map((op) => `its ${op} changes`), ...lost].join(', ');
    if (!without) continue;
    throw new TailraceError('config', `the rows that "${state}" keeps would go wrong without ${without}`, {
      place,
      remedy,
    });
  }
}
