/** Reads Kafka's primitive types. Reading past the end throws a RangeError. */
export class ByteReader {
  readonly #buffer: Buffer;
  #at = 0;

  constructor(buffer: Buffer) {
    this.#buffer = buffer;
  }

  get remaining(): number {
    return this.#buffer.length - this.#at;
  }

  /** Moves on, and returns where it stood. */
  skip(length: number): number {
    if (length < 0 || length > this.remaining) throw new RangeError('it is cut short or malformed');
    this.#at += length;
    return this.#at - length;
  }

  int8 = (): number => this.#buffer.readInt8(this.skip(1));
  int16 = (): number => this.#buffer.readInt16BE(this.skip(2));
  int32 = (): number => this.#buffer.readInt32BE(this.skip(4));
  int64 = (): bigint => this.#buffer.readBigInt64BE(this.skip(8));

  unsigned(): number {
    for (let value = 0, scale = 1; scale < 2 ** 70; scale *= 128) {
      const byte = this.#buffer[this.skip(1)] as number;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new RangeError('it holds a number of more than 64 bits');
  }

  /** A zigzag varint. */
  signed(): number {
    const value = this.unsigned();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  /** A length of -1 stands for null. */
  bytes(length: number): Buffer | null {
    if (length === -1) return null;
    const from = this.skip(length);
    return this.#buffer.subarray(from, from + length);
  }

  text(length: number): string {
    return this.bytes(length)?.toString() ?? '';
  }

  list<T>(count: number, read: () => T): T[] {
    const items: T[] = [];
    while (items.length < count) items.push(read());
    return items;
  }
}
