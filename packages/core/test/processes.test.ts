import { setTimeout as sleep } from 'node:timers/promises';
import { bundleScript, scratchDir, spawnNode } from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { range } from './support/doubles.ts';

const script = await bundleScript(new URL('fixtures/count.ts', import.meta.url));

function newStore() {
  const directory = scratchDir('store');
  onTestFinished(directory.remove);
  return directory.path;
}

function count(store, limit, { padding = 10, leaseTimeout } = {}) {
  const child = spawnNode([script], { args: [store, `${limit}`, `${padding}`], env: { LEASE_TIMEOUT: leaseTimeout } });
  onTestFinished(() => child.kill());
  return child;
}

const numbersAfter = (word, { lines }) =>
  lines.filter((line) => line.startsWith(word)).map((line) => Number(line.split(' ')[1]));

describe('two processes on one LMDB store', () => {
  it.each(['SIGTERM', 'SIGKILL'])('hand over at once after %s', async (signal) => {
    const store = newStore();
    const first = count(store, 3);
    await first.waitForLine('acknowledged 3');
    const second = count(store, 5);
    expect(await second.waitForLine('state')).toBe('state standby');

    await first.kill(signal);
    await second.waitForLine('caught up');
    expect(numbersAfter('count', second).filter((n) => n > 3)).toEqual([4, 5]);
  });

  it('fence one that was frozen', async () => {
    const store = newStore();
    const first = count(store, 3, { leaseTimeout: '2000' });
    const second = await first.waitForLine('caught up').then(() => count(store, 5));
    await second.waitForLine('state');
    // A freeze that falls inside a renewal keeps LMDB's write lock, so it is then tried again.
    for (let hasTakenOver = false; !hasTakenOver; await sleep(100)) {
      first.process.kill('SIGSTOP');
      hasTakenOver = Boolean(await Promise.race([second.waitForLine('count 5'), sleep(8000, false, { ref: false })]));
      first.process.kill('SIGCONT');
    }
    expect(await first.waitForLine('failed')).toMatch(/^failed fenced: .*took over/);
  });
});

it('stops clearly on a full disk, having acknowledged only what is safe, and carries on when there is room', async () => {
  const store = newStore();
  const node = [process.execPath, script, store, '300', '20000'];
  // A limit on file size fails LMDB's writes as a full disk does, and needs no privileges.
  const cramped = spawnNode(['-c', 'ulimit -f 4096; exec "$@"', 'sh', ...node], { node: 'sh' });
  expect(await cramped.waitForLine('failed')).toMatch(/^failed store: .*disk is full.*nothing is lost/);
  expect(await cramped.exited).toEqual({ code: 0, signal: null });
  const delivered = numbersAfter('count', cramped);
  expect(numbersAfter('acknowledged', cramped).at(-1)).toBeLessThanOrEqual(delivered.at(-1));

  const roomy = count(store, 300, { padding: 20_000 });
  await roomy.waitForLine('caught up');
  expect([...new Set([...delivered, ...numbersAfter('count', roomy)])]).toEqual(range(300, 1));
});
