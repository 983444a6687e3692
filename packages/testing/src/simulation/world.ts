import { type Random, seededRandom } from '../random.ts';
import { VirtualClock } from '../virtual-clock.ts';
import { drawScenario, type Scenario } from './scenario.ts';

/** A system that refuses calls, or takes them and does not answer, until a time. */
export interface Outage {
  readonly until: number;
  readonly hangs: boolean;
}

/** What all of one schedule shares: its dice, its time, its trouble and its record. */
export class World {
  readonly random: Random;
  readonly scenario: Scenario;
  readonly clock = new VirtualClock(0);
  readonly trace: string[] = [];
  /** The kinds of thing that have happened. */
  readonly seen = new Set<string>();
  readonly outages = new Map<string, Outage>();
  /** Nothing more goes wrong. */
  isCalm = false;
  hasLostStore = false;
  /** The first promise that the runtime broke. */
  violation: string | undefined;

  constructor(seed: number) {
    this.random = seededRandom(seed);
    this.scenario = drawScenario(this.random);
  }

  log(line: string): void {
    if (this.violation === undefined) this.trace.push(`${this.clock.now()} ms: ${line}`);
  }

  note(kind: string, subject: string): void {
    this.seen.add(kind);
    this.log(`${subject}: ${kind}`);
  }

  require(condition: unknown, problem: () => string): void {
    if (!condition) this.violation ??= problem();
  }

  strikes(trouble: keyof Scenario['rates']): boolean {
    return !this.isCalm && this.random.chance(this.scenario.rates[trouble]);
  }

  /** No time at all lets the caller go on ahead of every timer. */
  sleep(milliseconds: number): Promise<void> | undefined {
    return milliseconds > 0 ? new Promise((resolve) => this.clock.schedule(resolve, milliseconds)) : undefined;
  }

  latency(): Promise<void> | undefined {
    return this.sleep(this.random.chance(0.02) ? 40 : this.random.pick([0, 0, 1, 3]));
  }
}
