import { charsetReader, refuse } from '@tailrace/formats/authoring';
import type { Reader } from 'protobufjs/light.js';

/** Up to here, building a string by hand is faster than a call into Node. */
const SHORT_TEXT = 12;

/** The tag of a field that holds an integer, and of one that has a length. */
export const integerTag = (field: number): number => field << 3;
export const sizedTag = (field: number): number => (field << 3) | 2;

export const skipField = (reader: Reader, tag: number): Reader =>
  tag < 8 ? refuse('it has a Protobuf field numbered 0') : reader.skipType(tag & 7);

/** Passes a field that has a length, and returns where its contents began. */
export function passSized(reader: Reader): number {
  const size = reader.uint32();
  const start = reader.pos;
  reader.skip(size);
  return start;
}

/** Narrows a reader to the message whose length comes next. The caller widens `len` again. */
export function enter(reader: Reader): Reader {
  const start = passSized(reader);
  reader.len = reader.pos;
  reader.pos = start;
  return reader;
}

export function textIn(bytes: Buffer, start: number, end: number, charset: string): string {
  const isUtf8 = charset === 'utf8mb4' || charset === 'utf8';
  if (isUtf8 && end - start <= SHORT_TEXT) {
    let text = '';
    let at = start;
    while (at < end && (bytes[at] as number) < 0x80) text += String.fromCharCode(bytes[at++] as number);
    if (at === end) return text;
  }
  // Only text with a replacement character can have had invalid bytes.
  const text = isUtf8 ? bytes.toString(undefined, start, end) : undefined;
  return text === undefined || text.includes('\ufffd') ? charsetReader(charset)(bytes.subarray(start, end)) : text;
}

/** Reads a string field that mostly holds what it held last time, such as a charset or a table's name. */
export class RecurringText {
  #text = '';

  read(reader: Reader): string {
    const bytes = reader.buf as Buffer;
    const start = passSized(reader);
    const text = this.#text;
    let same = 0;
    if (reader.pos - start === text.length) {
      while (same < text.length && bytes[start + same] === text.charCodeAt(same) && text.charCodeAt(same) < 0x80)
        same++;
      if (same === text.length) return text;
    }
    this.#text = textIn(bytes, start, reader.pos, 'utf8');
    return this.#text;
  }
}
