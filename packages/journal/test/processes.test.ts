import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleScript, seededRandom, spawnNode, waitFor } from '@tailrace/dev';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connect, newDirectory, open, receiveThrough, recordsOf } from './support/fixtures.ts';
import { idsOf, range } from './support/records.ts';

const CAP = 32 * 1024;

const script = await bundleScript(new URL('support/process.ts', import.meta.url));

function spawn(settings, options = {}) {
  const child = spawnNode([script], { args: [JSON.stringify(settings)], cwd: dirname(settings.directory), ...options });
  onTestFinished(() => child.kill());
  return child;
}

/** Checks that a journal holds each record once and in order, in the transactions that the writer's source had. */
async function expectExactly(journal, chunks) {
  expect(journal.status().lastSequence).toBe(chunks * 10);
  const messages = await receiveThrough(await journal.subscribe('check', { transactions: 1 }), chunks * 10);
  expect(idsOf(recordsOf(messages))).toEqual(range(chunks * 10));
  expect(messages.filter(({ type }) => type === 'checkpoint').map(({ sequence }) => sequence)).toEqual(
    range(chunks).flatMap((at) => (at % 50 < 19 ? [] : (at + 1) * 10)),
  );
}

it('delivers each record once and in order while the writer and the reader are killed at random', async () => {
  const [directory, target] = [newDirectory(), newDirectory()];
  const [journal, result] = [await open(directory, { maxBytes: CAP }), await open(target)];
  await journal.register('reader');

  const killRepeatedly = async (settings, seed, written) => {
    const random = seededRandom(seed);
    for (const _ of range(5)) {
      const child = spawn(settings);
      await child.waitForLine('started');
      const before = written.status().lastSequence;
      await waitFor('a commit', () => written.status().lastSequence > before, { interval: 2 });
      await sleep(random.int(0, 60));
      expect((await child.kill()).signal, child.output).toBe('SIGKILL');
    }
  };
  // Each side is killed while the other runs, so that the kills fall in the middle of work.
  const reader = { role: 'reader', directory, target };
  const steadyWriter = spawn({ role: 'writer', directory });
  await steadyWriter.waitForLine('started');
  await killRepeatedly(reader, 1, result);
  await steadyWriter.kill();
  await spawn(reader).waitForLine('started');
  await killRepeatedly({ role: 'writer', directory }, 2, journal);

  const chunks = (Math.floor(journal.status().lastSequence / 500) + 1) * 50;
  expect(await spawn({ role: 'writer', directory, chunks }).exited).toMatchObject({ code: 0 });
  await waitFor('the reader to commit everything', () => journal.status().bytes === 0);
  await expectExactly(result, chunks);
  expect([journal.status().spooledBytes, result.status().spooledBytes]).toEqual([0, 0]);
});

it('takes over from a writer that froze inside a transaction, discards its spool, and fences it', async () => {
  const directory = newDirectory();
  const journal = await open(directory, { maxBytes: CAP });
  const frozen = spawn({ role: 'writer', directory, stallAt: 19 });
  await waitFor('a spool', () => journal.status().spooledBytes > 0);
  // A process that stops during a flush holds LMDB's write lock, so let the one under way end.
  let spooled = 0;
  while (spooled !== journal.status().spooledBytes) {
    spooled = journal.status().spooledBytes;
    await sleep(300);
  }
  frozen.process.kill('SIGSTOP');
  expect(journal.status().lastSequence).toBe(0);

  await open(directory, { maxBytes: 2 ** 20 });
  expect(await spawn({ role: 'writer', directory, chunks: 50 }).exited).toMatchObject({ code: 0 });
  frozen.process.kill('SIGCONT');
  frozen.process.stdin.write('go on\n');
  expect(await frozen.waitForLine('failed')).toMatch(/^failed fenced/);
  expect(journal.status().spooledBytes).toBe(0);
  await expectExactly(journal, 50);
});

it('wakes a reader at a commit by another process, with no timer', async () => {
  const directory = newDirectory();
  const subscriber = await (await open(directory)).subscribe('audit');
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const received = subscriber.receive();
  spawn({ role: 'writer', directory, chunks: 25 });
  expect(idsOf(recordsOf([await received])).slice(0, 200)).toEqual(range(200));
});

it('hands a subscription over at once when its reader dies', async () => {
  const directory = newDirectory();
  const journal = await open(directory);
  const writer = await connect(directory);
  const child = spawn({ role: 'subscriber', directory });
  await writer.append('a');
  await child.waitForLine('checkpoint 1');
  await expect(journal.subscribe('audit')).rejects.toMatchObject({ kind: 'busy' });

  expect(journal.subscriptions()[0].active).toBe(true);
  await child.kill();
  expect(journal.subscriptions()[0].active).toBe(false);
  await writer.append('b');
  expect(recordsOf(await receiveThrough(await journal.subscribe('audit'), 2))).toEqual(['b']);
});

it('stops with a clear error when the disk is full, and loses nothing', async () => {
  const directory = newDirectory();
  const limitedNode = `${directory}-node`;
  writeFileSync(limitedNode, `#!/bin/sh\nulimit -f 600\nexec "${process.execPath}" "$@"\n`, { mode: 0o700 });
  const limited = spawn({ role: 'writer', directory, chunks: 150 }, { node: limitedNode });
  expect(await limited.waitForLine('failed')).toMatch(/^failed store: output "out".*disk is full/);
  await limited.exited;

  const journal = await open(directory);
  expect(journal.status().lastSequence).toBeGreaterThan(0);
  expect(await spawn({ role: 'writer', directory, chunks: 150 }).exited).toMatchObject({ code: 0 });
  await expectExactly(journal, 150);
});

it('takes a subscription from a frozen reader, whose late commit is refused', async () => {
  const directory = newDirectory();
  const journal = await open(directory);
  await (await connect(directory)).append('a');
  const child = spawn({ role: 'frozenSubscriber', directory });
  await child.waitForLine('freezing');

  const successor = await journal.subscribe('audit', { ifBusy: 'wait' });
  child.process.stdin.end();
  expect(await child.waitForLine('failed')).toMatch(/^failed fenced/);
  expect(journal.subscriptions()).toMatchObject([{ committed: 0, active: true }]);
  expect(recordsOf(await receiveThrough(successor, 1))).toEqual(['a']);
});
