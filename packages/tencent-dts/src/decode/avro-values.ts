import {
  askFor,
  asMembers,
  asString,
  Branch,
  type Field,
  isMembers,
  type Members,
  memberOf,
  quoted,
  refuse,
  Span,
} from '@tailrace/formats/authoring';
import { type Cell, textCharset } from './entry.ts';
import { type CellReader, fractionText, instantText } from './record.ts';
import { textIn } from './text.ts';

export type MillisUnit = 'ms' | 'us';

type ValueType = (value: unknown, field: Field) => Cell;

const CLOCK_MEMBERS = new Set(['timestamp', 'year', 'month', 'day', 'hour', 'minute', 'second']);
const TWO_DIGITS = Array.from({ length: 60 }, (_, part) => String(part).padStart(2, '0'));

const sentText: ValueType = (value) => asString(asMembers(value).value);

function packed({ value }: Members, { type }: Field, charset: string): Cell {
  if (!(value instanceof Span)) return refuse('its value is not bytes');
  const { message, start, end } = value;
  return type.kind === 'bytes' ? message.subarray(start, end) : textIn(message, start, end, charset);
}

const character = (value: Members, field: Field): Cell => packed(value, field, textCharset(asString(value.charset)));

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

function digits(part: unknown, name: string, length = 2): string {
  if (!(typeof part === 'number' && part >= 0)) return refuse(`its ${name} is missing or negative`);
  return (length === 2 && TWO_DIGITS[part]) || String(part).padStart(length, '0');
}

const date = ({ year, month, day }: Members): string =>
  `${digits(year, 'year', 4)}-${digits(month, 'month')}-${digits(day, 'day')}`;

const clock = ({ hour, minute, second }: Members): string =>
  `${digits(hour, 'hour')}:${digits(minute, 'minute')}:${digits(second, 'second')}`;

function dateTime(value: Members, { type }: Field, unit: MillisUnit | undefined): string {
  const fraction = fractionText(microsecondsOf(value, unit));
  switch (type.kind) {
    case 'int16':
      return digits(value.year, 'year', 1);
    case 'date':
      return date(value);
    case 'time':
    case 'interval':
      return clock(value) + fraction;
    case 'timestamp':
      return `${date(value)} ${clock(value)}${fraction}`;
    default:
      return refuse(`a DateTime cannot be read as ${type.kind}`);
  }
}

/** Reads a value by the name of its branch in the schema's union of value types. */
export function avroCells(unit: MillisUnit | undefined): CellReader {
  const branches: Readonly<Record<string, ValueType>> = {
    Integer: sentText,
    Decimal: sentText,
    TextObject: sentText,
    Float: float,
    Character: (value, field) => character(asMembers(value), field),
    BinaryObject: (value, field) => packed(asMembers(value), field, 'utf8'),
    Timestamp: (value) => instantText(Number(asMembers(value).timestamp), microsecondsOf(asMembers(value), unit)),
    DateTime: (value, field) => dateTime(asMembers(value), field, unit),
    EmptyObject: (value) => (value === 'NULL' || isMembers(value) ? null : refuse('it is an EmptyObject but not NULL')),
  };
  const byFullName = new Map<string, ValueType>();

  function typeNamed(fullName: string): ValueType {
    const name = fullName.slice(fullName.lastIndexOf('.') + 1);
    const branch = memberOf(branches, name) ?? refuse(`its value type ${quoted(name)} is unknown`);
    byFullName.set(fullName, branch);
    return branch;
  }

  return (raw, field) => {
    if (!(raw instanceof Branch)) return refuse("it is not one of the schema's value types");
    return (byFullName.get(raw.name) ?? typeNamed(raw.name))(raw.value, field);
  };
}
