import { randomUUID } from 'node:crypto';
import { connect } from '@tailrace/dev';
import pg from 'pg';
import { bytesOf, errorFrame, frame, int64, relationAs, rowsAs } from './messages.ts';

const POLL_MS = 15;

const TABLES = `
  select c.oid, c.oid::regclass::text as name, yb.identity(c.oid) as identity,
    array(select attname::text from pg_index i join pg_attribute on attrelid = indrelid and attnum = any (indkey)
          where indrelid = c.oid and indisprimary) as key
  from pg_class c where relkind = 'r' and relnamespace::regnamespace::text !~ '^(pg_|information_schema|yb)'`;

const lsnText = (lsn) => `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`;

/**
 * A slot of the service, kept on a slot of PostgreSQL. That one's exported snapshot is held open, to stand for the rows
 * at the slot's hybrid time, and its changes are rewritten into what yboutput sends.
 */
export class Slot {
  streamId = randomUUID();
  snapshotTime = (BigInt(Date.now()) * 1000n) << 12n;
  confirmed = 1n;
  /** Each has `commit` and `messages`. */
  transactions = [];
  streams = 0;
  #real = `yb_${this.streamId.replaceAll('-', '')}`;
  #relations = new Map();
  #pulled = Promise.resolve();

  static async create(url, name, lsnType) {
    const slot = Object.assign(new Slot(), { name, lsnType, database: new URL(url).pathname.slice(1) });
    slot.last = lsnType === 'SEQUENCE' ? 1n : slot.snapshotTime;
    slot.holder = new pg.Client({ connectionString: url, replication: 'database' }).on('error', () => {});
    [slot.client] = await Promise.all([connect(url), slot.holder.connect()]);
    // A slot keeps the identities that the tables had when it was created.
    const { rows } = await slot.client.query(TABLES);
    slot.tables = new Map(rows.map((table) => [table.oid, table]));
    await slot.client.query(rows.map(({ name }) => `alter table ${name} replica identity full`).join(';'));
    const created = await slot.holder.query(`CREATE_REPLICATION_SLOT ${slot.#real} LOGICAL pgoutput EXPORT_SNAPSHOT`);
    slot.exported = created.rows[0].snapshot_name;
    return slot;
  }

  /** Its row of pg_replication_slots. */
  get listing() {
    return {
      slot_name: this.name,
      plugin: 'yboutput',
      database: this.database,
      confirmed_flush_lsn: lsnText(this.confirmed),
      yb_stream_id: this.streamId,
      yb_restart_commit_ht: String(
        this.snapshotTime + BigInt(this.transactions.filter(({ commit }) => commit <= this.confirmed).length),
      ),
      yb_lsn_type: this.lsnType,
    };
  }

  async drop() {
    await this.#pulled;
    await this.client.query('select pg_drop_replication_slot($1)', [this.#real]);
    await this.close();
  }

  close() {
    return Promise.all([this.client.end(), this.holder.end()]);
  }

  /** Sends every transaction after the confirmed one until the socket closes. Returns what handles its messages. */
  stream(socket, publication, settings, script) {
    this.streams++;
    const keepalive = () => socket.write(frame('d', 'k', int64(this.last + 1000n), int64(0), '\0'));
    const run = async () => {
      await this.client.query(settings);
      const described = new Map();
      const { confirmed } = this;
      for (let next = 0; !socket.destroyed; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
        await this.#pull(publication);
        if (script.streamError) return socket.end(errorFrame('XX000', script.streamError));
        // Its LSN is ahead of what has been sent.
        if (next < this.transactions.length) keepalive();
        for (const { commit, messages } of this.transactions.slice(next)) {
          next++;
          if (commit <= confirmed) continue;
          const sent = messages.flatMap(({ message, relation }) => {
            if (!relation || described.get(relation.oid) === relation) return [message];
            described.set(relation.oid, relation);
            return [relation.message, message];
          });
          const header = bytesOf('w', int64(commit), int64(commit), int64(0));
          socket.write(bytesOf(script.edit(sent).map((message) => frame('d', header, message))));
        }
      }
    };
    socket.write(frame('W', '\0\0\0'));
    run().catch(() => socket.destroy());
    return (type, body) => {
      if (type === 'X') return socket.destroy();
      const flushed = body.readBigUInt64BE(9);
      if (flushed > this.confirmed) this.confirmed = flushed;
      if (body[33] === 1) keepalive();
    };
  }

  #pull(publication) {
    const pulled = this.#pulled.then(async () => {
      const { rows } = await this.client.query(
        `select data from pg_logical_slot_get_binary_changes($1, null, null, 'proto_version', '1', 'publication_names', $2)`,
        [this.#real, publication],
      );
      let [begin, changes] = [undefined, []];
      for (const { data } of rows) {
        const tag = String.fromCharCode(data[0]);
        const table = this.tables.get(data.readUInt32BE(1));
        if (tag === 'B') [begin, changes] = [data, []];
        else if (tag === 'C' && changes.length > 0) this.#commit(begin, changes);
        else if (tag === 'R' && table) this.#describe(table, data);
        // No message tells of a TRUNCATE.
        else if ('IUD'.includes(tag) && table) {
          const relation = this.#relations.get(table.oid);
          changes.push(...rowsAs(data, table.identity, relation.isKey).map((message) => ({ message, relation })));
        }
      }
    });
    this.#pulled = pulled.catch(() => {});
    return pulled;
  }

  #describe({ oid, identity, key }, data) {
    const { message, names } = relationAs(data, identity);
    if (this.#relations.get(oid)?.message.equals(message)) return;
    this.#relations.set(oid, { oid, message, isKey: names.map((name) => key.includes(name)) });
  }

  /** Hybrid times follow each other with no gap, so confirming one too many loses a transaction. */
  #commit(begin, changes) {
    this.last += this.lsnType === 'SEQUENCE' ? BigInt(changes.length + 2) : 1n;
    const commit = this.last;
    const messages = [
      { message: bytesOf('B', int64(commit), begin.subarray(9)) },
      ...changes,
      { message: bytesOf('C\0', int64(commit), int64(commit + 1n), begin.subarray(9, 17)) },
    ];
    this.transactions.push({ commit, messages });
  }
}
