import { capacityOf } from './types.ts';

/** Below the 65,535 bytes of a row, and the 8,126 that InnoDB keeps in its page, so that other columns can follow. */
const ROW_BYTES = 56_000;
const PAGE_BYTES = 3000;
/** A column that can be longer than this may leave the page. */
const LONGEST_IN_PAGE = 255;

function bytesOf(type: string): number {
  const unit = type.startsWith('varchar') ? 4 : type.startsWith('varbinary') ? 1 : 0;
  return unit && unit * (capacityOf(type) ?? 0);
}

/** A row has only so much room for VARCHAR and VARBINARY. TEXT and BLOB take the same values, and next to none of it. */
export class RowRoom {
  #row = 0;
  #page = 0;

  constructor(types: readonly string[]) {
    for (const type of types) this.#count(type, 1);
  }

  /** The type for a new column. */
  add(type: string): string {
    const bytes = bytesOf(type);
    return this.#take(type, bytes <= LONGEST_IN_PAGE && this.#page + bytes > PAGE_BYTES);
  }

  /** The type for a column that changes. It may have an index or a default, so TEXT is the last resort. */
  replace(old: string, type: string): string {
    this.#count(old, -1);
    return this.#take(type, false);
  }

  #take(type: string, isPageFull: boolean): string {
    const bytes = bytesOf(type);
    if (bytes > 0 && (isPageFull || this.#row + bytes > ROW_BYTES)) return type.startsWith('varchar') ? 'text' : 'blob';
    this.#count(type, 1);
    return type;
  }

  #count(type: string, sign: number): void {
    const bytes = bytesOf(type);
    this.#row += sign * bytes;
    if (bytes <= LONGEST_IN_PAGE) this.#page += sign * bytes;
  }
}
