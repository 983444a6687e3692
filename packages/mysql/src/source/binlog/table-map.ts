import { TailraceError } from '@tailrace/core';
import { formatTableName } from '../../connection/index.ts';
import type { Charset, Charsets } from '../values/charsets.ts';
import { Bytes } from './bytes.ts';

/** A column as the log describes it, at the time of writing. */
export interface LoggedColumn {
  readonly name: string;
  /** As `information_schema` would spell it. */
  readonly declaration: string;
  readonly nullable: boolean;
  readonly charset: Charset | undefined;
  readonly labels: readonly string[];
  /** The bytes that a value takes or, if negative, that its length takes. */
  readonly width: number;
  readonly isCompressed: boolean;
}

export interface TableMap {
  readonly columns: readonly LoggedColumn[];
  readonly key: readonly string[];
}

// Column types.
const [FLOAT, DOUBLE, DATE, YEAR, VARCHAR, BIT, TIMESTAMP, DATETIME, TIME] = [4, 5, 10, 13, 15, 16, 17, 18, 19];
const [COMPRESSED_BLOB, COMPRESSED_VARCHAR, VECTOR, JSON_TYPE, DECIMAL] = [140, 141, 242, 245, 246];
const [ENUM, SET, BLOB, STRING, GEOMETRY] = [247, 248, 252, 254, 255];
const INTEGERS: Readonly<Record<number, readonly [name: string, width: number]>> = {
  1: ['tinyint', 1],
  2: ['smallint', 2],
  9: ['mediumint', 3],
  3: ['int', 4],
  8: ['bigint', 8],
};
const ONE_BYTE_OF_METADATA = [
  FLOAT,
  DOUBLE,
  TIMESTAMP,
  DATETIME,
  TIME,
  COMPRESSED_BLOB,
  VECTOR,
  JSON_TYPE,
  BLOB,
  GEOMETRY,
];
const TWO_BYTES_OF_METADATA = [VARCHAR, COMPRESSED_VARCHAR, BIT, DECIMAL, STRING];
const WITH_SIGN = [...Object.keys(INTEGERS).map(Number), FLOAT, DOUBLE, DECIMAL, YEAR];
const WITH_CHARSET = [STRING, VARCHAR, BLOB, COMPRESSED_BLOB, COMPRESSED_VARCHAR, VECTOR];
const BLOB_SIZES = ['', 'tiny', '', 'medium', 'long'];
const SHAPES = 'geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection'.split(
  ' ',
);

// Fields of the optional metadata.
const [SIGNS, DEFAULT_CHARSET, CHARSETS, NAMES, SET_LABELS, ENUM_LABELS, GEOMETRY_TYPES] = [1, 2, 3, 4, 5, 6, 7];
const [KEY, KEY_WITH_PREFIXES, DEFAULT_LABEL_CHARSET, LABEL_CHARSETS, DIMENSIONS] = [8, 9, 10, 11, 13];

/** The bytes that so many decimal digits take. */
export const packedSize = (digits: number): number => 4 * Math.floor(digits / 9) + (((digits % 9) + 1) >> 1);

const quoted = (label: string): string =>
  `'${label.replace(/['\\\n\r\0]/g, (mark) => ({ "'": "''", '\n': '\\n', '\r': '\\r', '\0': '\\0' })[mark] ?? '\\\\')}'`;

interface Facts {
  readonly type: number;
  readonly metadata: number;
  readonly isUnsigned: boolean;
  readonly charset: Charset | undefined;
  readonly labels: readonly string[];
  /** A geometry's type or a vector's dimensions. */
  readonly detail: number;
}

function describe({ type, metadata, isUnsigned, charset, labels, detail }: Facts): [string, number] | undefined {
  const [low, high] = [metadata & 0xff, metadata >> 8];
  const isBinary = charset?.name === 'binary';
  const sized = (text: string, binary: string, bytes: number): [string, number] => [
    `${isBinary ? binary : text}(${Math.floor((bytes - Number(type === COMPRESSED_VARCHAR)) / (charset?.widest ?? 1))})`,
    bytes > 255 ? -2 : -1,
  ];
  const timed = (name: string, width: number): [string, number] => [
    low > 0 ? `${name}(${low})` : name,
    width + ((low + 1) >> 1),
  ];
  const integer = INTEGERS[type];
  if (integer) return [isUnsigned ? `${integer[0]} unsigned` : integer[0], integer[1]];
  switch (type) {
    case FLOAT:
      return ['float', 4];
    case DOUBLE:
      return ['double', 8];
    case DECIMAL:
      return [`decimal(${low},${high})`, packedSize(low - high) + packedSize(high)];
    case BIT:
      return [`bit(${high * 8 + low})`, high + Number(low > 0)];
    case YEAR:
      return ['year', 1];
    case DATE:
      return ['date', 3];
    case TIME:
      return timed('time', 3);
    case DATETIME:
      return timed('datetime', 5);
    case TIMESTAMP:
      return timed('timestamp', 4);
    case VARCHAR:
    case COMPRESSED_VARCHAR:
      return sized('varchar', 'varbinary', metadata);
    case STRING:
      // Two more bits of the length hide, inverted, in the byte that holds the type.
      return sized('char', 'binary', high + ((~low & 0x30) << 4));
    case ENUM:
    case SET:
      return [`${type === ENUM ? 'enum' : 'set'}(${labels.map(quoted).join()})`, high];
    case BLOB:
    case COMPRESSED_BLOB:
      return [BLOB_SIZES[low] + (isBinary ? 'blob' : 'text'), -low];
    case JSON_TYPE:
      return ['json', -low];
    case GEOMETRY:
      return [SHAPES[detail] ?? 'geometry', -low];
    case VECTOR:
      return [`vector(${detail})`, -low];
    default:
      return undefined;
  }
}

