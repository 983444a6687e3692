import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { serverForSuite, spawnNode, spawnScript, startPostgres } from '@tailrace/dev';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { runDemo } from '../src/demo/demo.ts';
import { EXAMPLE } from '../src/demo/stage.ts';
import { ROOT } from '../src/release/workspaces.ts';

// The demo starts its own server; this one only shows that PostgreSQL can be had.
const postgres = await serverForSuite(startPostgres);

function silence() {
  const print = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => print.mockRestore());
  return print;
}

describe.skipIf(!postgres)('npm start', () => {
  it('kills and restarts the example, loses nothing, and ignores the AWS settings of its user', {
    timeout: 120_000,
  }, async () => {
    const env = { ...process.env, AWS_PROFILE: 'absent', AWS_ENDPOINT_URL_KINESIS: process.env.AWS_ENDPOINT_URL };
    const { stdout } = await promisify(execFile)('npm', ['start'], { cwd: ROOT, env });
    expect(stdout).toMatch(/Killing the pipeline.*Restarting the pipeline.*PASS/s);
    expect(stdout.match(/✔/g)).toHaveLength(5);
  });

  it('gives a bad verdict if the restarted pipeline moves nothing', async () => {
    const print = silence();
    const idle = "process.on('SIGTERM', () => process.exit(0)); setInterval(() => {}, 1000)";
    const launch = vi
      .fn((options) => spawnNode(['-e', idle], options))
      .mockImplementationOnce((options) => spawnScript(join(EXAMPLE, 'pipeline.ts'), options));
    expect(await runDemo({ launch, transactions: 10, patience: 2000 })).toBe(false);
    expect(print.mock.calls.join('')).toMatch(/✘.*replica equals.*✘.*missing.*FAIL/s);
  });

  it('fails with the output of a pipeline that ends by itself', async () => {
    silence();
    const launch = (options) => spawnNode(['-e', 'throw new Error("out of order")'], options);
    await expect(runDemo({ launch })).rejects.toThrow(/ended by itself.*out of order/s);
  });
});
