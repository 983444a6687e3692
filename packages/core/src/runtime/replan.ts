import type { Origin } from '../contracts/batch.ts';
import type { PlanRecord, Progress, Sharing } from '../contracts/checkpoint.ts';
import { TailraceError } from '../model/error.ts';
import type { OpenEpoch } from './epoch.ts';
import type { OutputNode } from './graph.ts';
import { hasReadAnything, RESET_REMEDY } from './history.ts';
import { carrySubscriptions } from './subscription.ts';
import type { Survey } from './survey.ts';

/** The strategy that a pipeline needs as it is written now. */
export function strategyFor({ graph: { outputs }, states }: Survey): PlanRecord['strategy'] {
  const isSimple = outputs.length === 1 || outputs.every(({ sink }) => !sink.transactional);
  return states.size === 0 && isSimple ? 'direct' : 'staged';
}

/** Carries the last progress over to the pipeline as it is written now, keeping its place. */
export function replan(last: Progress, survey: Survey, staysStaged: boolean, sharing: Sharing | undefined): Progress {
  const { inputs, outputs } = survey.graph;
  const newSources = inputs.map(({ id }) => id).filter((id) => !Object.hasOwn(last.positions, id));
  for (const id of newSources) refuseEarlierRun(id, survey);
  const { transaction, backfills, replays } = last.unfinished;
  const isRead = (source: string): boolean => survey.descriptions.has(source);
  if (transaction !== undefined && !isRead(transaction)) {
    throw new TailraceError('config', `source "${transaction}" was removed while it stood inside a transaction`, {
      remedy: 'Put it back until the pipeline has caught up.',
    });
  }

  const mayBackfill = (source: string): boolean => {
    const description = survey.descriptions.get(source);
    return Boolean(description?.replays || description?.announcesBackfill);
  };
  const { replay, sources } = planReplay(last, survey, newSources);
  const subscriptions = carrySubscriptions(last, survey);
  return {
    ...last,
    ...(subscriptions && { subscriptions }),
    positions: { ...last.positions, ...Object.fromEntries(newSources.map((id) => [id, {}])) },
    unfinished: {
      ...last.unfinished,
      // A source that can backfill has not shown its rows until its first chunk says otherwise.
      backfills: [...backfills.filter(isRead), ...newSources.filter(mayBackfill)],
      replays: [...replays.filter(isRead), ...sources],
    },
    plan: {
      strategy: staysStaged ? 'staged' : strategyFor(survey),
      outputs: outputs.map(({ id }) => id),
      transactional: outputs.filter(({ sink }) => sink.transactional).map(({ id }) => id),
      states: [...survey.states.keys()],
      afterReset: last.plan.afterReset,
      addedSources: hasReadAnything(last) ? [...(last.plan.addedSources ?? []), ...newSources] : undefined,
      sharing,
      wasShared: last.plan.wasShared || sharing !== undefined,
      replays: { ...last.plan.replays, ...Object.fromEntries(sources.map((id) => [id, replay?.number ?? 0])) },
      replay,
    },
  };
}

function refuseEarlierRun(source: string, { descriptions }: Survey): void {
  const traces = descriptions.get(source)?.earlierRun;
  if (!traces) return;
  throw new TailraceError('position', `there is no checkpoint for it, but this is not a first run: ${traces}`, {
    place: `source "${source}"`,
    remedy: `Point the pipeline at the store, output ids and sinks that it last ran with, ${RESET_REMEDY}`,
  });
}

/** The replay that fills new outputs and states, and the sources that are newly asked to take part. */
function planReplay(
  last: Progress,
  survey: Survey,
  newSources: string[],
): { replay: PlanRecord['replay']; sources: string[] } {
  const unchanged = { replay: last.plan.replay, sources: [] };
  if (!hasReadAnything(last)) return unchanged;
  const hasPast = ({ source }: Origin): boolean => !newSources.includes(source);
  const originsOf = ({ id }: OutputNode): Origin[] => survey.openings.get(id)?.origins.filter(hasPast) ?? [];
  const needsSource = ({ keptIn }: Origin): boolean => !keptIn.some((id) => last.plan.states.includes(id));
  const canReplay = ({ source }: Origin): boolean => survey.descriptions.get(source)?.replays ?? false;

  const newOutputs = survey.graph.outputs.filter(
    (output) => !last.plan.outputs.includes(output.id) && originsOf(output).length > 0,
  );
  for (const output of newOutputs)
    checkStart(
      output,
      originsOf(output)
        .filter(needsSource)
        .find((origin) => !canReplay(origin)),
    );
  const backfilled = newOutputs.filter(({ start }) => start === 'backfill');
  const states = [...survey.states.keys()].filter((id) => !last.plan.states.includes(id));
  const wanted = [
    ...backfilled.flatMap(originsOf),
    ...states.flatMap((id) => survey.states.get(id)?.filter(hasPast) ?? []),
  ].filter((origin) => !needsSource(origin) || canReplay(origin));
  if (wanted.length === 0) return unchanged;
  // A running total must not take in the existing rows just because another branch wants them.
  const keepers = [...survey.openings.values()].flatMap(({ origins }) => origins.flatMap(({ keptIn }) => keptIn));
  const isWanted = (id: string): boolean =>
    !keepers.includes(id) || Boolean(survey.states.get(id)?.length) || wanted.some(({ keptIn }) => keptIn.includes(id));

  if (last.plan.replay) {
    throw new TailraceError(
      'config',
      'the pipeline was extended while an earlier extension is still being backfilled',
      {
        remedy: 'Run it without the latest change until it has caught up, then make the change.',
      },
    );
  }
  // A number must never recur, and every replay takes at least one epoch.
  const number = last.epoch + 1;
  const sources = [...new Set(wanted.filter(needsSource).map(({ source }) => source))];
  return { replay: { number, outputs: backfilled.map(({ id }) => id), states: states.filter(isWanted) }, sources };
}

function checkStart({ id, start }: OutputNode, unreplayable: Origin | undefined): void {
  const place = `output "${id}"`;
  if (!start) {
    throw new TailraceError('config', 'it is new to a pipeline that has run before', {
      place,
      remedy: "Choose write(sink, { start: 'backfill' }) to send it the existing rows first, or { start: 'now' }.",
    });
  }
  if (start === 'backfill' && unreplayable) {
    throw new TailraceError('config', `source "${unreplayable.source}" cannot backfill it`, {
      place,
      remedy: `Choose start: 'now', ${RESET_REMEDY}`,
    });
  }
}

/** Adds the replays that operators asked for during an epoch. */
export function withRefills(progress: Progress, { refills }: Pick<OpenEpoch, 'refills'>): Progress {
  if (refills.length === 0) return progress;
  const { plan, unfinished, epoch } = progress;
  const { number = epoch + 1, outputs = [], states = [] } = plan.replay ?? {};
  const sources = refills.map(({ source }) => source);
  return {
    ...progress,
    unfinished: { ...unfinished, replays: [...new Set([...unfinished.replays, ...sources])] },
    plan: {
      ...plan,
      replays: { ...plan.replays, ...Object.fromEntries(sources.map((source) => [source, epoch + 1])) },
      replay: { number, outputs, states: [...new Set([...states, ...refills.map(({ stateId }) => stateId)])] },
    },
  };
}
