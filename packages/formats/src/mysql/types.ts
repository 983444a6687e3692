import { columnTypeOf, type Declared } from '../changes/declared.ts';
import type { ValueReader } from '../changes/layout.ts';
import { asBigInt, asString, numeralOf } from '../values/carriers.ts';
import { checkedScale } from '../values/decimal.ts';
import { askFor, quoted, refuse } from '../values/faults.ts';
import { mysqlReader, type Spelling } from './values.ts';

const UNSIGNED_64: Declared = { kind: 'decimal', precision: 20, scale: 0 };

/** Each type's names, then its kind when signed and, if that differs, when unsigned. */
const KINDS: readonly (readonly [RegExp, Declared, Declared?])[] = [
  // BOOL is TINYINT(1), and may hold any of its values.
  [/^(tinyint|int1|bool|boolean|year)$/, { kind: 'int16' }],
  [/^(smallint|int2)$/, { kind: 'int16' }, { kind: 'int32' }],
  [/^(mediumint|middleint|int3)$/, { kind: 'int32' }],
  [/^(int|integer|int4)$/, { kind: 'int32' }, { kind: 'int64' }],
  [/^(bigint|int8)$/, { kind: 'int64' }, UNSIGNED_64],
  [/^serial$/, UNSIGNED_64],
  [/^(float|float4)$/, { kind: 'float32' }],
  [/^(double|real|float8)$/, { kind: 'float64' }],
  [/^date$/, { kind: 'date' }],
  [/^time$/, { kind: 'time' }],
  [/^datetime$/, { kind: 'timestamp' }],
  [/^timestamp$/, { kind: 'timestamptz' }],
  [/^json$/, { kind: 'json' }],
  [/^((tiny|medium|long)?text|n?(var)?char|character|national)$/, { kind: 'text' }],
  [/^((tiny|medium|long)?blob|(var)?binary)$/, { kind: 'bytes' }],
  [/^(geometry|geom(etry)?collection|(multi)?(point|linestring|polygon))$/, { kind: 'bytes' }],
];

/** A FLOAT(p) of more bits is a DOUBLE. */
const FLOAT_BITS = 24;
const MAX_BITS = 64;

// Sticky, so that a quote which never closes is scanned once. MySQL allows a label 255 characters.
const LABEL = /[^']*'((?:[^'\\]|''|\\.){0,1024})'/gsy;

const labelsOf = (declaration: string): string[] =>
  Array.from(declaration.matchAll(LABEL), ([, label = '']) =>
    label.replace(/''|\\(.)/gs, (_, escaped = "'") => escaped),
  );

const isDigits = (text: string): boolean => /^-?\d+$/.test(text);

/** The binary log holds an ENUM's position. Position 0 is the empty string that MySQL stores for a bad value. */
export const labelAt =
  (labels: readonly string[]) =>
  (raw: unknown): string => {
    const text = numeralOf(raw);
    if (!isDigits(text)) return text;
    return text === '0' ? '' : (labels[Number(text) - 1] ?? refuse('it is no position among its labels'));
  };

/** The binary log holds a SET as one bit for each label. */
const labelsIn =
  (labels: readonly string[]) =>
  (raw: unknown): string => {
    const text = numeralOf(raw);
    if (!isDigits(text)) return text;
    const mask = BigInt.asUintN(MAX_BITS, asBigInt(text));
    if (mask >> BigInt(labels.length) > 0n) refuse('it has bits beyond its labels');
    return labels.filter((_, index) => (mask >> BigInt(index)) & 1n).join();
  };

function numbered(base: string, labels: readonly string[]): ValueReader {
  if (labels.length === 0) {
    askFor(
      'its messages do not give its labels',
      "In the format's tables, declare it as { kind: 'enum', labels } or as 'int64'.",
    );
  }
  if (base === 'enum') return { type: { kind: 'enum', labels }, read: labelAt(labels) };
  return labels.length > MAX_BITS
    ? refuse('it has too many labels')
    : { type: { kind: 'text' }, read: labelsIn(labels) };
}

function bits(length: number): ValueReader {
  if (length > MAX_BITS) refuse(`it has more than ${MAX_BITS} bits`);
  return {
    type: { kind: 'other' },
    read: (raw) => BigInt.asUintN(MAX_BITS, asBigInt(raw)).toString(2).padStart(length, '0'),
  };
}

function parts(declaration: string): {
  lower: string;
  base: string;
  size: number | undefined;
  scale: string | undefined;
} {
  const lower = declaration.trim().toLowerCase();
  const [, size, scale] = /\( *(\d{1,9}) *(?:, *(\d{1,9}) *)?\)/.exec(lower) ?? [];
  return {
    lower,
    base: /^[a-z\d]*/.exec(lower)?.[0] ?? '',
    size: size === undefined ? undefined : Number(size),
    scale,
  };
}

/** The type of a column from its declaration, such as `int(10) unsigned`. Undefined for an unknown name. */
export function mysqlType(declaration: string): Declared | undefined {
  const { lower, base, size, scale } = parts(declaration);
  if (base === 'enum' || base === 'set') {
    const labels = labelsOf(declaration);
    return base === 'enum' && labels.length > 0 ? { kind: 'enum', labels } : { kind: 'text' };
  }
  if (base === 'bit') return { kind: size && size > 1 ? 'other' : 'boolean' };
  if (/^(decimal|dec|numeric|fixed)$/.test(base)) {
    // Some producers leave out the sizes, so a bare DECIMAL need not be DECIMAL(10,0).
    return { kind: 'decimal', ...(size && { precision: size, scale: checkedScale(Number(scale ?? 0)) }) };
  }
  const [, signed, unsigned = signed] = KINDS.find(([names]) => names.test(base)) ?? [];
  const type = /\b(unsigned|zerofill)\b/.test(lower) ? unsigned : signed;
  if (type?.kind === 'text' && size && base.includes('char')) return { kind: 'text', length: size };
  if (type?.kind === 'float32' && size && size > FLOAT_BITS && scale === undefined) return { kind: 'float64' };
  return type;
}

export interface MysqlColumn {
  /** As in `CREATE TABLE`. */
  readonly declaration: string;
  /** Whether an ENUM or SET comes as labels, and not as the number in the binary log. */
  readonly isSentAsText: boolean;
  /** Without a zone, a TIMESTAMP is only a wall clock's reading. */
  readonly hasZone: boolean;
}

/** Reads a column by its declaration. */
export function mysqlColumnReader(
  { declaration, isSentAsText, hasZone }: MysqlColumn,
  spelling: Spelling,
): ValueReader {
  const { base, size = 1 } = parts(declaration);
  const type =
    mysqlType(declaration) ??
    askFor(`its type ${quoted(declaration)} is unknown`, "Declare it in the format's tables option.");
  if (base === 'enum' || base === 'set') {
    return isSentAsText ? { type: columnTypeOf(type), read: asString } : numbered(base, labelsOf(declaration));
  }
  if (base === 'bit' && size > 1) return bits(size);
  return mysqlReader(type.kind === 'timestamptz' && !hasZone ? { kind: 'timestamp' } : type, spelling);
}
