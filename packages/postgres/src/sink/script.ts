import type { CopyData, Session } from '../connection/session.ts';

const MAX_LENGTH = 256 * 1024;

/** Gathers statements, to send many in one round trip. */
export class Script {
  readonly #session: Session;
  #statements: string[] = [];
  #data: CopyData[] = [];
  #objections = new Map<number, () => Error>();
  #length = 0;

  constructor(session: Session) {
    this.#session = session;
  }

  add(...statements: string[]): void {
    for (const statement of statements) {
      this.#statements.push(statement);
      this.#length += statement.length;
    }
  }

  copy(into: string, data: CopyData): void {
    this.add(`copy ${into} from stdin`);
    this.#data.push(data);
  }

  /** Makes `send` throw if the query finds a row. The statements after it still run. */
  forbid(query: string, objection: () => Error): void {
    this.#objections.set(this.#statements.length, objection);
    this.add(`${query} limit 1`);
  }

  get full(): boolean {
    return this.#length >= MAX_LENGTH;
  }

  async send(): Promise<void> {
    const [statements, data, objections] = [this.#statements, this.#data, this.#objections];
    [this.#statements, this.#data, this.#objections, this.#length] = [[], [], new Map(), 0];
    if (statements.length === 0) return;
    const results = await this.#session.run(statements, data);
    for (const [index, objection] of objections) if (results[index]?.rowCount) throw objection();
  }

  /** Sends the rest, and then `statements` only if nothing failed. */
  async finish(statements: readonly string[]): Promise<void> {
    if (this.#objections.size > 0) await this.send();
    this.add(...statements);
    await this.send();
  }
}
