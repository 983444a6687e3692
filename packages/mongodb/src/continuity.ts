import type { Position } from './position.ts';
import type { Collection } from './selection.ts';
import type { Connection } from './server/connection.ts';
import { positionLost } from './server/errors.ts';
import { type Time, timeInToken } from './server/time.ts';
import { Watch } from './stream/watch.ts';

const PREVENTION = 'If url leads to another server by mistake, correct it instead.';

/**
 * A server accepts the tokens of any other. So a collection that is not the one in the position must have been dropped
 * or renamed in this server's oplog since.
 */
export async function checkContinuity(
  connection: Connection,
  database: string | undefined,
  collections: readonly Collection[],
  { passed, tables }: Position,
  now: Time,
): Promise<void> {
  if (passed > now)
    throw positionLost("the server's oplog ends before the place where the pipeline stopped", PREVENTION);
  const unexplained = new Set(
    collections.filter(({ table, uuid }) => (tables[table]?.uuid ?? uuid) !== uuid).map(({ table }) => table),
  );
  if (unexplained.size === 0) return;

  const watch = new Watch(connection, { database, collections: [] }, { time: passed });
  for (let reached = passed; unexplained.size > 0; ) {
    if (reached >= now) {
      const problem = `${[...unexplained].join(', ')} is not the collection that was read, and the oplog does not say why`;
      throw positionLost(problem, PREVENTION);
    }
    const { events, end } = await watch.fetch(5);
    for (const { operation, table, renamedTo = '' } of events) {
      if (operation !== 'create') unexplained.delete(table);
      unexplained.delete(renamedTo);
    }
    reached = end ? timeInToken(end) : reached;
  }
  await watch.close();
}
