import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** For a script that tests start many times: as one file it starts in a fifth of the time. Gives the path for `spawnNode`. */
export async function bundleScript(script: URL): Promise<string> {
  const entry = fileURLToPath(script);
  const name = `${basename(entry, '.ts')}-${createHash('sha256').update(entry).digest('hex').slice(0, 8)}`;
  // There, it finds the packages that cannot be bundled.
  const outfile = fileURLToPath(new URL(`../../node_modules/.cache/${name}.mjs`, import.meta.url));
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    conditions: ['tailrace-source'],
    external: ['libpg-query', 'lmdb', 'pg', 'pg-*'],
    // CommonJS dependencies require Node's own modules.
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
  });
  return outfile;
}
