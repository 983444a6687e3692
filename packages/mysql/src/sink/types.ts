import type { Column, ColumnType } from '@tailrace/core';

const PLAIN_TYPES = {
  boolean: 'boolean',
  int16: 'smallint',
  int32: 'int',
  int64: 'bigint',
  float32: 'float',
  float64: 'double',
  date: 'date',
  time: 'time(6)',
  timetz: 'varchar(32)',
  timestamp: 'datetime(6)',
  // TIMESTAMP only reaches from 1970 to 2038.
  timestamptz: 'datetime(6)',
  interval: 'varchar(96)',
  bytes: 'longblob',
  json: 'json',
  array: 'json',
  uuid: 'char(36)',
  enum: 'text',
  other: 'longtext',
  unknown: 'longtext',
};

// A schema may have come over the network, so only a type's name gets into a statement. The catalog shows a label's
// characters beyond the BMP as question marks, so such labels cannot be copied.
const LABEL = String.raw`'(?:[^'\\?\ud800-\udfff]|''|\\[\\nr0])*'`;
const NATIVE_TYPE = new RegExp(
  `^(?:${[
    '(?:tiny|small|medium|big)?int(?: unsigned)?',
    '(?:tiny|medium|long)?(?:text|blob)',
    String.raw`(?:(?:var)?(?:char|binary)|bit)\(\d+\)`,
    String.raw`(?:datetime|timestamp|time)(?:\(\d\))?`,
    'year|geometry(?:collection)?|(?:multi)?(?:point|linestring|polygon)',
    String.raw`(?:enum|set)\(${LABEL}(?:,${LABEL})*\)`,
  ].join('|')})$`,
);

const MAX_KEY_BYTES = 3072;
const MAX_FIXED_BYTES = 32;
const CHARACTER_BYTES = 4;
const MAX_VARCHAR = 16_383;
/** A row's VARCHAR columns share 64 KiB, which its TEXT columns do not. */
const MAX_FOREIGN_VARCHAR = 1024;
const SIZES: Readonly<Record<string, number>> = { tiny: 2 ** 8, '': 2 ** 16, medium: 2 ** 24, long: 2 ** 32 };
const INTEGER_BITS: Readonly<Record<string, number>> = { tiny: 8, small: 16, medium: 24, '': 32, big: 64 };

export interface TypeParts {
  readonly base: string;
  readonly size: number | undefined;
  readonly scale: number | undefined;
}

export function partsOfType(type: string): TypeParts {
  const [, base = '', size, scale] = /^(\w*)(?:\((\d+)(?:,(\d+))?\))?/.exec(type) ?? [];
  return { base, size: size ? Number(size) : undefined, scale: scale ? Number(scale) : undefined };
}

const UNESCAPED: Readonly<Record<string, string>> = { n: '\n', r: '\r', 0: '\0' };

export const labelsOf = (type: string): string[] =>
  Array.from(type.matchAll(/'((?:[^'\\]|''|\\.)*)'/gs), ([, label = '']) =>
    label.replace(/''|\\(.)/gs, (_, escaped = "'") => UNESCAPED[escaped] ?? escaped),
  );

export const isText = (type: string): boolean => /^(\w*(text|char)|enum|set)\b/.test(type);

/** How many characters or bytes a string type takes. For TEXT it is bytes, so it may be fewer characters. */
export function capacityOf(type: string): number | undefined {
  const { base, size } = partsOfType(type);
  if (/^(var)?(char|binary)$/.test(base)) return size;
  const sized = /^(\w*)(text|blob)$/.exec(base);
  return sized ? (SIZES[sized[1] as string] as number) - 1 : undefined;
}

function valueType(type: ColumnType): string {
  const native = type.native?.dialect === 'mysql' && NATIVE_TYPE.test(type.native.name) && type.native.name;
  if (native) return native.startsWith('varchar') && (capacityOf(native) ?? 0) > MAX_VARCHAR ? 'mediumtext' : native;
  if (type.kind === 'text') {
    return type.length && type.length <= MAX_FOREIGN_VARCHAR ? `varchar(${Number(type.length)})` : 'longtext';
  }
  if (type.kind !== 'decimal') return PLAIN_TYPES[type.kind];
  const { precision, scale = 0 } = type;
  if (!precision) return 'decimal(65,30)';
  return precision <= 65 && scale <= 30 ? `decimal(${Number(precision)},${Number(scale)})` : 'longtext';
}

