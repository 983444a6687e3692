import type { Socket } from 'node:net';
import { TailraceError } from '@tailrace/core';
import { type Connection, destroy } from '../../connection/index.ts';

const HEADER = 4;
/** A packet of this size goes on in the next. */
const FULL_PACKET = 0xff_ffff;
const HIGH_WATER = 512 << 10;
const ERROR_PACKET = 0xff;

/** With this capability a query would need a preamble. */
export const WIRE_DRIVER_OPTIONS = { flags: ['-CLIENT_QUERY_ATTRIBUTES'] };

/**
 * Takes over a connection that mysql2 has opened, and hands out its packets when asked. The driver would push them as
 * fast as they come, and make an object of each cell.
 */
export class Wire {
  /** The latest packet is `buffer` from `start` to `end`. No buffer is ever reused. */
  buffer: Buffer = Buffer.alloc(0);
  start = 0;
  end = 0;
  readonly #connection: Connection;
  readonly #socket: Socket;
  /** What has arrived; the first piece from `#offset` on. */
  readonly #pieces: Buffer[] = [];
  #offset = 0;
  #size = 0;
  #parts: Buffer[] = [];
  #isStarved = false;
  #failure: unknown;
  #wake: (() => void) | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#socket = (connection as Connection & { connection: { stream: Socket } }).connection.stream;
    this.#socket.removeAllListeners('data');
    this.#socket.on('data', (piece: Buffer) => {
      this.#pieces.push(piece);
      this.#size += piece.length;
      if (this.#size >= HIGH_WATER && !this.#isStarved) this.#socket.pause();
      this.wake();
    });
    this.#socket.on('close', () => this.close());
  }

  send(command: Buffer): void {
    const header = Buffer.alloc(HEADER);
    header.writeUIntLE(command.length, 0, 3);
    this.#socket.write(Buffer.concat([header, command]));
  }

  /** Moves to the next packet, if all of it has arrived. The server's errors are thrown as mysql2 would. */
  next(): boolean {
    for (;;) {
      if (!this.#join(HEADER)) return false;
      const length = (this.#pieces[0] as Buffer).readUIntLE(this.#offset, 3);
      if (!this.#join(HEADER + length)) return false;
      this.buffer = this.#pieces[0] as Buffer;
      this.start = this.#offset + HEADER;
      this.end = this.#offset = this.start + length;
      this.#size -= HEADER + length;
      if (length === FULL_PACKET || this.#parts.length > 0)
        this.#parts.push(this.buffer.subarray(this.start, this.end));
      if (length < FULL_PACKET) break;
    }
    if (this.#parts.length > 0) {
      this.buffer = Buffer.concat(this.#parts.splice(0));
      [this.start, this.end] = [0, this.buffer.length];
    }
    if (this.buffer[this.start] !== ERROR_PACKET) return true;
    const message = this.buffer.toString('utf8', this.start + 3, this.end).replace(/^#.{5}/, '');
    throw Object.assign(new Error(message), { errno: this.buffer.readUInt16LE(this.start + 1) });
  }

  /** Call it when `next` has nothing. It resolves when more has arrived, or at `wake`. */
  async wait(): Promise<void> {
    if (this.#failure) throw this.#failure;
    this.#isStarved = true;
    this.#socket.resume();
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    this.#isStarved = false;
  }

  wake(): void {
    this.#wake?.();
  }

  close(why = 'the connection was lost'): void {
    this.#failure ??= new TailraceError('transient', `MySQL: ${why}`);
    this.#socket.destroy();
    destroy(this.#connection);
    this.wake();
  }

  /** Makes the next bytes lie in one piece, copying no more than those. */
  #join(length: number): boolean {
    if (this.#size < length) return false;
    const pieces = this.#pieces;
    if (this.#offset === pieces[0]?.length) {
      pieces.shift();
      this.#offset = 0;
    }
    if ((pieces[0] as Buffer).length - this.#offset >= length) return true;
    const joined = Buffer.allocUnsafe(length);
    for (let filled = 0; filled < length; this.#offset = 0) {
      const piece = pieces.shift() as Buffer;
      const copied = piece.copy(joined, filled, this.#offset);
      filled += copied;
      if (this.#offset + copied < piece.length) pieces.unshift(piece.subarray(this.#offset + copied));
    }
    pieces.unshift(joined);
    return true;
  }
}
