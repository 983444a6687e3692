import { formatTableName, quoteIdentifier, quoteTable } from '../connection/index.ts';
import { BOOKKEEPING_SCHEMA } from '../source/selection.ts';
import type { Session } from '../source/session.ts';
import { takenOver } from './errors.ts';

export const MARKS = { schema: BOOKKEEPING_SCHEMA, name: 'yugabyte_marks' };
export const MARKS_NAME = formatTableName(MARKS);

const TABLE = quoteTable(MARKS);

export const CREATE_MARKS = [
  `CREATE SCHEMA IF NOT EXISTS ${quoteIdentifier(MARKS.schema)}`,
  `CREATE TABLE IF NOT EXISTS ${TABLE} (slot text PRIMARY KEY, reader bigint NOT NULL, mark bigint NOT NULL)`,
  // A publication of all tables takes this one in too, and pgoutput cannot serve the identity CHANGE.
  `ALTER TABLE ${TABLE} REPLICA IDENTITY DEFAULT`,
];

export const grantMarks = (user: string): string =>
  `GRANT USAGE ON SCHEMA ${quoteIdentifier(MARKS.schema)} TO ${quoteIdentifier(user)}; GRANT SELECT, INSERT, UPDATE, DELETE ON ${TABLE} TO ${quoteIdentifier(user)}`;

/**
 * A slot's row in a published table of our own. The server cannot say where its stream ends, so a counter is raised and
 * awaited in the stream. Nor does it keep two readers off one slot, so each takes a number and yields to a higher one.
 */
export class Marks {
  readonly slot: string;
  readonly reader: number;
  readonly #session: Session;

  private constructor(session: Session, slot: string, reader: number) {
    this.#session = session;
    this.slot = slot;
    this.reader = reader;
  }

  static async claim(session: Session, slot: string): Promise<Marks> {
    const { reader } = await session.row<{ reader: string }>(
      `insert into ${TABLE} as own values ($1, 1, 0) on conflict (slot) do update set reader = own.reader + 1
       returning reader`,
      [slot],
    );
    return new Marks(session, slot, Number(reader));
  }

  /** Returns a mark that the stream brings after every transaction so far. It is above `seen`, even in a new row. */
  async write(seen: number): Promise<number> {
    const [row] = await this.#session.rows<{ mark: string }>(
      `update ${TABLE} set mark = greatest(mark, $3) + 1 where slot = $1 and reader = $2 returning mark`,
      [this.slot, this.reader, seen],
    );
    if (!row) throw takenOver(this.slot);
    return Number(row.mark);
  }
}

export async function forgetMarks(session: Session, slot: string): Promise<void> {
  // Looking the name up would need a right on its schema.
  const found = await session.rows('select from pg_tables where schemaname = $1 and tablename = $2', [
    MARKS.schema,
    MARKS.name,
  ]);
  if (found.length > 0) await session.rows(`delete from ${TABLE} where slot = $1`, [slot]);
}
