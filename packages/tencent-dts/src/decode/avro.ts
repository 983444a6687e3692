import { readFileSync } from 'node:fs';
import { messageText, TailraceError } from '@tailrace/core';
import { reasonOf, typeOf, viewReader } from '@tailrace/formats/authoring';
import avsc, { type types } from 'avsc';
import { avroCells, type MillisUnit } from './avro-values.ts';
import type { WireFormat } from './entry.ts';
import { RecordEntry } from './record.ts';

const NEEDED_FIELDS = ['id', 'messageType', 'schemaName', 'tableName', 'columns', 'oldColumns', 'newColumns', 'sql'];

/** The vendor's file is a list of types, which Avro reads as a union. */
function recordIn(file: string | URL): types.RecordType {
  const whole = typeOf([messageText(readFileSync(file))], { logical: false, defaults: false });
  const isList = whole instanceof avsc.types.WrappedUnionType || whole instanceof avsc.types.UnwrappedUnionType;
  const record = (isList ? whole.types : [whole]).find(({ name = '' }) => /(^|\.)Record$/.test(name));
  if (!(record instanceof avsc.types.RecordType)) throw new Error('it defines no record named Record');
  const missing = NEEDED_FIELDS.filter((name) => !record.field(name));
  if (missing.length > 0) throw new Error(`its Record lacks ${missing.join(', ')}`);
  return record;
}

export function avroFormat(schemaFile: string | URL, millisUnit: MillisUnit | undefined): WireFormat {
  try {
    const [read, cellOf] = [viewReader(recordIn(schemaFile), ['columns']), avroCells(millisUnit)];
    return {
      segment: (data) => ({ index: 0, total: 1, data }),
      entries: (data) => [new RecordEntry(read(data), data, cellOf)],
    };
  } catch (cause) {
    throw new TailraceError('config', `cannot use the Avro schema in ${schemaFile}: ${reasonOf(cause)}`, {
      place: 'tencentDtsSource()',
      remedy: "Set schemaFile to the Record.avsc of Tencent's Avro consumer demo.",
      cause,
    });
  }
}
