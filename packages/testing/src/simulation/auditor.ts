import type { DeadLetter } from '@tailrace/core';
import { eventOf, type Item } from './graph.ts';
import type { Host } from './host.ts';
import { Ledger } from './ledger.ts';
import { needsStaging, type OutputPlan, PADDING, type SourcePlan, sourcesOf, type Version } from './scenario.ts';
import type { World } from './world.ts';

/** How many events of each source. */
export type Counts = ReadonlyMap<string, number>;

/** Sees what reaches the sources and sinks, never the runtime's insides, and holds it against the promises. */
export class Auditor {
  readonly acknowledged = new Map<string, number>();
  readonly #world: World;
  readonly #ledgers: Ledger[] = [];
  readonly #letters = new Set<string>();
  readonly #mostUnwritten: number;

  constructor(world: World) {
    const { memory, disk, sources } = world.scenario;
    this.#world = world;
    // The limits give way to one transaction, and are noticed a chunk late.
    const slack = sources.reduce((sum, source) => sum + largestTransaction(source) + 2 * source.chunkSize, 0);
    this.#mostUnwritten = (memory + disk) / PADDING + slack;
  }

  /** Where a version first opens a source is where its new outputs begin. */
  opened({ version }: Host, source: SourcePlan, at: number): void {
    for (const output of version) {
      if (!output.trunk.sources.includes(source.id) || this.#ledger(output, source.id)) continue;
      this.#world.require(output.start || at === 0, () => `source "${source.id}" was first opened at event ${at}`);
      this.#ledgers.push(new Ledger(this.#world, output, source, at));
    }
  }

  hasOpened(version: Version): boolean {
    return version.every((output) => output.trunk.sources.every((source) => this.#ledger(output, source)));
  }

  read({ version }: Host, source: string, count: number): void {
    for (const ledger of this.#ledgersOf(version, source)) {
      const unwritten = ledger.unwritten(count);
      this.#world.require(
        unwritten <= this.#mostUnwritten,
        () => `memory is not bounded: ${unwritten} events were read ahead of output "${ledger.output.id}"`,
      );
    }
  }

  written(output: OutputPlan, items: readonly Item[]): void {
    this.#world.require(
      items.length <= (output.limits?.records ?? Infinity),
      () => `output "${output.id}" got ${items.length} records in one write, over its batch() limit`,
    );
    for (const { source, n, isReplayed } of items) {
      const ledger = this.#ledger(output, source);
      if (ledger && !isReplayed) ledger.written = Math.max(ledger.written, n);
    }
  }

  durable({ version }: Host, output: OutputPlan, items: readonly Item[]): void {
    for (const source of new Set(items.map((item) => item.source))) {
      const ledger = this.#ledger(output, source);
      this.#world.require(ledger, () => `output "${output.id}" got an event of source "${source}"`);
      const own = items.filter((item) => item.source === source);
      ledger?.record(own, needsStaging(version));
    }
  }

  lettered(letters: readonly DeadLetter[]): void {
    for (const { step, record, bytes } of letters) {
      const { source, n, fault } = bytes ? undecodedEvent(bytes) : eventOf(record);
      this.#world.require(fault, () => `event ${n} of source "${source}" is sound, but ${step} dead-lettered it`);
      this.#world.seen.add(`dead letter from the ${fault}`);
      this.#letters.add(fault === 'sink' ? `${source}/${n}/${step}` : `${source}/${n}`);
    }
  }

  acknowledge(host: Host, source: string, count: number): void {
    const [world, earlier] = [this.#world, this.acknowledged.get(source) ?? 0];
    const missing = this.#missing(host.version, source, count);
    world.require(!missing, () => `${count} events of source "${source}" were acknowledged early: ${missing}`);
    world.require(
      count >= earlier || host.mayBeDeposed || world.hasLostStore,
      () => `the acknowledgement of source "${source}" went back from ${earlier} events to ${count}`,
    );
    this.acknowledged.set(source, Math.max(earlier, count));
  }

  /** What keeps a version from having delivered this many events, if anything. */
  undelivered(version: Version, counts: Counts): string | undefined {
    if (!this.hasOpened(version)) return 'the sources were never opened';
    for (const source of sourcesOf(version)) {
      const missing = this.#missing(version, source, counts.get(source) ?? 0);
      if (missing) return `${missing} of source "${source}"`;
      for (const ledger of this.#ledgersOf(version, source)) {
        const n = ledger.firstUnfilled();
        if (n !== undefined) return `output "${ledger.output.id}" was not backfilled event ${n} of source "${source}"`;
      }
    }
    return undefined;
  }

  #missing(version: Version, source: string, below: number): string | undefined {
    const { events } = this.#world.scenario.sources.find(({ id }) => id === source) as SourcePlan;
    for (const { n, fault } of events.slice(0, below)) {
      if (fault && fault !== 'sink' && !this.#letters.has(`${source}/${n}`)) return `no dead letter holds event ${n}`;
    }
    for (const ledger of this.#ledgersOf(version, source)) {
      const place = `output "${ledger.output.id}"`;
      const unlettered = ledger.refused.find(({ n }) => n < below && !this.#letters.has(`${source}/${n}/${place}`));
      if (unlettered) return `no dead letter from ${place} holds event ${unlettered.n}`;
      const n = ledger.firstMissing(below);
      if (n !== undefined) return `${place} lacks event ${n}`;
    }
    return undefined;
  }

  #ledger(output: OutputPlan, source: string): Ledger | undefined {
    return this.#ledgers.find((ledger) => ledger.output === output && ledger.source === source);
  }

  #ledgersOf(version: Version, source: string): Ledger[] {
    return this.#ledgers.filter((ledger) => ledger.source === source && version.includes(ledger.output));
  }
}

export const undecodedEvent = (bytes: Uint8Array): Item => JSON.parse(Buffer.from(bytes).toString()) as Item;

function largestTransaction({ events }: SourcePlan): number {
  const sizes = new Map<number, number>();
  for (const { transaction } of events) sizes.set(transaction, (sizes.get(transaction) ?? 0) + 1);
  return Math.max(...sizes.values());
}
