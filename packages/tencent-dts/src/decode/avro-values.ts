import {
  askFor,
  asMembers,
  asString,
  charsetReader,
  type Field,
  isMembers,
  type Members,
  memberOf,
  quoted,
  refuse,
} from '@tailrace/formats/authoring';
import { type Cell, textCharset } from './entry.ts';
import { type CellReader, fractionText, instantText } from './record.ts';

export type MillisUnit = 'ms' | 'us';

type Branch = (value: unknown, field: Field) => Cell;

const CLOCK_MEMBERS = new Set(['timestamp', 'year', 'month', 'day', 'hour', 'minute', 'second']);

const sentText: Branch = (value) => asString(asMembers(value).value);

function packed({ value }: Members, { type }: Field, charset: string): Cell {
  if (!(value instanceof Uint8Array)) return refuse('its value is not bytes');
  return type.kind === 'bytes' ? value : charsetReader(charset)(value);
}

function float(value: unknown): string {
  const number = asMembers(value).value;
  if (typeof number !== 'number') return refuse('its value is not a number');
  return Object.is(number, -0) ? '-0' : String(number);
}

/** The fraction of a second. A member that is not understood could change the time, so it must be unset. */
function microsecondsOf(value: Members, unit: MillisUnit | undefined): number {
  let microseconds = 0;
  for (const name in value) {
    if (!value[name] || CLOCK_MEMBERS.has(name)) continue;
    if (name === 'micros') microseconds += Number(value[name]);
    else if (name !== 'millis') refuse(`its member ${quoted(name)} is unknown`);
    else if (unit) microseconds += Number(value[name]) * (unit === 'ms' ? 1000 : 1);
    else {
      askFor(
        'it has a fraction of a second in "millis", whose unit Tencent does not document',
        "Compare one value with the database, and set millisUnit to 'ms' or 'us'.",
      );
    }
  }
  if (microseconds >= 0 && microseconds < 1e6) return microseconds;
  return refuse('its fraction is not within a second', 'Check millisUnit.');
}

function digits(value: Members, name: string, length = 2): string {
  const part = value[name];
  if (typeof part === 'number' && part >= 0) return String(part).padStart(length, '0');
  return refuse(`its ${name} is missing or negative`);
}

function dateTime(value: Members, { type }: Field, unit: MillisUnit | undefined): string {
  const fraction = fractionText(microsecondsOf(value, unit));
  const date = (): string => `${digits(value, 'year', 4)}-${digits(value, 'month')}-${digits(value, 'day')}`;
  const clock = (): string =>
    `${digits(value, 'hour')}:${digits(value, 'minute')}:${digits(value, 'second')}${fraction}`;
  switch (type.kind) {
    case 'int16':
      return digits(value, 'year', 1);
    case 'date':
      return date();
    case 'time':
    case 'interval':
      return clock();
    case 'timestamp':
      return `${date()} ${clock()}`;
    default:
      return refuse(`a DateTime cannot be read as ${type.kind}`);
  }
}

/** Reads a value by the name of its branch in the schema's union of value types. */
export function avroCells(unit: MillisUnit | undefined): CellReader {
  const branches: Readonly<Record<string, Branch>> = {
    Integer: sentText,
    Decimal: sentText,
    TextObject: sentText,
    Float: float,
    Character: (value, field) => packed(asMembers(value), field, textCharset(asString(asMembers(value).charset))),
    BinaryObject: (value, field) => packed(asMembers(value), field, 'utf8'),
    Timestamp: (value) => instantText(Number(asMembers(value).timestamp), microsecondsOf(asMembers(value), unit)),
    DateTime: (value, field) => dateTime(asMembers(value), field, unit),
    EmptyObject: (value) => (value === 'NULL' || isMembers(value) ? null : refuse('it is an EmptyObject but not NULL')),
  };
  const byFullName = new Map<string, Branch>();

  function branchNamed(fullName: string): Branch {
    const name = fullName.slice(fullName.lastIndexOf('.') + 1);
    const branch = memberOf(branches, name) ?? refuse(`its value type ${quoted(name)} is unknown`);
    byFullName.set(fullName, branch);
    return branch;
  }

  return (raw, field) => {
    const [fullName] = typeof raw === 'object' ? Object.keys(raw as object) : [];
    if (fullName === undefined) return refuse("it is not one of the schema's value types");
    return (byFullName.get(fullName) ?? branchNamed(fullName))((raw as Members)[fullName], field);
  };
}
