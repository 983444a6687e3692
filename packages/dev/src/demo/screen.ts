import { styleText } from 'node:util';
import { type Check, type City, count } from './verdict.ts';

export interface Progress {
  /** From 0 to 1. */
  done: number;
  sourceRows: number;
  replicaRows: number;
  streamRecords: number;
  /** The live view's top row. */
  richest: City | undefined;
  pipelineUp: boolean;
}

const BAR_WIDTH = 8;
const PLAIN_INTERVAL_MS = 1000;

/** Narrates the demo. On a terminal progress is one line that redraws; elsewhere it is a line a second. */
export class Screen {
  readonly #out = process.stdout;
  readonly #started = performance.now();
  #lastProgress = 0;

  step(text: string): void {
    const seconds = ((performance.now() - this.#started) / 1000).toFixed(1).padStart(5);
    this.#line(`${this.#paint('gray', `${seconds}s`)}  ${text}`);
  }

  progress({ done, sourceRows, replicaRows, streamRecords, richest, pipelineUp }: Progress): void {
    const bar = '█'.repeat(Math.round(done * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    const figures = `source ${count(sourceRows)}  replica ${count(replicaRows)}  stream ${count(streamRecords)}`;
    const view = richest ? `  view: ${richest.city} ${richest.balance}` : '';
    const text = `${this.#paint(pipelineUp ? 'cyan' : 'red', bar)}  ${figures}${pipelineUp ? view : '  (down)'}`;
    if (this.#out.isTTY) {
      this.#out.write(`\r\x1b[K${text}`);
    } else if (performance.now() - this.#lastProgress >= PLAIN_INTERVAL_MS) {
      this.#lastProgress = performance.now();
      this.#line(text);
    }
  }

  verdict(checks: Check[]): void {
    this.#line('');
    for (const { passed, text } of checks) {
      this.#line(`  ${passed ? this.#paint('green', '✔') : this.#paint('red', '✘')} ${text}`);
    }
    const verdict = checks.every(({ passed }) => passed)
      ? this.#paint('green', 'PASS: the pipeline was killed half-way and lost nothing.')
      : this.#paint('red', 'FAIL: the outputs do not match the source.');
    this.#line(`\n${verdict}`);
  }

  #line(text: string): void {
    this.#out.write(`${this.#out.isTTY ? '\r\x1b[K' : ''}${text}\n`);
  }

  #paint(colour: 'gray' | 'cyan' | 'green' | 'red', text: string): string {
    return this.#out.isTTY && this.#out.hasColors() ? styleText(colour, text) : text;
  }
}
