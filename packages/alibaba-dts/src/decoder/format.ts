import { type ChangesOf, type Decoder, parseOptions, type Row, TailraceError } from '@tailrace/core';
import { refuse, within } from '@tailrace/formats/authoring';
import { ChangeReader, holdsData, transactionOf } from './changes.ts';
import { type AlibabaDtsAvroOptions, decoderOptions } from './options.ts';
import { type DtsRecord, readRecord } from './record.ts';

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

/** Reads Alibaba Cloud DTS's Avro messages as changes, each message by itself. */
export function alibabaDtsAvro<Tables = Record<string, Row>>(
  options: AlibabaDtsAvroOptions = {},
): AlibabaDtsAvro<ChangesOf<Tables>> {
  const reader = new ChangeReader(parseOptions('alibabaDtsAvro', decoderOptions, options));

  function changesOf(record: DtsRecord | null, id: string, version: string): ChangesOf<Tables>[] {
    if (record?.operation === 'ROLLBACK' || record?.operation === 'ABORT') {
      refuse(`it is ${record.operation}, so the rows before it may not have been committed`);
    }
    if (!record || !holdsData(record)) return [];
    return reader.read(record, id, version, transactionOf(record)) as ChangesOf<Tables>[];
  }

  return {
    decode: (bytes, { id, version }) => changesOf(readRecord(bytes), id, version),
    read({ value, offset }) {
      const id = `${offset}`;
      if (!(value === null || value instanceof Uint8Array) || !/^\d+$/.test(id)) {
        throw new TailraceError('config', 'read() takes a Kafka message with its value and offset', {
          place: 'alibabaDtsAvro()',
        });
      }
      try {
        const record = readRecord(value);
        return { record, changes: changesOf(record, id, id.padStart(OFFSET_DIGITS, '0')) };
      } catch (error) {
        throw within(`the message at offset ${id}`, error);
      }
    },
  };
}
