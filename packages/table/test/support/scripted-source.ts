import { EventEmitter, once } from 'node:events';
import type { Change, Chunk, ColumnType, Row, Source, SourceContext, SourceReader, TableSchema } from '@tailrace/core';

type Columns = Readonly<Record<string, string | ColumnType>>;

/** One table, `items`, whose chunks and schema a test writes by itself. It cannot replay. */
export class ScriptedSource implements Source<Change> {
  readonly name = 'scripted';
  /** Makes the runtime wait for the first chunk to say whether a backfill is under way. */
  announcesBackfill = false;
  schema: TableSchema;
  readonly #chunks: Omit<Chunk<Change>, 'positions'>[] = [];
  readonly #sent = new EventEmitter();
  #changes = 0;

  constructor(columns: Columns, key = ['id']) {
    this.schema = { columns: [], key, fullImages: key.length === 0 };
    this.alter(columns);
  }

  alter(columns: Columns, key = this.schema.key) {
    const described = Object.entries(columns).map(([name, type]) => ({
      name,
      type: (typeof type === 'string' ? { kind: type } : type) as ColumnType,
      nullable: !key.includes(name),
    }));
    this.schema = { ...this.schema, key, columns: described };
  }

  change(fields: object): Change {
    const id = String(++this.#changes).padStart(4, '0');
    const common = { id, version: id, table: 'items', schema: this.schema, transaction: null, committedAt: null };
    return { ...common, key: null, before: null, after: null, ...fields } as Change;
  }

  insert(after: Row): Change {
    return this.change({ op: 'insert', key: { id: after.id }, after });
  }

  update(after: Partial<Row>, fields: object = {}): Change {
    return this.change({ op: 'update', key: { id: after.id }, after, ...fields });
  }

  send(records: Change[], flags: Partial<Chunk<Change>> = {}) {
    this.#chunks.push({ records, bytes: 100, ...flags });
    this.#sent.emit('chunk');
  }

  async inspect() {
    return { tables: new Map([['items', this.schema]]), replays: this.announcesBackfill };
  }

  async open({ positions, signal }: SourceContext): Promise<SourceReader<Change>> {
    let at = Number(positions.at ?? 0);
    return {
      read: async () => {
        while (at >= this.#chunks.length) await once(this.#sent, 'chunk', { signal });
        return { ...(this.#chunks[at++] as Chunk<Change>), positions: { at } };
      },
      head: async () => {
        const { length } = this.#chunks;
        return (reached) => Number(reached.at ?? 0) >= length;
      },
      close: async () => {},
    };
  }
}
