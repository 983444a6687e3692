import {
  type Change,
  type ChangesOf,
  type Decoder,
  type MessageOrigin,
  parseOptions,
  type Row,
  TailraceError,
} from '@tailrace/core';
import { admitTruncate, refuse, type TruncateOptions, truncateOptions, within } from '@tailrace/formats/authoring';
import { ChangeReader, holdsData, transactionOf } from './changes.ts';
import { type DecoderOptions, decoderOptions } from './options.ts';
import { type DtsRecord, readRecord } from './record.ts';

export interface AlibabaDtsAvroOptions extends DecoderOptions, TruncateOptions {}

/** A message as any Kafka client gives it. */
export interface DtsMessage {
  readonly value: Uint8Array | null;
  readonly offset: string | number | bigint;
}

export interface AlibabaDtsAvro<C> extends Decoder<C> {
  /** For a Kafka client of your own. `record` is null for a filler, and ids and versions come from the offset. */
  read(message: DtsMessage): { readonly record: DtsRecord | null; readonly changes: C[] };
}

const OFFSET_DIGITS = 19;
const avroOptions = decoderOptions.extend(truncateOptions);

/** Reads Alibaba Cloud DTS's Avro messages as changes, each message by itself. */
export function alibabaDtsAvro<Tables = Record<string, Row>>(
  options: AlibabaDtsAvroOptions = {},
): AlibabaDtsAvro<ChangesOf<Tables>> {
  const settings = parseOptions('alibabaDtsAvro', avroOptions, options);
  const reader = new ChangeReader(settings);

  function changesOf(record: DtsRecord | null, origin: MessageOrigin): ChangesOf<Tables>[] {
    if (record?.operation === 'ROLLBACK' || record?.operation === 'ABORT') {
      refuse(`it is ${record.operation}, so the rows before it may not have been committed`);
    }
    if (!record || !holdsData(record)) return [];
    const changes = reader.read(record, origin.id, origin.version, transactionOf(record));
    const admit = (change: Change): Change[] =>
      change.op === 'truncate' ? admitTruncate(change, origin, settings) : [change];
    return (record.operation === 'DDL' ? changes.flatMap(admit) : changes) as ChangesOf<Tables>[];
  }

  return {
    decode: (bytes, origin) => changesOf(readRecord(bytes), origin),
    read({ value, offset }) {
      const id = `${offset}`;
      if (!(value === null || value instanceof Uint8Array) || !/^\d+$/.test(id)) {
        throw new TailraceError('config', 'read() takes a Kafka message with its value and offset', {
          place: 'alibabaDtsAvro()',
        });
      }
      try {
        const record = readRecord(value);
        const origin = { topic: '', key: null, id, version: id.padStart(OFFSET_DIGITS, '0') };
        return { record, changes: changesOf(record, origin) };
      } catch (error) {
        throw within(`the message at offset ${id}`, error);
      }
    },
  };
}
