import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { serverForSuite, spawnNode, startPostgres } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { runDemo } from '../src/demo/demo.ts';
import { ROOT } from '../src/release/workspaces.ts';

// The demo starts its own server; this one only shows that PostgreSQL can be had.
const postgres = await serverForSuite(startPostgres);

describe.skipIf(!postgres)('npm start', () => {
  it('kills and restarts the example, loses nothing, and ignores the AWS settings of its user', {
    timeout: 120_000,
  }, async () => {
    const env = { ...process.env, AWS_PROFILE: 'absent', AWS_ENDPOINT_URL_KINESIS: process.env.AWS_ENDPOINT_URL };
    const { stdout } = await promisify(execFile)('npm', ['start'], { cwd: ROOT, env });
    expect(stdout).toMatch(/Killing the pipeline.*Restarting the pipeline.*PASS/s);
    expect(stdout.match(/✔/g)).toHaveLength(4);
  });

  it('fails with the output of a pipeline that ends by itself', async () => {
    const launch = (options) => spawnNode(['-e', 'throw new Error("out of order")'], options);
    await expect(runDemo({ launch })).rejects.toThrow(/ended by itself.*out of order/s);
  });
});
