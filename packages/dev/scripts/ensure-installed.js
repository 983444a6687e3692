// Installs the dependencies unless node_modules already matches the lockfile. It runs before anything is installed,
// so it is plain JavaScript, and it leaves standard output to the command that follows.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const packagesIn = (lockfile) => (existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {});

const installed = packagesIn('node_modules/.package-lock.json');
const upToDate = Object.entries(packagesIn('package-lock.json'))
  .filter(([path, { optional }]) => path.includes('node_modules/') && !optional)
  .every(([path, { version }]) => path in installed && installed[path].version === version && existsSync(path));

if (!upToDate) {
  console.error('Installing dependencies');
  // No scripts: tests and the demo run from source, and native modules come prebuilt.
  const command = 'npm install --include=dev --no-save --ignore-scripts --no-audit --no-fund --loglevel=error';
  process.exitCode = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] }).status ?? 1;
}
