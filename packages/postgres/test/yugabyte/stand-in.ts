import { createConnection, createServer } from 'node:net';
import { listenOnLoopback, query } from '@tailrace/dev';
import pg from 'pg';
import { bytesOf, errorFrame, frame, int32 } from './messages.ts';
import { Slot } from './slot.ts';

const SSL_REQUEST = 80877103;
const literal = pg.escapeLiteral;

const SET_UP = `
  create schema yb;
  create table yb.identities (oid oid primary key, identity "char");
  create function yb.identity(oid) returns "char" language sql
    as $$ select coalesce((select identity from yb.identities where oid = $1), 'c') $$;
  grant usage on schema yb to public;
  grant all on yb.identities to public`;

const LACKING =
  /IDENTIFY_SYSTEM|pg_current_wal\w+|pg_wal_lsn_diff|txid_current|pg_current_snapshot|pg_logical_\w+|pg_stat_replication|\b(xmin|cmin|ctid)\b|lock table|TEMPORARY|\bWAIT\b|NOEXPORT_SNAPSHOT|publish_via_partition_root/i;
const NOT_IN_POSTGRES_11 = /\.(attgenerated|pubviaroot)|regcollation/;

const SLOT_COLUMNS = `slot_name name, plugin name, database name, confirmed_flush_lsn pg_lsn, yb_stream_id text,
  yb_restart_commit_ht int8`;

const refusal = (code, message) => Object.assign(new Error(message), { refused: code });

/**
 * A database of YugabyteDB, as far as its documentation tells: a proxy to a real PostgreSQL that refuses what the
 * service lacks and plays its slots. It signs in and answers ordinary SQL through PostgreSQL. To script it, assign:
 * - `isEarly`: a release on PostgreSQL 11, with no LSN types or snapshot options.
 * - `refuse(sql)`: may return a SQLSTATE and a message.
 * - `edit(messages)`: changes a transaction's messages as they are sent.
 * - `streamError`: ends streams with this message.
 */
