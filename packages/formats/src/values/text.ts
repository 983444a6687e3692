import { isUtf8 } from 'node:buffer';

/** Up to here, building a string by hand is faster than a call into Node. */
const SHORT_TEXT = 24;
/** A list of character codes for each length. */
const CODES = Array.from({ length: SHORT_TEXT + 1 }, (_, length) => Array.from({ length }, () => 0));

/** The text in a range of bytes, or undefined if they are not UTF-8. */
export function utf8In(bytes: Buffer, start: number, end: number): string | undefined {
  if (end - start <= SHORT_TEXT) {
    const codes = CODES[end - start] as number[];
    let at = start;
    for (; at < end && (bytes[at] as number) < 0x80; at++) codes[at - start] = bytes[at] as number;
    if (at === end) return String.fromCharCode(...codes);
  }
  const text = bytes.toString(undefined, start, end);
  // Only text with a replacement character can have had invalid bytes.
  return text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end)) ? undefined : text;
}

/** Whether a range of bytes is this text, in ASCII. Asking is faster than making the string anew. */
export function spells(bytes: Buffer, start: number, end: number, text: string): boolean {
  if (end - start !== text.length) return false;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte >= 0x80 || byte !== text.charCodeAt(at - start)) return false;
  }
  return true;
}
