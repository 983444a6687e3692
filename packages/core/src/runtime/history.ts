import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Checkpoint, Progress } from '../contracts/checkpoint.ts';
import { TailraceError } from '../model/error.ts';
import { type Cursor, FORMAT, withoutFence } from './stored.ts';

export const RESET_REMEDY = 'or start a new history with reset(), which truncates the targets and backfills them.';

/** The start of a new history. */
export function blankProgress(): Progress {
  return {
    format: FORMAT,
    history: randomUUID(),
    epoch: 0,
    positions: {},
    unfinished: { backfills: [], replays: [] },
    plan: { strategy: 'direct', outputs: [], transactional: [], states: [], afterReset: false, replays: {} },
  };
}

/** Whether any source has moved, which is when a new output or state has something to miss. */
export function hasReadAnything({ positions, plan }: Progress): boolean {
  // Once shared, a pipeline may have moved without this checkpoint showing it.
  return plan.wasShared === true || Object.values(positions).some((splits) => Object.keys(splits).length > 0);
}

/**
 * Where a pipeline stopped, given what its store and its transactional sinks say. A staged store always knows best.
 * Otherwise a sink may be further, and its checkpoint is adopted if nothing else is needed to carry on from there.
 */
export function findLastProgress(
  stored: Progress | undefined,
  inSinks: ReadonlyMap<string, Checkpoint | undefined>,
  outputs: readonly string[],
): Progress | undefined {
  if (stored?.plan.strategy === 'staged') return stored;
  const ahead = [...inSinks].flatMap(([id, checkpoint]) => {
    const isAhead =
      checkpoint && (!stored || (checkpoint.history === stored.history && checkpoint.epoch > stored.epoch));
    return isAhead ? [{ id, checkpoint }] : [];
  });
  const newest = ahead.sort((a, b) => b.checkpoint.epoch - a.checkpoint.epoch)[0];
  if (!newest) return stored;

  const obstacle = hasReadAnything(newest.checkpoint) && obstacleToAdopting(newest.checkpoint, inSinks, outputs);
  if (!obstacle) return withoutFence(newest.checkpoint);
  const problem = `the store is ${stored ? 'behind this sink' : 'empty, but this is not a first run'}, and ${obstacle}`;
  throw new TailraceError('position', problem, {
    place: `output "${newest.id}"`,
    remedy: `Point the pipeline at the store that it last ran with, ${RESET_REMEDY}`,
  });
}

function obstacleToAdopting(
  { plan, history, positions }: Checkpoint,
  inSinks: ReadonlyMap<string, Checkpoint | undefined>,
  outputs: readonly string[],
): string | undefined {
  if (plan.states.length > 0)
    return `the state of ${plan.states.map((id) => `"${id}"`).join(', ')} was kept only there`;
  const peers = plan.transactional.filter((id) => inSinks.has(id)).map((id) => inSinks.get(id));
  const level = peers.every((peer) => peer?.history === history && isDeepStrictEqual(peer.positions, positions));
  const hasOthers = plan.outputs.some((id) => outputs.includes(id) && !plan.transactional.includes(id));
  const othersLevel = !hasOthers || peers.some((peer) => peer?.othersDelivered);
  return level && othersLevel ? undefined : 'the sinks had not all reached the same point';
}

/** Where a transactional sink stands, given its own checkpoint, what the pipeline knows of it, and the last epoch. */
export function reconcile(found: Checkpoint | undefined, known: Cursor, storedEpoch: number, place: string): Progress {
  const { delivered, isFresh, awayAt: lastEpoch = storedEpoch } = known;
  const isOurs = found?.history === delivered.history;
  if (found && isOurs && found.epoch > lastEpoch) {
    throw new TailraceError('position', `it has epoch ${found.epoch}, but the store ends at ${lastEpoch}`, {
      place,
      remedy: `The store is an old copy. Restore the latest one, ${RESET_REMEDY}`,
    });
  }
  if (found && isOurs && found.epoch > delivered.epoch) return withoutFence(found);
  if (
    isFresh ||
    (found && isOurs && (found.epoch === delivered.epoch || isDeepStrictEqual(found.positions, delivered.positions)))
  ) {
    return delivered;
  }
  const holds = !found ? 'no checkpoint' : isOurs ? `epoch ${found.epoch}` : 'the checkpoint of another history';
  throw new TailraceError('position', `it holds ${holds}, but it had been given epoch ${delivered.epoch}`, {
    place,
    remedy: `Point the output at the database that it last wrote to, give it a new id and start: 'backfill', ${RESET_REMEDY}`,
  });
}
