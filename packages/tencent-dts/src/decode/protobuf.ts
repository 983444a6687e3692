import { messageOf, TailraceError } from '@tailrace/core';
import { refuse } from '@tailrace/formats/authoring';
import protobuf from 'protobufjs/light.js';
import { type Count, countOf, type Entry, type EntryKind, type Segment, type WireFormat } from './entry.ts';
import { PackedRows, skipField } from './protobuf-rows.ts';
import { type Envelope, type Event, type Header, type Long, sizedTag, typeNamed } from './protobuf-schema.ts';

const [ENVELOPE, ENTRY] = [typeNamed('Envelope'), typeNamed('Entry')];
const ITEM = sizedTag(1);
const POSTGRES = 2;
const KINDS = ['begin', 'commit', 'dml', 'ddl', 'rollback', 'heartbeat', 'checkpoint'] as const;
/** An entry takes far more room unpacked than its few bytes, so a message's size alone is no bound. */
const MAX_ENTRIES = 250_000;

const CHECK_FORMAT = "Check that the format option is the task's format.";

const countOfLong = ({ low, high }: Long): Count =>
  high >>> 0 < 2 ** 21 ? high * 2 ** 32 + (low >>> 0) : countOf((BigInt(high >>> 0) << 32n) | BigInt(low >>> 0));

function unreadable(what: string, error: unknown): never {
  if (error instanceof TailraceError) throw error;
  return refuse(`its ${what} cannot be read as Protobuf (${messageOf(error)})`, CHECK_FORMAT);
}

function segment(value: Buffer): Segment {
  try {
    const { version, total, index, data } = ENVELOPE.decode(value) as unknown as Envelope;
    if (version !== 1) refuse(`its envelope has version ${version}, and only 1 is known`, CHECK_FORMAT);
    if (index >= total) refuse(`its envelope calls itself part ${index + 1} of ${total}`);
    return data.length > 0 ? { index, total, data } : refuse('its envelope is empty');
  } catch (error) {
    return unreadable('envelope', error);
  }
}

function entryOf(bytes: Buffer): Entry {
  const { header, event } = ENTRY.decode(bytes) as unknown as { header: Header | null; event: Event | null };
  if (!header) return refuse('an entry has no header');
  const type = KINDS[header.messageType] ?? 'unknown';
  const hasRows = Boolean(event?.dml.length);
  // A type that was left out reads as BEGIN, which would pass over the change.
  if (hasRows !== (type === 'dml') || Boolean(event?.ddl) !== (type === 'ddl')) {
    refuse(`an entry of message type ${header.messageType} holds an event of another type`);
  }
  const rows = event && hasRows ? new PackedRows(event.dml) : undefined;
  const coordinates = event?.checkpoint ?? header;
  return {
    kind: rows?.kind ?? (type as EntryKind),
    sequence: countOfLong(header.seqId),
    file: coordinates.fileName,
    position: countOfLong(coordinates.position),
    time: header.timestamp,
    isPostgres: header.sourceType === POSTGRES,
    server: header.serverId,
    gtid: header.gtid,
    transaction: event?.begin?.transactionId ?? '',
    database: event?.ddl?.schemaName || header.schemaName,
    table: header.tableName,
    statement: event?.ddl?.sql ?? '',
    foldsNames: undefined,
    rows,
    bytes,
  };
}

function entries(data: Buffer): Entry[] {
  const found: Entry[] = [];
  try {
    for (const reader = protobuf.Reader.create(data); reader.pos < reader.len; ) {
      const tag = reader.uint32();
      if (tag !== ITEM) skipField(reader, tag);
      else if (found.push(entryOf(reader.bytes() as Buffer)) > MAX_ENTRIES) {
        refuse(`it has more than ${MAX_ENTRIES} entries`);
      }
    }
  } catch (error) {
    unreadable('entries', error);
  }
  return found.length > 0 ? found : refuse('it has no entries');
}

export const protobufFormat: WireFormat = { segment, entries };
