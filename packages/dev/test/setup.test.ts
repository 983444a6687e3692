import { chmodSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type ScratchDir, ServerUnavailable, scratchDir, serverForSuite, spawnNode } from '@tailrace/dev';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { ROOT } from '../src/release/workspaces.ts';
import { postgresBinDir } from '../src/servers/postgres-programs.ts';

let scratch: ScratchDir;
const at = (path) => join(scratch.path, path);

function write(path, text) {
  mkdirSync(dirname(at(path)), { recursive: true });
  writeFileSync(at(path), text, { mode: 0o755 });
}

/** Puts a script in place of an installer. It records its arguments in `calls`. */
const standIn = (program, body = '') =>
  write(`bin/${program}`, `#!/bin/sh\necho "${program} $*" >> ${at('calls')}\n${body}\n`);
const calls = () => (existsSync(at('calls')) ? readFileSync(at('calls'), 'utf8').trim().split('\n') : []);

beforeEach(() => {
  scratch = scratchDir('test');
  chmodSync(scratch.path, 0o755);
  vi.stubEnv('PATH', at('bin'));
  vi.stubEnv('TAILRACE_CACHE', at('cache'));
  vi.stubEnv('TAILRACE_POSTGRES_BIN', '');
  // No machine has this version.
  vi.stubEnv('TAILRACE_POSTGRES_VERSION', '99');
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
});

afterEach(async () => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await scratch.remove();
});

describe('finding PostgreSQL', () => {
  it('takes an installed one without installing', async () => {
    standIn('micromamba');
    write('bin/initdb', '');
    write('bin/postgres', '#!/bin/sh\necho "postgres (PostgreSQL) 99.1"\n');
    expect(existsSync(join(await postgresBinDir(), 'initdb'))).toBe(true);
    expect(calls()).toEqual([]);
  });

  it('installs once when several ask at the same time', async () => {
    standIn('micromamba', '/bin/mkdir -p "$5"');
    const found = await Promise.all([postgresBinDir(), postgresBinDir(), postgresBinDir()]);
    expect(new Set(found)).toEqual(new Set([at('cache/postgresql-99/bin')]));
    expect(calls()).toEqual([expect.stringContaining('--override-channels -c conda-forge postgresql=99')]);
  });

  it('does not trust an install that broke off', async () => {
    standIn('micromamba', '/bin/mkdir -p "$5/bin"; echo "disk full" >&2; exit 1');
    await expect(postgresBinDir()).rejects.toThrow('disk full');
    await expect(postgresBinDir()).rejects.toThrow('disk full');
  });

  it('turns to apt-get, but only as root', async () => {
    write('bin/initdb', '');
    write('package', '#!/bin/sh\necho "postgres (PostgreSQL) 99.1"\n');
    standIn('apt-get', `[ "$1" = update ] || /bin/cp ${at('package')} ${at('bin/postgres')}`);
    const outcome = await postgresBinDir().catch((error) => error.name);
    expect(outcome).toBe(process.getuid() === 0 ? at('bin') : 'ServerUnavailable');
  });

  it('gives the command to run when it cannot install', async () => {
    await expect(postgresBinDir()).rejects.toThrow(/PostgreSQL 99 is not installed. To install it, run: .*install/);
  });

  it('refuses a chosen directory that has no server, rather than using another', async () => {
    vi.stubEnv('TAILRACE_POSTGRES_BIN', at('nowhere'));
    await expect(postgresBinDir()).rejects.toThrow(/TAILRACE_POSTGRES_BIN is .*nowhere/);
  });
});

describe('a suite whose server cannot be had', () => {
  const unavailable = () => Promise.reject(new ServerUnavailable('Run: install-it'));

  it('is skipped by name outside CI', async () => {
    vi.stubEnv('CI', '');
    expect(await serverForSuite(unavailable)).toBeUndefined();
    expect(process.stderr.write).toHaveBeenCalledWith(expect.stringMatching(/SKIPPED .*setup.test.ts.*install-it/s));
  });

  it('fails in CI', async () => {
    vi.stubEnv('CI', 'true');
    await expect(serverForSuite(unavailable)).rejects.toThrow('install-it');
  });

  it('fails anywhere if the server is installed but broken', async () => {
    vi.stubEnv('CI', '');
    await expect(serverForSuite(() => Promise.reject(new Error('broken')))).rejects.toThrow('broken');
  });
});

describe('the install before a command', () => {
  const lockfile = (version) => JSON.stringify({ packages: { 'node_modules/a': { version } } });

  it.each([
    ['runs in a fresh clone', undefined, 1],
    ['runs after the lockfile changed', '1.0.0', 1],
    ['is left out when everything is there', '2.0.0', 0],
  ])('%s, and keeps off standard output', async (_scenario, installed, installs) => {
    standIn('npm', 'echo added');
    write('package-lock.json', lockfile('2.0.0'));
    if (installed) {
      write('node_modules/.package-lock.json', lockfile(installed));
      write('node_modules/a/index.js', '');
    }
    const child = spawnNode([join(ROOT, 'packages/dev/scripts/ensure-installed.js')], { cwd: scratch.path });
    expect((await child.exited).code).toBe(0);
    expect(calls()).toHaveLength(installs);
    expect(child.lines).toEqual([]);
  });
});
