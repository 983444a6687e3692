import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { publicPackages, publishedExports, ROOT, type Workspace, withRootImports } from './workspaces.ts';

/** Builds each public package into its own dist. */
export function buildPackages(): void {
  // turbo restores a cached build over whatever is there, which would keep the files of deleted modules.
  for (const { dir } of publicPackages()) rmSync(join(dir, 'dist'), { recursive: true, force: true });
  const turbo = createRequire(import.meta.url).resolve('turbo/bin/turbo');
  execFileSync(process.execPath, [turbo, 'run', 'build', '--output-logs=errors-only'], {
    cwd: ROOT,
    env: { ...process.env, TURBO_TELEMETRY_DISABLED: '1', DO_NOT_TRACK: '1' },
    // Standard output belongs to the caller, such as `npm pack --json`.
    stdio: ['ignore', 2, 2],
  });
}

/** Copies each package's build to `<dist>/<name>`, importing its siblings through the root package. */
export function assembleRoot(packages: Workspace[], dist: string): void {
  rmSync(dist, { recursive: true, force: true });
  for (const { name, dir } of packages) cpSync(join(dir, 'dist'), join(dist, name), { recursive: true });
  for (const file of readdirSync(dist, { recursive: true, encoding: 'utf8' })) {
    const path = join(dist, file);
    if (/\.[cm]?[jt]s$/.test(file)) writeFileSync(path, withRootImports(readFileSync(path, 'utf8')));
  }
}

/** Packs a built package with its README and the licence, and gives the tarball's path. */
export function pack({ dir, manifest }: Workspace, destination: string): string {
  const {
    devDependencies: _dev,
    scripts: _scripts,
    ...published
  } = { ...manifest, exports: publishedExports(manifest) };
  const stage = mkdtempSync(join(tmpdir(), 'tailrace-pack-'));
  try {
    for (const entry of ['dist', 'README.md']) cpSync(join(dir, entry), join(stage, entry), { recursive: true });
    cpSync(join(ROOT, 'LICENSE'), join(stage, 'LICENSE'));
    writeFileSync(join(stage, 'package.json'), `${JSON.stringify(published, null, 2)}\n`);
    mkdirSync(destination, { recursive: true });
    const args = ['pack', '--loglevel=error', '--pack-destination', destination];
    return join(destination, execFileSync('npm', args, { cwd: stage, encoding: 'utf8' }).trim());
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}
