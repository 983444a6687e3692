import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** As one file, a script starts in a fraction of the time. It lies where it finds the native LMDB module. */
export async function bundle(script) {
  const name = basename(script.pathname, '.ts');
  const outfile = fileURLToPath(new URL(`../../node_modules/.cache/${name}.mjs`, import.meta.url));
  const options = {
    bundle: true,
    platform: 'node',
    format: 'esm',
    conditions: ['tailrace-source'],
    external: ['lmdb'],
  };
  await build({ entryPoints: [fileURLToPath(script)], outfile, ...options });
  return outfile;
}
