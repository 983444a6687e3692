import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Logger } from '@tailrace/core';
import { type Child, spawnNode } from '../testing/child.ts';

/** One line of the report. */
export interface Figure {
  readonly what: string;
  readonly value: number;
  readonly unit: string;
  /** What something else did with the same work in the same run, in the same unit. */
  readonly baseline?: { readonly name: string; readonly value: number };
  /** Bounds on the ratio to the baseline if there is one, else on the value. */
  readonly goal?: { readonly atLeast: number } | { readonly atMost: number };
}

/** A benchmark starts its own servers, and yields each figure as it gets it. */
export type Benchmark = () => AsyncIterable<Figure>;

export interface Measurement {
  readonly seconds: number;
  readonly cpuSeconds: number;
  /** The child's peak resident memory, TypeScript loader included. */
  readonly peakMegabytes: number;
  /** What the measured work returned: a count to check, so that a run that lost rows cannot look fast. */
  readonly count: number;
}

export const RUNS = Number(process.env.BENCH_RUNS ?? 3);

const REPORT = 'measured ';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low = Number.NaN, high = low] = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return (low + high) / 2;
}

/** Runs one after another, since they would compete for the machine. */
export async function repeat<T>(run: (index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let index = 0; index < RUNS; index++) results.push(await run(index));
  return results;
}

/** Starts a script against the built packages. It gets `input` from `childInput`, and calls `measure` once. */
export function startChild(script: URL, input: unknown, nodeOptions: string[] = []): Child {
  const tsx = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;
  return spawnNode([...nodeOptions, '--import', tsx, fileURLToPath(script)], {
    env: { BENCH_INPUT: JSON.stringify(input) },
  });
}

export async function measurementOf(child: Child): Promise<Measurement> {
  const { code } = await child.exited;
  const report = child.lines.find((line) => line.startsWith(REPORT));
  if (code !== 0 || !report) throw new Error(`The measured process failed:\n${child.output}`);
  return JSON.parse(report.slice(REPORT.length));
}

/** In the child. */
export const childInput = <Input>(): Input => JSON.parse(process.env.BENCH_INPUT ?? '');

/** In the child: times the work, which returns a count, and reports to the parent. */
export async function measure(work: () => Promise<number>): Promise<void> {
  const [started, cpu] = [performance.now(), process.cpuUsage()];
  const count = await work();
  const { user, system } = process.cpuUsage(cpu);
  const measurement: Measurement = {
    seconds: (performance.now() - started) / 1000,
    cpuSeconds: (user + system) / 1e6,
    peakMegabytes: (process.resourceUsage().maxRSS * 1024) / 1e6,
    count,
  };
  console.log(REPORT + JSON.stringify(measurement));
}

/** The seconds that a program takes, with its output thrown away. */
export async function timeProgram(program: string, args: string[]): Promise<number> {
  const started = performance.now();
  const [code] = await once(spawn(program, args, { stdio: ['ignore', 'ignore', 'inherit'] }), 'exit');
  if (code !== 0) throw new Error(`${program} ended with status ${code}`);
  return (performance.now() - started) / 1000;
}

/** A logger that leaves standard output to the report. */
export const QUIET: Logger = { debug() {}, info() {}, warn: console.error, error: console.error };
