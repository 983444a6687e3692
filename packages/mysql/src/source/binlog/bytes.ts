/** Reads the parts of an event in turn. Integers are little-endian. */
export class Bytes {
  readonly buffer: Buffer;
  at: number;

  constructor(buffer: Buffer, at = 0) {
    this.buffer = buffer;
    this.at = at;
  }

  get isDone(): boolean {
    return this.at >= this.buffer.length;
  }

  integer(size: number): number {
    this.at += size;
    const low = this.buffer.readUIntLE(this.at - size, Math.min(size, 6));
    return size > 6 ? low + this.buffer.readUIntLE(this.at - size + 6, size - 6) * 2 ** 48 : low;
  }

  /** The protocol's length-encoded integer. */
  packed(): number {
    const first = this.integer(1);
    return first < 0xfb ? first : this.integer(first === 0xfc ? 2 : first === 0xfd ? 3 : 8);
  }

  /** The integer of MySQL's newer events: its first byte ends in a one for each byte that follows. */
  variable(): number {
    let size = 1;
    for (let first = this.buffer.readUInt8(this.at); first & 1; first >>= 1) size++;
    if (size > 8) return this.skip(1).integer(8);
    const padded = Buffer.concat([this.take(size)], 8);
    return Number(padded.readBigUInt64LE() >> BigInt(size));
  }

  take(size: number): Buffer {
    this.at += size;
    return this.buffer.subarray(this.at - size, this.at);
  }

  skip(size: number): this {
    this.at += size;
    return this;
  }

  rest(): Buffer {
    return this.take(this.buffer.length - this.at);
  }

  /** Calls `read` until nothing is left. */
  all<T>(read: (bytes: this) => T): T[] {
    const items: T[] = [];
    while (!this.isDone) items.push(read(this));
    return items;
  }
}
