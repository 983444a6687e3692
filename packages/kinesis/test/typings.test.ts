import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('partitionKey is typed by the rows of the stream that is written', () => {
  const project = join(import.meta.dirname, 'typings');
  const { status, stdout } = spawnSync('npx', ['--no', '--', 'tsc', '-p', project], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
