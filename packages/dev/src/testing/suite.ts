import { ServerUnavailable } from '../servers/unavailable.ts';

/**
 * Starts a server for one test file and stops it after the file's last test.
 *
 *     const postgres = await serverForSuite(startPostgres);
 *     describe.skipIf(!postgres)('backfill', () => {});
 *
 * If the server cannot be had it says so and gives `undefined`; in CI it throws.
 */
export async function serverForSuite<Server extends { stop(): Promise<void> }>(
  start: () => Promise<Server>,
): Promise<Server | undefined> {
  const { afterAll, expect } = await import('vitest');
  try {
    const server = await start();
    afterAll(() => server.stop());
    return server;
  } catch (error) {
    const inCi = !['', '0', 'false'].includes(process.env.CI ?? '');
    if (inCi || !(error instanceof ServerUnavailable)) throw error;
    // Straight to the stream: vitest may drop what a skipped file logs.
    process.stderr.write(`\nSKIPPED ${expect.getState().testPath}\n  ${error.message}\n`);
    return undefined;
  }
}
