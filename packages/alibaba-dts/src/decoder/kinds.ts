import type { Declared } from '@tailrace/formats/authoring';
import type { Cell, DateTime, SourceType } from './record.ts';

export type Kind = Exclude<Declared['kind'], 'array' | 'enum'>;

// A message does not say whether an integer is unsigned, so each gets a kind that holds both, as far as one exists.
const MYSQL_NUMBERS: readonly (readonly [Kind, ...number[]])[] = [
  ['int16', 1, 13],
  ['int32', 2, 9],
  ['int64', 3, 8, 16],
  ['decimal', 0, 246],
  ['float32', 4],
  ['float64', 5],
  ['timestamptz', 7, 17],
  ['date', 10, 14],
  ['time', 11, 19],
  ['timestamp', 12, 18],
  ['json', 245],
  ['text', 247, 248],
];
const MYSQL_KINDS = new Map(MYSQL_NUMBERS.flatMap(([kind, ...numbers]) => numbers.map((number) => [number, kind])));
const ORACLE_INTERVALS = [182, 183];
const OBJECT_KINDS = new Map<string, Kind>([
  ['BOOL', 'boolean'],
  ['JSON', 'json'],
  ['UUID', 'uuid'],
]);

/** Undefined where only a value can tell, as VARCHAR and VARBINARY share one number, and so do TEXT and BLOB. */
export function kindOfNumber(source: SourceType, dataTypeNumber: number): Kind | undefined {
  if (source === 'MySQL') return MYSQL_KINDS.get(dataTypeNumber);
  return source === 'Oracle' && ORACLE_INTERVALS.includes(dataTypeNumber) ? 'interval' : undefined;
}

function kindOfParts({ year, month, day, hour }: DateTime): Kind {
  if (year === null) return day === null && month === null ? 'time' : 'interval';
  if (month === null) return 'int16';
  if (day === null) return 'interval';
  return hour === null ? 'date' : 'timestamp';
}

/** Undefined for NULL, and for a value that was not sent. */
export function kindOfCell(cell: Cell | null | undefined): Kind | undefined {
  if (!cell) return undefined;
  if (cell.Character) return cell.Character.charset === 'binary' ? 'bytes' : 'text';
  if (cell.Integer) return 'int64';
  if (cell.Decimal) return 'decimal';
  if (cell.Float) return 'float64';
  if (cell.Timestamp) return 'timestamptz';
  if (cell.DateTime) return kindOfParts(cell.DateTime);
  if (cell.TimestampWithTimeZone) return cell.TimestampWithTimeZone.value.year === null ? 'timetz' : 'timestamptz';
  if (cell.TextObject) return OBJECT_KINDS.get(cell.TextObject.type.toUpperCase()) ?? 'text';
  if (cell.TextGeometry) return 'other';
  return cell.EmptyObject ? undefined : 'bytes';
}
