import { type Change, isChange, TailraceError, type WriteContext } from '@tailrace/core';
import { compactSteps, editOf, orderedSteps } from '@tailrace/relational';
import { KEEP_WRITE } from '../connection/locking.ts';
import type { Session } from '../connection/session.ts';
import { hasSideEffects, type Target } from './catalog.ts';
import type { SinkSettings } from './options.ts';
import { plainEdits } from './plain-rows.ts';
import { routeOf, typedRoute } from './routes.ts';
import { Script } from './script.ts';
import { addStep } from './statements.ts';
import type { TargetDestination, TargetEdit } from './step-rows.ts';
import type { Targets } from './targets.ts';
import { truncation } from './truncate.ts';

export interface Workplace {
  readonly session: Session;
  readonly targets: Targets;
  readonly settings: SinkSettings;
  readonly canStage: boolean;
  /** Targets in which an inserted key turned out to exist. */
  readonly occupied: ReadonlySet<string>;
}

export interface Manner extends WriteContext {
  /** Apply every edit in its turn. */
  readonly ordered: boolean;
  /** Apply them as PostgreSQL's own replication does, with foreign keys and ordinary triggers off. */
  readonly unchecked: boolean;
}

const isOp = (record: unknown, op: Change['op']): record is Change => isChange(record) && record.op === op;

/** Edits are merged and reordered by the text of their keys, but a move may leave or take a key under another spelling. */
const standsAlone = ({ action, destination: { key, target } }: TargetEdit): boolean =>
  action === 'move' && key.some((name) => target.columns.get(name)?.looselyEqual);

/** One try at one write. If it throws, the caller rolls back to the savepoint. */
export class Attempt {
  /** The tables that it has written to. */
  readonly touched = new Set<Target>();
  readonly #place: Workplace;
  readonly #manner: Manner;
  readonly #script: Script;
  readonly #missing = new Set<string>();
  #edits: TargetEdit[] = [];

  constructor(place: Workplace, manner: Manner) {
    this.#place = place;
    this.#manner = manner;
    this.#script = new Script(place.session);
  }

  async apply(records: readonly unknown[]): Promise<void> {
    const { unchecked, partial, backfilling } = this.#manner;
    const { targets } = this.#place;
    this.#script.add('set constraints all deferred');
    if (unchecked) this.#script.add('set local session_replication_role = replica');
    for (let next = 0; next < records.length; ) {
      const record = records[next];
      if (!isChange(record) || record.op === 'truncate' || record.op === 'ddl') {
        next += await this.#applyOthers(records, next);
        continue;
      }
      const destination = targets.known(record) ?? (await this.#follow(record));
      next++;
      if (!destination) continue;
      const edit = editOf(record, destination);
      const alone = standsAlone(edit);
      if (alone) await this.#addEdits();
      this.#edits.push(edit);
      if (alone) await this.#addEdits();
    }
    await this.#addEdits();
    // A violation that waited for the commit could not be traced to its record.
    if (!partial || backfilling) this.#script.add('set constraints all immediate');
    if (unchecked) this.#script.add('set local session_replication_role to default');
    await this.#script.finish(KEEP_WRITE);
  }

  /** Applies a run of plain rows, or of truncates and definitions. Returns its length. */
  async #applyOthers(records: readonly unknown[], start: number): Promise<number> {
    const plain = !isChange(records[start]);
    const belongs = (record: unknown): boolean =>
      plain ? !isChange(record) : isOp(record, 'truncate') || isOp(record, 'ddl');
    let end = start;
    while (end < records.length && belongs(records[end])) end++;
    const run = records.slice(start, end);
    if (this.#edits.length > 0) await this.#flush();
    await (plain ? this.#addRows(run) : this.#redefine(run as Change[]));
    return run.length;
  }

  async #addRows(records: readonly unknown[]): Promise<void> {
    const { table, key = [] } = this.#place.settings;
    if (table === undefined) {
      throw new TailraceError('config', 'a record is a plain row, not a change, so it names no table', {
        remedy: 'Give postgresSink() the `table` option.',
      });
    }
    this.#missing.clear();
    this.#edits = await plainEdits(records, typedRoute(table), key, this.#place.targets);
  }

  /** Truncates go first, since an empty table can follow any change of type. */
  async #redefine(changes: readonly Change[]): Promise<void> {
    const { targets, settings } = this.#place;
    const truncated = changes.filter(({ op }) => op === 'truncate').map(({ table }) => table);
    this.#script.add(...(await truncation(truncated, targets, settings, this.#manner.unchecked)));
    for (const change of changes) if (change.schema.columns.length > 0) await this.#follow(change);
  }

  async #follow(change: Change): Promise<TargetDestination | undefined> {
    const { targets, settings } = this.#place;
    const { op, table } = change;
    // These have nothing to do in a missing table, and may not know all its columns.
    if (op === 'delete' || op === 'truncate') {
      if (this.#missing.has(table) || !(await targets.find(routeOf(table, settings)))) {
        this.#missing.add(table);
        return undefined;
      }
    }
    this.#missing.clear();
    return targets.follow(change, () => this.#flush());
  }

  async #flush(): Promise<void> {
    await this.#addEdits();
    await this.#script.send();
  }

  async #addEdits(): Promise<void> {
    const { canStage, occupied } = this.#place;
    const edits = this.#edits;
    this.#edits = [];
    for (const { destination } of edits) this.touched.add(destination.target);
    const ordered = this.#manner.ordered || [...this.touched].some(hasSideEffects);
    for (const step of ordered ? orderedSteps(edits) : compactSteps(edits)) {
      const { target } = step[0].destination;
      const expectNewKeys = !this.#manner.ordered && !target.hasTriggers && !occupied.has(target.name);
      addStep(step, this.#script, { canStage, expectNewKeys, backfilling: this.#manner.backfilling });
      if (this.#script.full) await this.#script.send();
    }
  }
}
