import { availableParallelism, cpus } from 'node:os';
import { type Benchmark, type Figure, RUNS } from './harness.ts';

/** To add a benchmark, write a file that exports `benchmark` and list it here. */
const BENCHMARKS: Record<string, () => Promise<{ benchmark: Benchmark }>> = {
  'postgres-capture': () => import('./postgres-capture.ts'),
  'postgres-backfill': () => import('./postgres-backfill.ts'),
  'postgres-large-transaction': () => import('./postgres-large-transaction.ts'),
  'mysql-capture': () => import('./mysql-capture.ts'),
  'live-view': () => import('./live-view.ts'),
  'kafka-copy': () => import('./kafka-copy.ts'),
  'alibaba-dts': () => import('./alibaba-dts.ts'),
  'tencent-dts': () => import('./tencent-dts.ts'),
  'staged-commit': () => import('./staged-commit.ts'),
  'state-size': () => import('./state-size.ts'),
};

const rounded = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

function meetsGoal({ value, baseline, goal }: Figure): boolean {
  const score = baseline ? value / baseline.value : value;
  return !goal || ('atLeast' in goal ? score >= goal.atLeast : score <= goal.atMost);
}

function lineOf(figure: Figure): string {
  const { what, value, unit, baseline, goal } = figure;
  const parts = [`${what}: ${rounded(value)} ${unit}`];
  if (baseline) parts.push(`${(value / baseline.value).toFixed(2)}× ${baseline.name} (${rounded(baseline.value)})`);
  if (goal) {
    const bound = 'atLeast' in goal ? `at least ${goal.atLeast}` : `at most ${goal.atMost}`;
    parts.push(`goal ${bound}${baseline ? '×' : ''}: ${meetsGoal(figure) ? 'met' : 'MISSED'}`);
  }
  return `  ${parts.join(', ')}`;
}

const words = process.argv.slice(2);
const unknown = words.filter((word) => !Object.keys(BENCHMARKS).some((name) => name.includes(word)));
if (unknown.length > 0) {
  console.error(`No benchmark matches ${unknown.join(', ')}. There are: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, medians of ${RUNS} runs`);
for (const [name, load] of Object.entries(BENCHMARKS)) {
  if (words.length > 0 && !words.some((word) => name.includes(word))) continue;
  console.log(`\n${name}`);
  for await (const figure of (await load()).benchmark()) {
    console.log(lineOf(figure));
    if (!meetsGoal(figure)) process.exitCode = 1;
  }
}
