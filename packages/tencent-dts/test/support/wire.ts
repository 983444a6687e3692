import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import avsc from 'avsc';
import protobuf from 'protobufjs';

// Writes events as the service is documented to. A value is MySQL's text, a Buffer, null, NOT_SENT or `{ raw }`.

export const NOT_SENT = Symbol('not sent');
export const schemaFile = fileURLToPath(new URL('../fixtures/Record.avsc', import.meta.url));

const { root } = protobuf.parse(readFileSync(new URL('../fixtures/subscribe.proto', import.meta.url), 'utf8'));
const encode = (name, object) => {
  const type = root.lookupType(name);
  return Buffer.from(type.encode(type.fromObject(object)).finish());
};
const avroRecord = avsc.Type.forSchema(JSON.parse(readFileSync(schemaFile, 'utf8'))).types.at(-1);

const baseOf = (type) => /^\w+/.exec(type.toLowerCase())[0];
const WIDTHS = { tinyint: 8, smallint: 16, mediumint: 32, int: 32, integer: 32, bigint: 64, bit: 64, year: 64 };
const NUMBERS = { float: 'FLOAT32', double: 'FLOAT64', decimal: 'DECIMAL' };
const properties = [{ key: 'later', value: 'addition' }];

function protobufValue(value, { type }) {
  const base = baseOf(type);
  if (value === null) return {};
  if (value === NOT_SENT) return { dataType: 'NA' };
  if (value.raw) return value.raw;
  if (Buffer.isBuffer(value) || base === 'json') return { dataType: 'BYTES', bv: Buffer.from(value) };
  if (WIDTHS[base]) return { dataType: `${/unsigned/.test(type) ? 'U' : ''}INT${WIDTHS[base]}`, sv: value };
  if (NUMBERS[base]) return { dataType: NUMBERS[base], sv: value };
  const text = type.match(/^timestamp(\(\d\))?$/) ? `${value} +00:00` : value;
  return { dataType: 'STRING', charset: 'utf8mb4', bv: Buffer.from(text) };
}

function protobufEvent({ type, op, table, rows, sql, transaction, file, position }) {
  if (type === 'begin') return { beginEvent: { transactionId: transaction, threadId: 9 } };
  if (type === 'ddl') return { ddlEvent: { schemaName: 'shop', sql } };
  if (type === 'checkpoint') return { checkpointEvent: { fileName: file, position } };
  if (type !== 'dml') return { [`${type}Event`]: {} };
  const image = (values = []) =>
    values.map((value, index) => protobufValue(value, table.columns[index] ?? { type: 'int' }));
  return {
    dmlEvent: {
      dmlEventType: typeof op === 'string' ? op.toUpperCase() : op,
      columns: table.columns.map(({ name, type, key }) => ({ name, originalType: type, isKey: key, properties })),
      rows: rows.map((row) => ({ oldColumns: image(row.old), newColumns: image(row.new), properties })),
    },
  };
}

export const packEntries = (events) =>
  encode('Entries', {
    items: events.map((event) => ({
      header: {
        version: 1,
        sourceType: event.engine ?? 'MYSQL',
        messageType: event.type.toUpperCase(),
        timestamp: event.time,
        serverId: event.server ?? 7,
        fileName: event.file,
        position: event.position,
        gtid: event.gtid,
        schemaName: 'shop',
        tableName: event.table?.name,
        seqId: `${event.sequence ?? 0}`,
        properties,
      },
      event: protobufEvent(event),
    })),
  });

export const envelope = (fields) => encode('Envelope', { version: 1, total: 1, index: 0, properties, ...fields });

export function envelopes(data, size = data.length) {
  const total = Math.ceil(data.length / size);
  return Array.from({ length: total }, (_, index) =>
    envelope({ total, index, data: data.subarray(index * size, (index + 1) * size) }),
  );
}

const millisecondsOf = (text) => (text.startsWith('0000') ? 0 : Date.parse(`${text.replace(' ', 'T')}Z`));

function jsonValue(value, { type }) {
  if (value === null) return null;
  if (value.raw) return value.raw;
  if (Buffer.isBuffer(value)) return `0x${value.toString('hex')}`;
  return baseOf(type) === 'timestamp' ? `${millisecondsOf(value)}` : value;
}

export const branch = (name, value) => ({ [`com.tencent.subscribe.avro.${name}`]: value });

/** `millis` counts microseconds here. */
function avroValue(value, { type }) {
  const base = baseOf(type);
  if (value === null) return null;
  if (value.raw) return value.raw;
  if (Buffer.isBuffer(value)) return branch('BinaryObject', { value });
  const [whole, fraction = ''] = value.split('.');
  const millis = Number(fraction.padEnd(6, '0'));
  if (base === 'timestamp') return branch('Timestamp', { timestamp: millisecondsOf(whole) / 1000, millis });
  if (['date', 'time', 'datetime', 'year'].includes(base)) {
    const parts = [...(base === 'time' ? [null, null, null] : []), ...whole.split(/[- :]/).map(Number)];
    const [year, month = null, day = null, hour = null, minute = null, second = null] = parts;
    return branch('DateTime', { year, month, day, hour, minute, second, millis });
  }
  if (WIDTHS[base]) return branch('Integer', { value });
  if (base === 'decimal') return branch('Decimal', { value });
  if (NUMBERS[base]) return branch('Float', { value: Number(value) });
  if (['enum', 'set', 'json'].includes(base)) return branch('TextObject', { value });
  return branch('Character', { charset: 'utf8mb4', value: Buffer.from(value) });
}

function recordsOf(event, spell) {
  const { type, op, table, rows = [{}] } = event;
  const image = (values) => values?.map((value, index) => spell(value, table.columns[index])) ?? null;
  return rows.map((row) => ({
    id: event.sequence ?? 0,
    version: 1,
    messageType: (op ?? type).toUpperCase(),
    fileName: event.file ?? '',
    position: `${event.position ?? 0}`,
    timestamp: event.time ?? 0,
    gtid: event.gtid ?? '',
    transactionId: event.transaction ?? null,
    serverId: event.server ?? 7,
    schemaName: 'shop',
    tableName: table?.name ?? null,
    columns:
      table?.columns?.map(({ name, type, key = false }) => ({
        name,
        dataTypeNumber: 0,
        isKey: key,
        originalType: type,
      })) ?? null,
    oldColumns: image(row.old),
    newColumns: image(row.new),
    sql: event.sql ?? null,
    tags: event.tags ?? {},
  }));
}

/** The values of the Kafka messages that carry some events. */
export const WRITERS = {
  protobuf: (events, splitAt) => envelopes(packEntries(events), splitAt),
  json: (events) => events.flatMap((event) => recordsOf(event, jsonValue)).map((it) => Buffer.from(JSON.stringify(it))),
  avro: (events) => events.flatMap((event) => recordsOf(event, avroValue)).map((it) => avroRecord.toBuffer(it)),
};

export const FORMATS = Object.keys(WRITERS);
export const optionsFor = (format) => ({ format, ...(format === 'avro' && { schemaFile, millisUnit: 'us' }) });