const TABLE_ID = 6;

export const tableIdOf = (body: Buffer): number => body.readUIntLE(0, TABLE_ID);

function nameIn(bytes: Bytes): string {
  const part = (): string =>
    bytes
      .take(bytes.integer(1) + 1)
      .toString()
      .slice(0, -1);
  return formatTableName({ schema: part(), name: part() });
}

export const mappedName = (body: Buffer): string => nameIn(new Bytes(body, TABLE_ID + 2));

/** Collations come either one for each column, or as a default and its exceptions. */
function collationsIn(each: Bytes, exceptions: Bytes): () => number {
  if (!each.isDone || exceptions.isDone) return () => each.packed();
  const usual = exceptions.packed();
  const others = new Map(exceptions.all((bytes) => [bytes.packed(), bytes.packed()]));
  let index = 0;
  return () => others.get(index++) ?? usual;
}

/** Undefined if it was written without `binlog_row_metadata = FULL`. */
export function readTableMap(body: Buffer, charsets: Charsets, isMariadb: boolean): TableMap | undefined {
  const bytes = new Bytes(body, TABLE_ID + 2);
  const table = nameIn(bytes);
  const types = bytes.take(bytes.packed());
  const metadatas = new Bytes(bytes.take(bytes.packed()));
  const nullables = bytes.take((types.length + 7) >> 3);
  const fields = new Map(bytes.all(() => [bytes.integer(1), new Bytes(bytes.take(bytes.packed()))]));
  const field = (id: number): Bytes => fields.get(id) ?? new Bytes(Buffer.alloc(0));
  const names = field(NAMES).all((list) => list.take(list.packed()).toString());
  if (names.length === 0) return undefined;

  const nextCollation = collationsIn(field(CHARSETS), field(DEFAULT_CHARSET));
  const nextLabelCollation = collationsIn(field(LABEL_CHARSETS), field(DEFAULT_LABEL_CHARSET));
  let signs = 0;
  const nextSign = (): boolean => (((field(SIGNS).buffer[signs >> 3] ?? 0) << (signs++ & 7)) & 0x80) !== 0;

  const columns = names.map((name, i): LoggedColumn => {
    let type = types[i] as number;
    const size = TWO_BYTES_OF_METADATA.includes(type) ? 2 : Number(ONE_BYTE_OF_METADATA.includes(type));
    const metadata = size && metadatas.integer(size);
    if (type === STRING) type = (metadata & 0xff) | 0x30;
    let charset: Charset | undefined;
    let labels: string[] = [];
    if (type === ENUM || type === SET) {
      charset = charsets.ofCollation(nextLabelCollation());
      const { read } = charset;
      const list = field(type === ENUM ? ENUM_LABELS : SET_LABELS);
      labels = Array.from({ length: list.packed() }, () => list.take(list.packed())).map((b) => read(b, 0, b.length));
    } else if (WITH_CHARSET.includes(type) || (isMariadb && type === GEOMETRY)) {
      charset = charsets.ofCollation(nextCollation());
    }
    const detail =
      type === GEOMETRY || type === VECTOR ? field(type === VECTOR ? DIMENSIONS : GEOMETRY_TYPES).packed() : 0;
    const isUnsigned = WITH_SIGN.includes(type) && nextSign();
    const [declaration, width] = describe({ type, metadata, isUnsigned, charset, labels, detail }) ?? [];
    if (declaration === undefined || width === undefined) {
      throw new TailraceError(
        'schema',
        `the log holds ${table}.${name} in a format that cannot be read (type ${type})`,
        {
          remedy: `Run ALTER TABLE ${table} FORCE, then reset the pipeline.`,
        },
      );
    }
    const nullable = (((nullables[i >> 3] as number) >> (i & 7)) & 1) === 1;
    const isCompressed = type === COMPRESSED_BLOB || type === COMPRESSED_VARCHAR;
    return { name, declaration, nullable, charset, labels, width, isCompressed };
  });
  const key = [
    ...field(KEY).all((list) => list.packed()),
    ...field(KEY_WITH_PREFIXES).all((list) => [list.packed(), list.packed()][0] as number),
  ];
  return { columns, key: key.map((i) => names[i] as string) };
}
