import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { spawnNode } from '@tailrace/dev';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';

/** For a script that tests start many times: as one file it starts in a fifth of the time. Gives its starter. */
export async function bundled(script) {
  const entry = fileURLToPath(script);
  // There, it finds the packages that cannot be bundled.
  const outfile = fileURLToPath(new URL(`../../node_modules/.cache/${basename(entry, '.ts')}.mjs`, import.meta.url));
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    conditions: ['tailrace-source'],
    external: ['lmdb', 'pg', 'pg-*'],
  });
  return (...args) => {
    const child = spawnNode([outfile], { args });
    onTestFinished(() => child.kill());
    return child;
  };
}
