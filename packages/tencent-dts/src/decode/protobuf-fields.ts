import { refuse, spells } from '@tailrace/formats/authoring';
import type { Reader } from 'protobufjs/light.js';
import { textIn } from './text.ts';

/** The tag of a field that holds an integer, and of one that has a length. */
export const integerTag = (field: number): number => field << 3;
export const sizedTag = (field: number): number => (field << 3) | 2;

export const skipField = (reader: Reader, tag: number): Reader =>
  tag < 8 ? refuse('it has a Protobuf field numbered 0') : reader.skipType(tag & 7);

/** Nearly every tag and length is one byte, which this reads without a call. */
export function uint32(reader: Reader): number {
  const byte = reader.buf[reader.pos] as number;
  if (byte >= 0x80 || reader.pos >= reader.len) return reader.uint32();
  reader.pos++;
  return byte;
}

/** Passes a field that has a length, and returns where its contents began. */
export function passSized(reader: Reader): number {
  const size = uint32(reader);
  return reader.skip(size).pos - size;
}

/** Narrows a reader to the message whose length comes next. The caller widens `len` again. */
export function enter(reader: Reader): Reader {
  const start = passSized(reader);
  reader.len = reader.pos;
  reader.pos = start;
  return reader;
}

/** Reads a string field that mostly holds what it held last time, such as a charset or a table's name. */
export class RecurringText {
  #text = '';

  read(reader: Reader): string {
    const bytes = reader.buf as Buffer;
    const start = passSized(reader);
    if (!spells(bytes, start, reader.pos, this.#text)) this.#text = textIn(bytes, start, reader.pos, 'utf8');
    return this.#text;
  }
}
