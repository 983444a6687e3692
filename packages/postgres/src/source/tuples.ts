import type { Cells } from './layout.ts';

const TEXT = 0x74;
const NULL = 0x6e;
/** Up to this length, checking a value for ASCII costs less than a call to decode it. */
const SHORT_VALUE = 96;
const SHORT_MESSAGE = 4096;

/** Reads the tuples of one pgoutput message. Short ASCII values are cut from a single string made of the whole. */
export class TupleReader {
  /** The offset of the next unread byte. */
  at = 0;
  #buffer: Buffer = Buffer.alloc(0);
  #base = 0;
  #latin1 = '';

  open(buffer: Buffer, start: number, end: number): void {
    this.#buffer = buffer;
    this.#base = start;
    this.at = start;
    this.#latin1 = end - start <= SHORT_MESSAGE ? buffer.toString('latin1', start, end) : '';
  }

  /** The letter before a tuple: `N` for the new row, `O` for the old one, `K` for its key. */
  tag(): number {
    return this.#buffer[this.at++] ?? 0;
  }

  cells(): Cells {
    const buffer = this.#buffer;
    const latin1 = this.#latin1;
    const base = this.#base;
    const cells: Cells = new Array(buffer.readUInt16BE(this.at));
    let at = this.at + 2;
    for (let i = 0; i < cells.length; i++) {
      const kind = buffer[at++];
      if (kind !== TEXT) {
        cells[i] = kind === NULL ? null : undefined;
        continue;
      }
      const start = at + 4;
      at = start + lengthAt(buffer, at);
      cells[i] =
        latin1 !== '' && at - start <= SHORT_VALUE && isAscii(buffer, start, at)
          ? latin1.slice(start - base, at - base)
          : buffer.toString('utf8', start, at);
    }
    this.at = at;
    return cells;
  }
}

/** `readInt32BE` without its checks, which cost a tenth of the time. */
const lengthAt = (buffer: Buffer, at: number): number =>
  ((buffer[at] as number) << 24) |
  ((buffer[at + 1] as number) << 16) |
  ((buffer[at + 2] as number) << 8) |
  (buffer[at + 3] as number);

function isAscii(buffer: Buffer, start: number, end: number): boolean {
  let bits = 0;
  for (let i = start; i < end; i++) bits |= buffer[i] as number;
  return bits < 0x80;
}
