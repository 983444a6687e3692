import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test("the programs in each package's test/typings folder compile, and their marked mistakes do not", () => {
  const project = join(import.meta.dirname, 'tsconfig.typings.json');
  const { status, stdout } = spawnSync('npx', ['--no', '--', 'tsc', '-p', project], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
