import type { Running } from '@tailrace/core';
import type { Fleet } from './fleet.ts';
import type { Host } from './host.ts';
import type { Version } from './scenario.ts';
import type { World } from './world.ts';

/** Sets the times of the input, and of all that happens to the pipeline between its calls. */
export function scheduleTrouble(world: World, fleet: Fleet): void {
  const { random, clock, scenario } = world;
  const sometime = (count: number, happen: () => void): void => {
    for (let left = count; left > 0; left--) clock.schedule(happen, random.int(0, scenario.duration));
  };
  const toSomeHost = (count: number, kind: string, happen: (host: Host, running: Running) => void): void =>
    sometime(count, () => {
      const [host, running] = random.pick([...fleet.hosts]) ?? [];
      if (!host || !running || host.isFrozen) return;
      world.note(kind, host.name);
      happen(host, running);
    });

  for (const source of fleet.sources) {
    const transactions = new Set(source.plan.events.slice(source.produced).map(({ transaction }) => transaction));
    sometime(transactions.size, () => source.commitNext());
  }
  toSomeHost(random.pick([0, 0, 1]), 'crash between calls', (host) => host.kill());
  toSomeHost(random.pick([0, 0, 1]), 'freeze between calls', (host) => host.freeze());
  toSomeHost(random.pick([0, 0, 1]), 'second process', () => fleet.launch());
  toSomeHost(random.pick([0, 0, 1]), 'stop', (_, running) => void running.stop({ timeout: random.pick([0, 20, 500]) }));
  toSomeHost(random.pick([0, 1, 4]), 'caughtUp', (host, running) => void auditCaughtUp(world, fleet, host, running));

  const systems = [...scenario.sources, ...scenario.versions.flat()].map(({ id }) => id);
  sometime(random.pick([0, 1, 2]), () => {
    const [system, hangs] = [random.pick([...systems, 'store', 'dead-letters']), random.chance(0.5)];
    world.outages.set(system, { until: clock.now() + random.pick([50, 300, 1000, 3000]), hangs });
    world.note(hangs ? 'stall' : 'absence', system);
  });
  sometime(scenario.losesStore ? 1 : 0, () => {
    world.note('lost', 'store');
    fleet.loseStore();
  });
  sometime(scenario.versions.length - 1, function edit() {
    if (!fleet.auditor.hasOpened(fleet.version)) return void clock.schedule(edit, 50);
    world.note('edit', 'pipeline');
    fleet.killAll();
    fleet.version = scenario.versions[scenario.versions.indexOf(fleet.version) + 1] as Version;
  });
  clock.schedule(() => {
    world.isCalm = true;
  }, scenario.duration);
}

/** Calls `caughtUp()` and checks its promise. Resolves to whether it came back. */
export async function auditCaughtUp(world: World, fleet: Fleet, host: Host, running: Running): Promise<boolean> {
  const { produced } = fleet;
  const [{ status }] = await Promise.allSettled([running.caughtUp()]);
  if (status === 'rejected' || host.isDead) return false;
  const missing = fleet.auditor.undelivered(host.version, produced);
  world.require(!missing, () => `caughtUp() resolved early: ${missing}`);
  return true;
}
