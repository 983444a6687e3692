import { join } from 'node:path';
import { scratchDir, spawnNode, spawnScript } from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { range } from './support/doubles.ts';

const script = join(import.meta.dirname, 'fixtures/count.ts');

function newStore() {
  const directory = scratchDir('store');
  onTestFinished(directory.remove);
  return directory.path;
}

function count(store, limit, { padding = 10, leaseTimeout } = {}) {
  const child = spawnScript(script, { args: [store, `${limit}`, `${padding}`], env: { LEASE_TIMEOUT: leaseTimeout } });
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
    const first = count(store, 3, { leaseTimeout: '3000' });
    const second = await first.waitForLine('caught up').then(() => count(store, 5));
    await second.waitForLine('state');
    first.process.kill('SIGSTOP');
    await second.waitForLine('count 5');
    first.process.kill('SIGCONT');
    expect(await first.waitForLine('failed')).toMatch(/^failed fenced: .*took over/);
  });
});

it('stops clearly on a full disk, having acknowledged only what is safe, and carries on when there is room', async () => {
  const store = newStore();
  const node = [process.execPath, '--conditions=tailrace-source', '--import', 'tsx', script, store, '300', '20000'];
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
