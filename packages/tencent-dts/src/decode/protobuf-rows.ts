import { crc32 } from 'node:zlib';
import { type Field, quoted, refuse, within } from '@tailrace/formats/authoring';
import { LRUCache } from 'lru-cache';
import type { Reader } from 'protobufjs/light.js';
import { type Cell, type RowKind, type Rows, type SentColumn, textCharset } from './entry.ts';
import { enter, integerTag, passSized, RecurringText, sizedTag, skipField, uint32 } from './protobuf-fields.ts';
import { typeNamed } from './protobuf-schema.ts';
import { shortInteger, textIn } from './text.ts';

const COLUMNS = typeNamed('Columns');
const KINDS = ['insert', 'update', 'delete'] as const;
const [KIND, COLUMN, ROW] = [integerTag(1), sizedTag(2), sizedTag(3)];
const [OLD_CELL, NEW_CELL] = [sizedTag(1), sizedTag(2)];
const [DATA_TYPE, CHARSET, TEXT, BYTES] = [integerTag(1), sizedTag(2), sizedTag(3), sizedTag(4)];
const TYPES = { nil: 0, bytes: 11, string: 13, notSent: 14 };
const MAX_COLUMNS = 10_000;
const MAX_ROWS = 1_000_000;
const charsets = new RecurringText();

interface KnownColumns {
  readonly packed: Buffer;
  readonly columns: readonly SentColumn[];
}

/** Every entry repeats its table's columns, so they are decoded once and known again by their bytes. */
const knownColumns = new LRUCache<string, KnownColumns>({
  maxSize: 4 * 2 ** 20,
  sizeCalculation: ({ columns, packed }) => 2 * packed.length + 64 * (columns.length + 1),
});

let last: KnownColumns | undefined;

function columnsIn(bytes: Buffer, start: number, end: number): readonly SentColumn[] {
  if (last?.packed.compare(bytes, start, end) === 0) return last.columns;
  const key = bytes.toString('latin1', start, end);
  last = knownColumns.get(key);
  if (!last) {
    const packed = Buffer.alloc(key.length, key, 'latin1');
    last = { packed, columns: (COLUMNS.decode(packed) as unknown as { columns: SentColumn[] }).columns };
    knownColumns.set(key, last);
  }
  return last.columns;
}

/** Reads one `Data` message, which ends at `reader.len`. */
function cellOf(reader: Reader, { type }: Field): Cell {
  const bytes = reader.buf as Buffer;
  let dataType = TYPES.nil;
  let charset = 'utf8';
  let start = 0;
  let end = 0;
  let carrier = 0;
  while (reader.pos < reader.len) {
    const tag = uint32(reader);
    if (tag === DATA_TYPE) dataType = uint32(reader);
    else if (tag === CHARSET) charset = charsets.read(reader) || charset;
    else if (tag === TEXT || tag === BYTES) {
      const from = passSized(reader);
      if (from === reader.pos) continue;
      start = from;
      end = reader.pos;
      carrier = tag;
    } else skipField(reader, tag);
  }
  if (dataType > TYPES.notSent) refuse(`its data type ${dataType} is unknown`);
  if (dataType === TYPES.notSent) return undefined;
  if (dataType === TYPES.nil) return carrier === 0 ? null : refuse('it has a value but no data type');
  const isBinary = dataType === TYPES.bytes || dataType === TYPES.string;
  if (carrier !== 0 && isBinary !== (carrier === BYTES)) refuse('its value is in the wrong field for its data type');
  const { kind } = type;
  if (isBinary && kind === 'bytes') return bytes.subarray(start, end);
  const integer =
    kind === 'int32' || kind === 'int64' || kind === 'int16' ? shortInteger(bytes, start, end) : undefined;
  if (integer !== undefined) return integer;
  return textIn(bytes, start, end, isBinary && kind !== 'json' ? textCharset(charset) : 'utf8');
}

/** A `DMLEvent`. Its cells go straight from the bytes into rows, with no object for each. */
export class PackedRows implements Rows {
  readonly kind: RowKind;
  readonly columns: readonly SentColumn[];
  readonly #reader: Reader;
  readonly #start: number;
  readonly #end: number;
  /** The start and the end of each row. */
  readonly #bounds: number[] = [];

  /** Reads up to `reader.len`. The entries of a message share its reader, so each use sets its bounds. */
  constructor(reader: Reader) {
    this.#start = reader.pos;
    this.#end = reader.len;
    let kind = 0;
    let columns = 0;
    let start = 0;
    let end = 0;
    while (reader.pos < reader.len) {
      const at = reader.pos;
      const tag = uint32(reader);
      if (tag === KIND) kind = uint32(reader);
      else if (tag === ROW) {
        const rows = this.#bounds.push(passSized(reader), reader.pos) / 2;
        if (rows > MAX_ROWS) refuse(`an entry has more than ${MAX_ROWS} rows`);
      } else if (tag === COLUMN) {
        if (columns++ === 0) start = at;
        passSized(reader);
        end = reader.pos;
      } else skipField(reader, tag);
    }
    if (columns === 0 || columns > MAX_COLUMNS) refuse(`an entry has ${columns} columns, not 1 to ${MAX_COLUMNS}`);
    this.kind = KINDS[kind] ?? refuse(`its DML type ${kind} is unknown`);
    this.columns = columnsIn(reader.buf as Buffer, start, end);
    this.#reader = reader;
  }

  get count(): number {
    return this.#bounds.length / 2;
  }

  /** One statement can write equal rows to a table without a key. */
  get digest(): number {
    return this.columns.some(({ isKey }) => isKey) ? crc32(this.#reader.buf.subarray(this.#start, this.#end)) : 0;
  }

  cells(row: number, image: 'old' | 'new', fields: readonly Field[]): Cell[] {
    const reader = this.#reader;
    const wanted = image === 'old' ? OLD_CELL : NEW_CELL;
    const end = this.#bounds[2 * row + 1] as number;
    const cells: Cell[] = [];
    reader.pos = this.#bounds[2 * row] as number;
    for (reader.len = end; reader.pos < end; reader.len = end) {
      const tag = uint32(reader);
      if (tag !== wanted) {
        skipField(reader, tag);
        continue;
      }
      const field = fields[cells.length] ?? refuse(`it has more values than its ${fields.length} columns`);
      try {
        cells.push(cellOf(enter(reader), field));
      } catch (error) {
        throw within(`column ${quoted(field.name)}`, error);
      }
    }
    return cells;
  }
}
