import { dirname } from 'node:path';
import { bundleScript, spawnNode } from '@tailrace/dev';
import { expect, it, onTestFinished } from 'vitest';
import { newDirectory } from './support/fixtures.ts';

it('runs the handoff example', async () => {
  const cwd = dirname(newDirectory());
  const run = async (name) => {
    const script = await bundleScript(new URL(`../../../examples/journal-handoff/${name}.ts`, import.meta.url));
    const child = spawnNode([script], { cwd });
    onTestFinished(() => child.kill());
    return child;
  };

  const writer = await run('write');
  await expect.poll(() => writer.output, { timeout: 45_000 }).toContain('exactly-once');
  const [bill, audit] = await Promise.all([run('bill'), run('audit')]);
  expect(await bill.waitForLine('billed')).toMatch(/^billed orders 1 2\b/);
  expect(await audit.waitForLine('saw')).toMatch(/^saw orders 1 2\b/);
  expect(await audit.waitForLine('committed')).toMatch(/audit is \d+ behind, billing is \d+ behind/);
});
