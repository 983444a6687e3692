import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { waitFor } from '../testing/wait-for.ts';
import { cleanUpAfterExit } from './watchdog.ts';

export interface ServerCommand {
  readonly name: string;
  readonly program: string;
  args(): string[];
  readonly logFile: string;
  /** What the log says once the server answers. */
  readonly ready: string;
}

const START_TIMEOUT_MS = 120_000;

/** A server that runs in the foreground, can be started again, and never outlives this process. */
export class ServerProcess {
  readonly #command: ServerCommand;
  #process: ChildProcess | undefined;

  constructor(command: ServerCommand) {
    this.#command = command;
  }

  async start(): Promise<void> {
    const { name, program, args, logFile, ready } = this.#command;
    const log = openSync(logFile, 'w');
    const child = spawn(program, args(), { stdio: ['ignore', log, log] });
    closeSync(log);
    this.#process = child;
    const watchdog = cleanUpAfterExit('kill -9 "$1"', [String(child.pid)]);
    child.once('exit', () => {
      watchdog.dismiss();
      this.#process = undefined;
    });
    const hasStarted = async (): Promise<boolean> => {
      const hasEnded = this.#process !== child;
      const text = await readFile(logFile, 'utf8');
      if (hasEnded) throw new Error(`${name} did not start. Its log:\n${text.slice(0, 20_000)}`);
      return text.includes(ready);
    };
    await waitFor(`${name} to start`, hasStarted, { timeout: START_TIMEOUT_MS, interval: 25 });
  }

  async end(signal: NodeJS.Signals): Promise<void> {
    if (!this.#process) return;
    const exited = once(this.#process, 'exit');
    this.#process.kill(signal);
    await exited;
  }

  async restart(): Promise<void> {
    await this.end('SIGTERM');
    await this.start();
  }
}
