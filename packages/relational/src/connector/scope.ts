/** The life of one reader's connections. */
export interface ConnectionScope {
  /** Aborts at `release`, or when the run ends. */
  readonly signal: AbortSignal;
  readonly release: () => void;
}

export function connectionScope(run: AbortSignal): ConnectionScope {
  const connections = new AbortController();
  const release = (): void => {
    run.removeEventListener('abort', release);
    connections.abort();
  };
  run.addEventListener('abort', release);
  if (run.aborted) release();
  return { signal: connections.signal, release };
}
