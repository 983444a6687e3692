import type { Bounds } from '../layout.ts';
import { Bytes } from './bytes.ts';
import { inflated, type RowsFormat } from './events.ts';
import type { LoggedColumn } from './table-map.ts';

const NO_FOREIGN_KEY_CHECKS = 2;

function countBits(bitmap: Buffer, bits: number): number {
  let count = 0;
  for (let i = 0; i < bits; i++) count += ((bitmap[i >> 3] as number) >> (i & 7)) & 1;
  return count;
}

/** The row images in one event. An update has two for each row. */
export class RowImages {
  readonly buffer: Buffer;
  /** Whether every image has every column. Otherwise none can be read. */
  readonly isWhole: boolean;
  readonly checksForeignKeys: boolean;
  #at = 0;

  constructor(body: Buffer, { op, hasExtraData, isCompressed }: RowsFormat) {
    const bytes = new Bytes(body, 6);
    this.checksForeignKeys = (bytes.integer(2) & NO_FOREIGN_KEY_CHECKS) === 0;
    if (hasExtraData) bytes.skip(bytes.integer(2) - 2);
    const width = bytes.packed();
    const hasAll = (): boolean => countBits(bytes.take((width + 7) >> 3), width) === width;
    this.isWhole = hasAll() && (op !== 'update' || hasAll());
    this.buffer = isCompressed && this.isWhole ? inflated(bytes.rest()) : bytes.rest();
  }

  /** Finds the cells of the next image, if there is one. */
  next(columns: readonly LoggedColumn[], bounds: Bounds): boolean {
    const { buffer } = this;
    const nulls = this.#at;
    if (nulls >= buffer.length) return false;
    let at = nulls + ((columns.length + 7) >> 3);
    for (let i = 0; i < columns.length; i++) {
      if (((buffer[nulls + (i >> 3)] as number) >> (i & 7)) & 1) {
        bounds[2 * i] = bounds[2 * i + 1] = -1;
        continue;
      }
      const { width } = columns[i] as LoggedColumn;
      const start = width < 0 ? at - width : at;
      at = start + (width < 0 ? buffer.readUIntLE(at, -width) : width);
      bounds[2 * i] = start;
      bounds[2 * i + 1] = at;
    }
    if (at > buffer.length) throw new Error('A row is longer than its event');
    this.#at = at;
    return true;
  }

  /** Whether two images have the same bytes in a column. */
  agree(index: number, a: Bounds, b: Bounds): boolean {
    const [startA, startB] = [a[2 * index] as number, b[2 * index] as number];
    if (startA < 0 || startB < 0) return startA === startB;
    return this.buffer.compare(this.buffer, startA, a[2 * index + 1], startB, b[2 * index + 1]) === 0;
  }
}
