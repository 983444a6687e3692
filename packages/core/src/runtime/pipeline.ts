import type { View } from '../contracts/view.ts';
import { TailraceError } from '../model/error.ts';
import { buildGraph, type Connectors, checkName, type Outputs } from './graph.ts';
import { endHistory } from './maintenance.ts';
import { Run, type Running } from './run.ts';
import { Scope } from './scope.ts';
import { type Overrides, type PipelineOptions, parseSettings } from './settings.ts';

/** The handles of the views among a pipeline's outputs. */
export type ViewsOf<O> = {
  readonly [Id in keyof O as O[Id] extends View<unknown> ? Id : never]: O[Id] extends View<infer Handle>
    ? Handle
    : never;
};

export interface Pipeline<O = Outputs> {
  readonly name: string;
  /** Checks everything, takes over and starts reading. Also resolves if this process has to wait as a standby. */
  start(): Promise<Running<ViewsOf<O>>>;
  /** Starts, then waits for the signal or the end of input. Rejects on a fatal error. */
  run(options?: { readonly signal?: AbortSignal }): Promise<void>;
  /** Begins a new history: positions and state are dropped, and the next start truncates the targets and backfills. */
  reset(): Promise<void>;
  /** Removes what the pipeline keeps in its sources, store and sinks, such as a replication slot. Rows stay. */
  retire(): Promise<void>;
  /** The same pipeline with other options or connectors. */
  with(overrides: Overrides): Pipeline<O>;
}

/** Describes a pipeline. `define` is called at each start, and returns its outputs and views under stable ids. */
export function pipeline<O extends Outputs>(
  name: string,
  define: (connectors: Connectors) => O,
  options: PipelineOptions = {},
): Pipeline<O> {
  checkName('pipeline name', name);
  if (typeof define !== 'function') {
    throw new TailraceError('config', 'its second argument is not a function', {
      place: 'pipeline()',
      remedy: 'Pass ({ read, write }) => ({ someId: read(id, source).pipe(write(sink)) }).',
    });
  }
  const settings = parseSettings(options);
  const launch = (): Run => new Run(new Scope(name, settings), buildGraph(define, settings));
  const end = async (restart: boolean): Promise<void> =>
    endHistory(new Scope(name, settings), buildGraph(define, settings), { restart });

  return {
    name,
    async start() {
      const run = launch();
      await run.started();
      return run as Running as Running<ViewsOf<O>>;
    },
    async run({ signal } = {}) {
      if (signal?.aborted) return;
      const run = launch();
      const stop = (): Promise<void> => run.stop();
      signal?.addEventListener('abort', stop);
      try {
        await run.started();
        await run.done;
      } finally {
        signal?.removeEventListener('abort', stop);
        await stop();
      }
    },
    reset: () => end(true),
    retire: () => end(false),
    with: (overrides) => pipeline(name, define, { ...options, ...overrides }),
  };
}