export async function startYugabyte(postgres, setup, script = {}) {
  const direct = await postgres.createDatabase();
  await query(direct, SET_UP);
  const slots = new Map();
  const sockets = new Set();
  const service = { direct, slots, statements: [], refuse: () => undefined, edit: (messages) => messages, ...script };

  function slotNamed(name) {
    if (!slots.has(name)) throw refusal('42704', `replication slot "${name}" does not exist`);
    return slots.get(name);
  }

  async function createSlot(name, plugin, words, session) {
    const lsnType = words.find((word) => ['SEQUENCE', 'HYBRID_TIME'].includes(word));
    if (service.isEarly && words.length > 0) throw refusal('42601', 'syntax error');
    if (plugin !== 'yboutput') throw refusal('0A000', 'replica identity CHANGE is not supported by this plugin');
    if (words.includes('USE_SNAPSHOT') && !/^BEGIN.*REPEATABLE READ/.test(session.previous)) {
      throw refusal('XX000', 'USE_SNAPSHOT must be called before any query of a REPEATABLE READ transaction');
    }
    if (slots.has(name)) throw refusal('42710', `replication slot "${name}" already exists`);
    const slot = await Slot.create(direct, name, lsnType ?? 'SEQUENCE');
    slots.set(name, slot);
    const snapshot = service.isEarly || words.includes('USE_SNAPSHOT') ? slot.snapshotTime : 'a1b2-c3d4';
    return `select '${name}' as slot_name, '0/0' as consistent_point, '${snapshot}' as snapshot_name`;
  }

  function readAt(time, unit) {
    const slot = [...slots.values()].find(({ snapshotTime }) => unit && String(snapshotTime) === time);
    if (!slot) throw refusal('72000', 'Snapshot too old');
    return `set transaction snapshot '${slot.exported}'; set local yb.read_time = '${time} ht'`;
  }

  /** The statement for PostgreSQL to run instead. */
  async function translate(sql, session) {
    const scripted = service.refuse(sql, session.previous);
    if (scripted) throw refusal(...scripted);
    const lacking = LACKING.exec(sql) ?? (service.isEarly && NOT_IN_POSTGRES_11.exec(sql));
    if (lacking) throw refusal('0A000', `${lacking[0]} is not supported`);
    if (sql.includes('as pinned')) session.settings = sql;

    let match = /^CREATE_REPLICATION_SLOT "(\w+)" LOGICAL (\w+)(.*)/.exec(sql);
    if (match && session.replicates) return createSlot(match[1], match[2], match[3].match(/\w+/g) ?? [], session);
    match = /^DROP_REPLICATION_SLOT "(\w+)"$/.exec(sql);
    if (match && session.replicates) {
      await slotNamed(match[1]).drop();
      slots.delete(match[1]);
      return 'select';
    }
    match = /^(?:SET LOCAL yb_read_time TO |CALL set_yb_read_time\()'(\d+)( ht)?'/.exec(sql);
    if (match) return readAt(match[1], match[2]);
    const listing = literal(JSON.stringify([...slots.values()].map((slot) => slot.listing)));
    const columns = service.isEarly ? SLOT_COLUMNS : `${SLOT_COLUMNS}, yb_lsn_type text`;
    return sql
      .replace(/alter table (\S+) replica identity (\w)\w+/gi, (_, table, letter) => {
        const row = `(${literal(table)}::regclass, lower('${letter}'))`;
        return `insert into yb.identities select oid, identity::"char" from (values ${row}) as v (oid, identity)
          on conflict (oid) do update set identity = excluded.identity`;
      })
      .replaceAll('c.relreplident', 'yb.identity(c.oid)')
      .replace('pg_replication_slots', () => `(select * from json_to_recordset(${listing}) as slots (${columns}))`)
      .replace(/yb_(read_time|disable_catalog_version_check)/, 'yb.$1')
      .replace('version()', `'PostgreSQL 15.12-YB-2025.2.0.0-b0'`)
      .replace(`current_setting('server_version_num')`, service.isEarly ? '110002' : '$&');
  }

  function serve(socket) {
    const backend = createConnection(postgres.port, '127.0.0.1').setNoDelay();
    const session = { replicates: false, previous: '', settings: '', hasStarted: false, onStream: undefined };
    sockets.add(socket.setNoDelay());
    backend.on('error', () => socket.destroy()).pipe(socket);
    socket.on('error', () => {}).on('close', () => [sockets.delete(socket), backend.destroy()]);

    function start(body) {
      if (body.readUInt32BE(0) === SSL_REQUEST) return socket.write('N');
      const parameters = body.toString('latin1');
      const ordinary = Buffer.from(parameters.replace('replication\0database\0', ''), 'latin1');
      Object.assign(session, { hasStarted: true, replicates: ordinary.length < body.length });
      backend.write(bytesOf(int32(ordinary.length + 4), ordinary));
    }

    async function handle(type, body) {
      if (session.onStream) return session.onStream(type, body);
      if (type !== 'Q' && type !== 'P') return backend.write(frame(type, body));
      const from = type === 'P' ? body.indexOf(0) + 1 : 0;
      const to = body.indexOf(0, from);
      const sql = body.toString('utf8', from, to);
      service.statements.push(sql);
      const stream =
        /^START_REPLICATION SLOT "(\w+)" LOGICAL \S+ \(proto_version '1', publication_names '(.*)'\)$/.exec(sql);
      try {
        if (stream) session.onStream = slotNamed(stream[1]).stream(socket, stream[2], session.settings, service);
        else backend.write(frame(type, body.subarray(0, from), await translate(sql, session), body.subarray(to)));
      } catch (error) {
        if (!error.refused || type === 'P') return socket.end(errorFrame(error.refused ?? 'XX001', error.message));
        // PostgreSQL raises it, so that the transaction fails as well.
        const raise = `raise using errcode = '${error.refused}', message = ${literal(error.message)}`;
        backend.write(frame('Q', `do $$ begin ${raise}; end $$\0`));
      }
      session.previous = sql;
    }

    let pending = Buffer.alloc(0);
    let handled = Promise.resolve();
    socket.on('data', (data) => {
      pending = Buffer.concat([pending, data]);
      for (;;) {
        const at = session.hasStarted ? 1 : 0;
        if (pending.length < at + 4 || pending.length < at + pending.readUInt32BE(at)) return;
        const [type, body] = [String.fromCharCode(pending[0]), pending.subarray(at + 4, at + pending.readUInt32BE(at))];
        pending = pending.subarray(at + 4 + body.length);
        if (at === 0) start(body);
        else handled = handled.then(() => handle(type, body));
      }
    });
  }

  const server = createServer(serve);
  const url = Object.assign(new URL(direct), { port: await listenOnLoopback(server) }).href;
  await query(url, setup);
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return Object.assign(service, {
    url,
    cut,
    slot: () => [...slots.values()][0],
    sql: (text, values = undefined) => query(url, text, values),
    async stop() {
      cut();
      server.close();
      await Promise.all([...slots.values()].map((slot) => slot.close()));
    },
  });
}