const keyCapacityOf = (type: string): number | undefined => (type === 'json' ? Infinity : capacityOf(type));
const isBinary = (type: string): boolean => /^\w*(binary|blob)/.test(type);
const isLob = (type: string): boolean => /^(\w*(text|blob)|json)$/.test(type);
const unitOf = (type: string): number => (isBinary(type) ? 1 : CHARACTER_BYTES);

/** An index has a limit, so a key's strings share what its other columns leave. The short ones take theirs first. */
function keyShareOf(types: readonly string[]): number {
  const needs = types
    .map((type) => unitOf(type) * (keyCapacityOf(type) ?? MAX_FIXED_BYTES / CHARACTER_BYTES))
    .sort((a, b) => a - b);
  let left = MAX_KEY_BYTES;
  for (const [index, need] of needs.entries()) {
    const share = left / (needs.length - index);
    if (need > share) return share;
    left -= need;
  }
  return Infinity;
}

/** The type for a new column, spelled as `columnTypeOf` spells the catalog's. */
export function sqlTypeOf({ name, type }: Column, key: readonly Column[]): string {
  const sqlType = valueType(type);
  const capacity = key.some((column) => column.name === name) ? keyCapacityOf(sqlType) : undefined;
  if (capacity === undefined) return sqlType;
  const room = Math.floor(keyShareOf(key.map((column) => valueType(column.type))) / unitOf(sqlType));
  if (capacity <= room && !isLob(sqlType)) return sqlType;
  return `${isBinary(sqlType) ? 'varbinary' : 'varchar'}(${Math.min(capacity, room)})`;
}

function integerRange(type: string): { min: number; max: number } | undefined {
  const [, width, unsigned] = /^(tiny|small|medium|big|)int( unsigned)?$/.exec(type) ?? [];
  const bits = type === 'boolean' ? 8 : INTEGER_BITS[width ?? 'none'];
  if (!bits) return undefined;
  return unsigned ? { min: 0, max: 2 ** bits } : { min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) };
}

function holdsString(wide: string, narrow: string): boolean {
  const [a, b] = [capacityOf(wide), capacityOf(narrow)];
  if (a === undefined || b === undefined || isBinary(wide) !== isBinary(narrow)) return false;
  // BINARY pads, and CHAR drops trailing spaces.
  if (wide.startsWith('binary') || (wide.startsWith('char') && !narrow.startsWith('char'))) return false;
  return a >= b * (isLob(wide) && !isLob(narrow) ? unitOf(narrow) : 1);
}

/** Whether every value of type `narrow` is also one of type `wide`. */
export function holds(wide: string, narrow: string): boolean {
  if (wide === narrow) return true;
  const [a, b] = [partsOfType(wide), partsOfType(narrow)];
  const [outer, inner] = [integerRange(wide), integerRange(narrow)];
  const wholeDigits = ({ size = 0, scale = 0 }: TypeParts): number => size - scale;
  if (wide === 'longtext' && (inner || /^(json|decimal|uuid)$/.test(b.base))) return true;
  if (inner && outer) return outer.min <= inner.min && outer.max >= inner.max;
  if (inner && a.base === 'decimal') return 10 ** wholeDigits(a) >= inner.max;
  if (wide === 'double') return narrow === 'float' || (inner !== undefined && inner.max <= 2 ** 53);
  if (b.base === 'enum' || b.base === 'set') {
    const labels = labelsOf(narrow);
    if (a.base !== b.base) return holdsString(wide, `varchar(${labels.join().length})`);
    // A set's members are listed in the order of its labels.
    const kept = labelsOf(wide).filter((label) => labels.includes(label));
    return kept.length === labels.length && (a.base === 'enum' || kept.join() === labels.join());
  }
  if (a.base === b.base && /^(datetime|timestamp|time)$/.test(a.base)) return (a.size ?? 0) >= (b.size ?? 0);
  if (a.base === b.base && a.base === 'decimal') {
    return (a.scale ?? 0) >= (b.scale ?? 0) && wholeDigits(a) >= wholeDigits(b);
  }
  return holdsString(wide, narrow);
}
