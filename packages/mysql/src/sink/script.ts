import { TailraceError } from '@tailrace/core';
import type { Session } from './session.ts';

const MAX_LENGTH = 256 * 1024;
/** A UTF-16 unit takes up to three bytes, and a full script may get one more statement of the same length. */
const PACKET_SHARE = 8;

/** Gathers statements, to send many in one round trip. The server works on one lot while the next is made. */
export class Script {
  /** About how long a statement of many rows may grow. */
  readonly room: number;
  readonly #session: Session;
  #statements: string[] = [];
  #objections = new Map<number, () => Error>();
  #length = 0;
  #sent: Promise<void> = Promise.resolve();

  constructor(session: Session) {
    this.#session = session;
    this.room = Math.min(MAX_LENGTH, session.limits.packet / PACKET_SHARE);
  }

  /** The statements stay in one lot, so each can count on the `row_count()` of the one before. */
  async add(...statements: string[]): Promise<void> {
    const length = statements.reduce((sum, statement) => sum + statement.length + 2, 0);
    if (length > this.room) this.#checkSize(statements);
    if (this.#length + length > this.room) await this.#dispatch();
    this.#statements.push(...statements);
    this.#length += length;
  }

  /** Makes `send` throw if the last statement finds no row. The statements after it still run. */
  requireRow(objection: () => Error): void {
    this.#objections.set(this.#statements.length - 1, objection);
  }

  async send(): Promise<void> {
    await this.#dispatch();
    await this.#sent;
  }

  /** Sends the rest, and then `statements` only if nothing failed. */
  async finish(...statements: string[]): Promise<void> {
    if (this.#objections.size > 0) await this.send();
    await this.add(...statements);
    await this.send();
  }

  /** Waits for what is under way, and throws its failure. */
  settled(): Promise<void> {
    return this.#sent;
  }

  async #dispatch(): Promise<void> {
    await this.#sent;
    const [statements, objections] = [this.#statements, this.#objections];
    [this.#statements, this.#objections, this.#length] = [[], new Map(), 0];
    if (statements.length === 0) return;
    this.#sent = this.#session.run(statements).then((results) => {
      for (const [index, objection] of objections) if (results[index]?.affectedRows === 0) throw objection();
    });
    // The next call throws it.
    this.#sent.catch(() => {});
  }

  /** The server would close the connection, which looks like a passing fault. */
  #checkSize(statements: readonly string[]): void {
    const { packet } = this.#session.limits;
    const bytes = statements.reduce((sum, statement) => sum + Buffer.byteLength(statement) + 2, 8);
    if (bytes < packet) return;
    throw new TailraceError('record', `a row takes ${bytes} bytes as SQL, and max_allowed_packet is ${packet}`, {
      remedy: 'Raise max_allowed_packet on the server.',
    });
  }
}
