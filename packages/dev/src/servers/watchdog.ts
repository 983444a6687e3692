import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Account } from './account.ts';

export interface Watchdog {
  /** Runs the clean-up now and waits for it. */
  trigger(): Promise<void>;
  /** Ends the watchdog without running the clean-up. */
  dismiss(): void;
}

/**
 * Runs a shell script once this process is gone, even by SIGKILL: the shell waits on a pipe that only we hold.
 * `args` reach the script as $1, $2 and so on.
 */
export function cleanUpAfterExit(script: string, args: string[], account: Account = {}): Watchdog {
  const shell = spawn('/bin/sh', ['-c', `read -r _; ${script}`, 'tailrace-watchdog', ...args], {
    ...account,
    cwd: '/',
    // Its own process group, so that Ctrl-C does not end it along with us.
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const exited = once(shell, 'exit');
  shell.unref();
  (shell.stdin as Socket).unref();
  return {
    async trigger() {
      shell.ref();
      shell.stdin.destroy();
      await exited;
    },
    dismiss: () => void shell.kill('SIGKILL'),
  };
}

export interface ScratchDir {
  readonly path: string;
  remove(): Promise<void>;
}

/** A temporary directory that goes with this process at the latest. */
export function scratchDir(purpose: string): ScratchDir {
  const path = mkdtempSync(join(tmpdir(), `tailrace-${purpose}-`));
  // A child that is being killed at the same moment may still be writing there.
  const watchdog = cleanUpAfterExit('rm -rf "$1" || { sleep 1; rm -rf "$1"; }', [path]);
  return { path, remove: watchdog.trigger };
}
