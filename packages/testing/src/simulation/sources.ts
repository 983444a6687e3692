import type { Chunk, Source, SourceReader } from '@tailrace/core';
import type { SourceControls } from '../memory/log.ts';
import { memorySource } from '../memory/source.ts';
import { memoryTables } from '../memory/tables.ts';
import { type Auditor, undecodedEvent } from './auditor.ts';
import { eventOf } from './graph.ts';
import type { Host } from './host.ts';
import type { Event, SourcePlan } from './scenario.ts';
import { connect } from './wire.ts';
import type { World } from './world.ts';

const COLUMNS = {
  source: 'text',
  n: 'int32',
  transaction: 'int32',
  key: 'int32',
  twin: 'int32',
  fault: 'text',
  padding: 'text',
} as const;

/** A source's server, which outlives the processes that read it. */
export class SourceServer {
  readonly plan: SourcePlan;
  readonly system: Source<unknown> & SourceControls;
  /** How many of the plan's events it holds. */
  produced = 0;
  readonly #world: World;
  readonly #auditor: Auditor;
  readonly #append: (events: readonly Event[]) => void;
  /** How many events lie before each position that has been handed out. */
  readonly #counts = new Map([['{}', 0]]);
  #wasOpened = false;

  constructor(world: World, auditor: Auditor, plan: SourcePlan) {
    const { isTable, chunkSize, events, existing } = plan;
    this.plan = plan;
    this.#world = world;
    this.#auditor = auditor;
    if (isTable) {
      const rows = events.slice(0, existing);
      const tables = memoryTables({ events: { columns: COLUMNS, key: ['n'], rows } }, { chunkSize });
      this.system = tables;
      this.produced = existing;
      this.#append = (added) => tables.insert('events', ...added);
    } else {
      const log = memorySource<Event>([], { chunkSize });
      this.system = log;
      this.#append = (added) =>
        added[0]?.fault === 'decoder' ? log.pushUndecodable(JSON.stringify(added[0])) : log.transaction(added);
      while (this.produced < existing) this.commitNext();
    }
  }

  commitNext(): void {
    const { events } = this.plan;
    const added = events.filter(({ transaction }) => transaction === events[this.produced]?.transaction);
    this.produced += added.length;
    this.#append(added);
  }

  connectorFor(host: Host): Source<unknown> {
    const { id } = this.plan;
    return {
      name: 'simulated',
      inspect: async (context) => ({
        ...(await this.system.inspect?.(context)),
        earlierRun: this.#wasOpened ? 'its slot exists' : undefined,
      }),
      open: async (context): Promise<SourceReader<unknown>> => {
        let count = this.#countAt(context.positions);
        const wire = await connect(this.#world, host, id, 'source', context.signal, (signal) => {
          this.#wasOpened = true;
          this.#auditor.opened(host, this.plan, count);
          return this.system.open({ ...context, signal });
        });
        return {
          read: () =>
            wire.callAlone('read', async (reader) => {
              const chunk = await reader.read();
              if (chunk) count = this.#handOut(host, chunk, count);
              return chunk;
            }),
          acknowledge: (positions) =>
            wire.call('acknowledge', (reader) => {
              this.#world.log(`${host.name} acknowledges ${this.#countAt(positions)} events of ${id}`);
              this.#auditor.acknowledge(host, id, this.#countAt(positions));
              return reader.acknowledge?.(positions);
            }),
          head: () => wire.call('head', (reader) => reader.head()),
          close: wire.close,
        };
      },
    };
  }

  #handOut(host: Host, { records, undecodable = [], replay, positions }: Chunk<unknown>, before: number): number {
    const events = [...records.map(eventOf), ...undecodable.map(({ bytes }) => undecodedEvent(bytes))];
    const count = replay ? before : before + events.length;
    this.#counts.set(JSON.stringify(positions), count);
    this.#world.log(`${host.name} reads [${events.map(({ n }) => n)}] of ${this.plan.id}${replay ? ' again' : ''}`);
    this.#auditor.read(host, this.plan.id, count);
    return count;
  }

  #countAt(positions: object): number {
    const count = this.#counts.get(JSON.stringify(positions));
    this.#world.require(count !== undefined, () => `source "${this.plan.id}" was given positions that it never made`);
    return count ?? 0;
  }
}
