import { crc32 } from 'node:zlib';
import { WRITERS } from './wire.ts';

export const tableOf = (name, columns) => ({
  name,
  columns: Object.entries(columns).map(([column, type]) => ({ name: column, type, key: column === 'id' })),
});

export const USERS = tableOf('users', { id: 'int(11)', city: 'varchar(20)', score: 'bigint(20)' });
export const NOTES = tableOf('notes', { id: 'int(11)', text: 'text' });

const texts = (values) => values.map((value) => (typeof value === 'number' ? `${value}` : value));
export const insert = (table, ...rows) => ({ op: 'insert', table, rows: rows.map((row) => ({ new: texts(row) })) });
export const remove = (table, ...rows) => ({ op: 'delete', table, rows: rows.map((row) => ({ old: texts(row) })) });
export const change = (table, old, now) => ({ op: 'update', table, rows: [{ old: texts(old), new: texts(now) }] });

export const START_TIME = 1_790_000_000;

/** A source database's log. */
export class Log {
  time = START_TIME;
  position = 4;
  file = 999_999;
  transactions = 0;

  constructor(common = {}) {
    this.common = common;
  }

  event(fields) {
    this.position += 100;
    if (this.position > 8000 && fields.gtid && fields.type === 'begin')
      [this.file, this.position] = [this.file + 1, 104];
    return { file: `mysql-bin.${this.file}`, position: this.position, time: this.time, ...fields, ...this.common };
  }

  transaction(...statements) {
    const transaction = `${++this.transactions}`;
    if (this.common.engine === 'PGSQL') {
      // Its rows may have been written before those of transactions that committed earlier.
      const rows = statements.map((it) => ({
        ...this.event({ type: 'dml', ...it }),
        position: 1 + (this.position % 7),
      }));
      const begin = { ...this.event({ type: 'begin', transaction }), position: 1 };
      const commit = { ...this.event({ type: 'commit' }), position: 1000 * this.transactions };
      return [begin, ...rows, commit].map((event) => ({ ...event, file: '' }));
    }
    const gtid = `3e11fa47-71ca-11e1-9e33-c80aa9429562:${transaction}`;
    return [
      this.event({ type: 'begin', transaction, gtid }),
      ...statements.map((statement) => this.event({ type: 'dml', gtid, ...statement })),
      this.event({ type: 'commit', gtid }),
    ];
  }

  statement(sql, fields) {
    return [this.event({ type: 'ddl', sql, ...fields })];
  }
}

const POLICIES = {
  table: (table) => table.name,
  key: (table, values) => `${table.name}${String(values[0])}`,
  column: (_table, values) => String(values[1]),
  first: () => '',
};

/**
 * Stands in for a subscription task. Where the service's conduct is not documented, options choose it:
 * `copies` says whether BEGIN, COMMIT and DDL go to every partition, and `resends` whether a restart repeats the
 * numbers of messages and events or counts on.
 */
export class Task {
  #unit = [];
  #sequence = 0;
  #numbers;
  #saved;
  #place = { file: 'mysql-bin.999999', position: 4, time: START_TIME };

  constructor(options = {}) {
    const { partitions = 1, topic = Array.from({ length: partitions }, () => []) } = options;
    const defaults = { format: 'protobuf', policy: 'key', copies: true, resends: 'same numbers', excluded: [] };
    Object.assign(this, defaults, options, { topic });
    this.#numbers = topic.map(() => 0);
    this.#save();
  }

  send(events) {
    this.#unit.push(...events);
    this.#write(events);
    return this;
  }

  checkpoint(time = this.#place.time) {
    this.#write([{ ...this.#place, time, type: 'checkpoint' }]);
    this.#unit = [];
    this.#save();
    return this;
  }

  /** Loses the last `unsent[partition]` messages of the unit in each partition, then sends all of it again. */
  restart({ unsent = [], excluded = this.excluded, checkpointFirst = false } = {}) {
    for (const [partition, messages] of this.topic.entries()) {
      const lost = Math.min(unsent[partition] ?? 0, messages.length - this.#saved.lengths[partition]);
      messages.length -= lost;
      this.#numbers[partition] -= lost;
    }
    if (this.resends === 'same numbers')
      [this.#numbers, this.#sequence] = [[...this.#saved.numbers], this.#saved.sequence];
    this.#saved.lengths = this.topic.map(({ length }) => length);
    this.excluded = excluded;
    if (checkpointFirst) this.#write([{ ...this.#saved.place, type: 'checkpoint' }]);
    this.#write(this.#unit);
    return this;
  }

  #save() {
    const lengths = this.topic.map(({ length }) => length);
    this.#saved = { numbers: [...this.#numbers], sequence: this.#sequence, lengths, place: this.#place };
  }

  #write(events) {
    const outgoing = this.topic.map(() => []);
    for (const event of events) {
      const { file, position, time, engine, server } = event;
      this.#place = { file, position, time, engine, server };
      if (event.type === 'dml' && this.excluded.includes(event.table)) continue;
      for (const [partition, piece] of this.#route(event)) {
        outgoing[partition].push(this.numbersEvents === false ? { ...piece, sequence: 0 } : piece);
      }
    }
    for (const [partition, pieces] of outgoing.entries()) {
      for (let first = 0, count = this.pack ?? 3; first < pieces.length; first += count) {
        for (const value of WRITERS[this.format](pieces.slice(first, first + count), this.splitAt)) {
          const headers = { ps: `${++this.#numbers[partition]}`, ...(this.shard && { ShardId: this.shard }) };
          this.topic[partition].push({ value, headers });
        }
      }
    }
  }

  #route(event) {
    const all = [...this.topic.keys()];
    if (event.type !== 'dml') {
      const sequence = ++this.#sequence;
      const isEverywhere = this.copies || event.type === 'checkpoint';
      return (isEverywhere ? all : [0]).map((partition) => [partition, { ...event, sequence }]);
    }
    const pieces = [];
    for (const row of event.rows) {
      const partition = crc32(POLICIES[this.policy](event.table, row.new ?? row.old)) % all.length;
      const last = pieces.at(-1);
      if (last?.[0] === partition && this.format === 'protobuf') last[1].rows.push(row);
      else pieces.push([partition, { ...event, rows: [row], sequence: ++this.#sequence }]);
    }
    return pieces;
  }
}
