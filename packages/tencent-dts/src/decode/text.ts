import { charsetReader, utf8In } from '@tailrace/formats/authoring';

const EXACT_DIGITS = 15;

/** The text in a range of bytes, by MySQL's name for its charset. */
export function textIn(bytes: Buffer, start: number, end: number, charset: string): string {
  const text = charset === 'utf8mb4' || charset === 'utf8' ? utf8In(bytes, start, end) : undefined;
  return text ?? charsetReader(charset)(bytes.subarray(start, end));
}

/** The number that some digits spell, if they are few enough to be exact. */
export function shortInteger(bytes: Uint8Array, start: number, end: number): number | undefined {
  if (start === end || end - start > EXACT_DIGITS) return undefined;
  let integer = 0;
  for (let at = start; at < end; at++) {
    const digit = (bytes[at] as number) - 0x30;
    if (digit < 0 || digit > 9) return undefined;
    integer = integer * 10 + digit;
  }
  return integer;
}
