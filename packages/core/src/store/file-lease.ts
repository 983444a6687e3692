import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Writes } from '../contracts/store.ts';
import { TailraceError } from '../model/error.ts';
import type { LmdbFile } from './lmdb-file.ts';

interface LeaseRecord {
  readonly token: string;
  readonly host: string;
  readonly pid: number;
  readonly expiresAt: number;
}

export interface LeaseOptions {
  /** The key that holds the lease. */
  readonly key: string;
  /** How long a holder may stay silent before another process takes over, in milliseconds. */
  readonly timeout: number;
  /** Called when renewing fails, with kind `fenced` if another process has taken over. */
  readonly onLost: (error: unknown) => void;
}

const heldByThisProcess = new Set<string>();

/** The right of one process at a time to write some part of an LMDB file. Each commit checks it, which is the fence. */
export class FileLease {
  readonly #file: LmdbFile;
  readonly #options: LeaseOptions;
  readonly #token = randomUUID();
  #renewal: NodeJS.Timeout | undefined;

  private constructor(file: LmdbFile, options: LeaseOptions) {
    this.#file = file;
    this.#options = options;
  }

  /** Throws kind `busy` while a live process holds it. A holder that has died on this host is replaced at once. */
  static async take(file: LmdbFile, options: LeaseOptions): Promise<FileLease> {
    const lease = new FileLease(file, options);
    // A first look needs no write lock, so a standby never holds the active process up.
    file.refresh();
    lease.#refuseIfHeld();
    heldByThisProcess.add(lease.#token);
    try {
      await file.transact(() => {
        lease.#refuseIfHeld();
        return lease.#renewed();
      });
    } catch (error) {
      heldByThisProcess.delete(lease.#token);
      throw error;
    }
    const renew = (): Promise<void> => lease.commit(() => lease.#renewed()).catch(options.onLost);
    lease.#renewal = setInterval(renew, options.timeout / 3).unref();
    return lease;
  }

  /** Whether a live process holds the lease under a key. */
  static isHeld(file: LmdbFile, key: string): boolean {
    const holder = readLease(file, key);
    return holder !== undefined && isLive(holder);
  }

  /** `LmdbFile.transact`, unless another process has taken over. */
  commit(decide: () => Writes): Promise<void> {
    return this.#file.transact(() => {
      if (this.#read()?.token === this.#token) return decide();
      throw new TailraceError('fenced', 'another process took over while this one was silent', {
        remedy: 'Nothing is lost. Start this process again to make it the standby.',
      });
    });
  }

  async release(): Promise<void> {
    clearInterval(this.#renewal);
    heldByThisProcess.delete(this.#token);
    // If this fails the lease is already another's, or it lapses by itself.
    await this.commit(() => new Map([[this.#options.key, undefined]])).catch(() => {});
  }

  #refuseIfHeld(): void {
    const holder = this.#read();
    if (holder && isLive(holder)) throw new TailraceError('busy', `process ${holder.pid} on ${holder.host} is active`);
  }

  #read(): LeaseRecord | undefined {
    return readLease(this.#file, this.#options.key);
  }

  #renewed(): Writes {
    const { key, timeout } = this.#options;
    const record: LeaseRecord = {
      token: this.#token,
      host: hostname(),
      pid: process.pid,
      expiresAt: Date.now() + timeout,
    };
    return new Map([[key, Buffer.from(JSON.stringify(record))]]);
  }
}

function readLease(file: LmdbFile, key: string): LeaseRecord | undefined {
  const stored = file.get(key);
  return stored && (JSON.parse(Buffer.from(stored).toString()) as LeaseRecord);
}

function isLive({ token, host, pid, expiresAt }: LeaseRecord): boolean {
  if (host !== hostname()) return expiresAt > Date.now();
  // A restarted container often has the pid of the process that it replaces.
  if (pid === process.pid) return heldByThisProcess.has(token);
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') return false;
  }
  return expiresAt > Date.now();
}
