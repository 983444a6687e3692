import { seededRandom } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { drive } from './support/drive.ts';
import { Log, NOTES, Task } from './support/task.ts';
import { optionsFor } from './support/wire.ts';
import { Workload } from './support/workload.ts';

const SEEDS = Number(process.env.SEEDS ?? 6);

function history(random, options) {
  const workload = new Workload(random, new Log({ engine: options.engine }));
  const { pick } = workload;
  const task = new Task({ pack: 1 + pick(4), splitAt: [undefined, 150][pick(2)], copies: pick(2) === 0, ...options });
  // Two restarts' checkpoints in a row, under new numbers, cannot be told from those of an idle task.
  let hasRestarted = false;
  const restart = () => {
    task.restart({
      unsent: task.topic.map(() => pick(5)),
      excluded: [[], [NOTES]][pick(2)],
      checkpointFirst: pick(2) === 0 && !(hasRestarted && options.resends),
    });
    hasRestarted = true;
  };
  task.checkpoint();
  for (let step = 0; step < 30; step++) {
    const events = pick(15) === 0 ? workload.truncate() : workload.transaction();
    const cut = pick(events.length + 1);
    task.send(events.slice(0, cut));
    if (pick(6) === 0) restart();
    task.send(events.slice(cut));
    if (pick(4) > 0) continue;
    task.checkpoint();
    hasRestarted = false;
  }
  return { workload, topic: task.checkpoint().checkpoint().topic };
}

/** A restart inside one event that is spread over partitions can renumber its rows, so they may swap. */
function comparable(changes) {
  const all = changes.map(({ op, before, after }) => ({ op, before, after }));
  for (let first = 0, end = 1; first < all.length; first = end++) {
    const isAlike = (change) => change?.op === 'insert' && change.transaction === changes[first].transaction;
    while (isAlike(changes[first]) && isAlike(changes[end])) end++;
    all.splice(first, end - first, ...all.slice(first, end).sort((a, b) => a.after.id - b.after.id));
  }
  return all;
}

const CASES = [
  { engine: 'MYSQL' },
  { engine: 'MYSQL', format: 'json' },
  { engine: 'MYSQL', format: 'avro', partitions: 3 },
  { engine: 'MYSQL', partitions: 4, policy: 'table' },
  { engine: 'MYSQL', partitions: 4, policy: 'key' },
  { engine: 'MYSQL', partitions: 4, policy: 'column' },
  { engine: 'MARIADB', resends: 'new numbers' },
  { engine: 'MARIADB', resends: 'new numbers', partitions: 3, policy: 'column' },
  { engine: 'PGSQL', resends: 'new numbers' },
];

describe('through restarts of the task and of the reader', () => {
  it.each(CASES)('gives each change once, in order and in whole transactions: %j', (options) => {
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { next: random } = seededRandom(seed);
      const { workload, topic } = history(random, options);
      const settings = {
        ...optionsFor(options.format ?? 'protobuf'),
        include: 'shop.users',
        tables: { '*': { fullImages: true } },
      };
      const { changes, chunks, faults, offsets } = drive(topic, { ...settings, random });
      const message = `seed ${seed}`;

      expect(faults, message).toEqual([]);
      expect(comparable(changes), message).toEqual(workload.expected);
      expect(
        offsets.map(({ checkpoint }) => checkpoint),
        message,
      ).toEqual(topic.map(({ length }) => length));

      const stamps = (all) => all.map(({ id, version, transaction }) => [id, version, transaction]);
      expect(stamps(changes), message).toEqual(stamps(drive(topic, settings).changes));
      const versions = changes.map(({ version }) => version);
      expect(versions, message).toEqual([...new Set(versions)].sort());
      expect(new Set(changes.map(({ id }) => id)).size, message).toBe(changes.length);

      let count = 0;
      for (const { records, partial } of chunks) {
        count += records.length;
        const [last, next] = [changes[count - 1]?.transaction, changes[count]?.transaction];
        expect(!partial && Boolean(last) && last === next, `${message}: a transaction is torn`).toBe(false);
      }
    }
  });
});
