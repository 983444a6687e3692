import { fromJsonText, messageText } from '@tailrace/core';
import { askFor, asString, refuse } from '@tailrace/formats/authoring';
import type { WireFormat } from './entry.ts';
import { type CellReader, instantText, RecordEntry } from './record.ts';

function bytesOfHex(text: string): Uint8Array {
  const bytes = Buffer.from(text.slice(2), 'hex');
  // Node stops at the first character that is not hex.
  const isWhole = /^0x/i.test(text) && bytes.length * 2 === text.length - 2;
  return isWhole || text === '' ? bytes : refuse('it is not 0x and pairs of hex digits');
}

function instantOfMilliseconds(text: string): string {
  if (!/^\d{1,13}$/.test(text)) refuse('it is not a count of milliseconds');
  const milliseconds = Number(text);
  return instantText(Math.floor(milliseconds / 1000), (milliseconds % 1000) * 1000);
}

/** What the string "NULL" stands for. */
export type NullString = 'null' | 'text';

const askAboutNull = (): never =>
  askFor(
    'it is the string "NULL", and Tencent does not document how NULL is written',
    "Compare the row with the database, and set nullString to 'null' or 'text'.",
  );

export function jsonFormat(nullString: NullString | undefined): WireFormat {
  const cellOf: CellReader = (raw, { type }) => {
    const text = asString(raw);
    if (text === 'NULL' && (nullString ?? askAboutNull()) === 'null') return null;
    if (type.kind === 'bytes') return bytesOfHex(text);
    return type.kind === 'timestamptz' ? instantOfMilliseconds(text) : text;
  };
  return {
    segment: (data) => ({ index: 0, total: 1, data }),
    entries: (data) => [new RecordEntry(fromJsonText(messageText(data)), data, cellOf)],
  };
}
