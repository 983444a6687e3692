/** A throwaway database that a test can take down and bring back on the same port. */
export interface RestartableServer {
  readonly port: number;
  readonly logFile: string;
  /** Shuts down cleanly and starts again. */
  restart(): Promise<void>;
  /** Ends the server with no chance to flush. It stays down until `start()`. */
  crash(): Promise<void>;
  start(): Promise<void>;
  /** Ends the server and deletes its files. */
  stop(): Promise<void>;
}
