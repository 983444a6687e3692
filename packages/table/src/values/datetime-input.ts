import {
  DATE_END,
  DAY_NAMES,
  daysFromCivil,
  daysInMonth,
  FIRST_DAY,
  formatClock,
  formatDate,
  formatOffset,
  formatTimestamp,
  MICROS_PER_DAY,
  MICROS_PER_SECOND,
  MONTH_NAMES,
  monthNamed,
  shift,
  TIMESTAMP_END,
} from './calendar.ts';
import { fail, invalidSyntax, quoted } from './errors.ts';
import { roundHalfEven } from './numbers.ts';
import { findTimeZone, localToUtc, type TimeZone, timeZoneNamed } from './time-zones.ts';
import { types } from './types.ts';

export type DateTimeKind = 'date' | 'time' | 'timetz' | 'timestamp' | 'timestamptz';

/** How to read `03/04/2024`: as March 4, which is PostgreSQL's default, or only where one reading is possible. */
export type DateOrder = 'month first' | 'unambiguous';

const NAMES = {
  date: 'date',
  time: 'time',
  timetz: 'time with time zone',
  timestamp: 'timestamp',
  timestamptz: 'timestamp with time zone',
};
const MAX_LENGTH = 128;

const namePattern = (names: readonly string[]): string => names.map((name) => `${name}|${name.slice(0, 3)}`).join('|');
const MONTH = `(?<month>${namePattern(MONTH_NAMES)}|sept)`;
const WEEKDAY = new RegExp(`^(?:${namePattern(DAY_NAMES)})[, ]+`, 'i');
const DATES = [
  String.raw`(?<year>\d{4,})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)`,
  String.raw`(?<year>[+-]\d{6,})-(?<month>\d\d)-(?<day>\d\d)`,
  String.raw`(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)`,
  String.raw`(?<either>)(?<month>\d\d?)[-/.](?<day>\d\d?)[-/.](?<year>\d{4,}|\d\d)`,
  String.raw`(?<year>\d{4,})[- ]${MONTH}[- ](?<day>\d\d?)`,
  String.raw`${MONTH}[-. ]+(?<day>\d\d?)[-, ]+(?<year>\d{4,}|\d\d)`,
  String.raw`(?<day>\d\d?)[- ]*${MONTH}[-, ]*(?<year>\d{4,}|\d\d)`,
].map((pattern) => new RegExp(String.raw`^${pattern}(?![\d:])(?:t(?=\d)|[, ]*)`, 'i'));
const CLOCK = /^(?:(\d\d?):(\d\d?)(?::(\d\d?)(\.\d*)?)?|(\d\d)(\d\d)(?:(\d\d)(\.\d*)?)?(?!\d)) *([ap]m\b)? */i;
const OFFSET = /^([+-]) ?(\d\d?)(?::?(\d\d))?(?::(\d\d))?$/;

function fieldOutOfRange(text: string): never {
  return fail('22008', `date/time field value out of range: ${quoted(text)}`);
}

function readDays(fields: Record<string, string | undefined>, bc: boolean, order: DateOrder, text: string): number {
  const { year: yearText = '', month: monthText = '', either } = fields;
  let month = monthNamed(monthText) || Number(monthText);
  let day = Number(fields.day);
  if (either !== undefined && order === 'unambiguous') {
    if (yearText.length === 2 || (day <= 12 && month <= 12 && day !== month)) {
      fail('22007', `the order of day, month and year in ${quoted(text)} is ambiguous; write it as YYYY-MM-DD`);
    }
    if (month > 12) [month, day] = [day, month];
  }
  let year = Number(yearText);
  if (yearText.length === 2 && !bc) year += year < 70 ? 2000 : 1900;
  // SQL has no year 0, but the ISO form that events and rows use does.
  if (year === 0 && (bc || order === 'month first')) fieldOutOfRange(text);
  if (bc) year = 1 - year;
  if (month < 1 || month > 12 || day < 1 || day > daysInMonth(year, month)) fieldOutOfRange(text);
  return daysFromCivil(year, month, day);
}

function readClock(match: RegExpExecArray, text: string): number {
  const first = match[1] === undefined ? 5 : 1;
  const [hour = 0, minute = 0, second = 0, fraction = 0] = match
    .slice(first, first + 4)
    .map((field) => Number(`0${field ?? ''}`));
  const half = match[9]?.toLowerCase();
  const hours = half ? (hour % 12) + (half === 'pm' ? 12 : 0) : hour;
  const micros = (hours * 3600 + minute * 60 + second) * MICROS_PER_SECOND + roundHalfEven(fraction * 1e6);
  if (minute > 59 || second > 60 || (half && hour > 12) || micros > MICROS_PER_DAY) fieldOutOfRange(text);
  return micros;
}

function readZone(name: string, text: string): TimeZone | undefined {
  const offset = OFFSET.exec(name);
  if (!offset) {
    if (/^[a-z]+\/\S+$/i.test(name)) return timeZoneNamed(name.toLowerCase());
    return /^[a-z]/i.test(name) ? findTimeZone(name) : undefined;
  }
  const [hours = 0, minutes = 0, seconds = 0] = offset.slice(2).map((field) => Number(field ?? 0));
  if (hours > 15 || minutes > 59 || seconds > 59) fail('22009', `time zone displacement out of range: ${quoted(text)}`);
  return () => (offset[1] === '-' ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

function readWord(word: string, kind: DateTimeKind): string | undefined {
  if (/^(now|today|tomorrow|yesterday)\b/.test(word)) {
    fail('0A000', `${quoted(word)} is not deterministic, so a live view cannot use it`);
  }
  if (kind === 'time' || kind === 'timetz') return undefined;
  if (word === 'epoch') return parseDateTime('1970-01-01', kind);
  return /^[+-]?infinity$/.test(word) ? word.replace('+', '') : undefined;
}

/** Reads a date, a time or both, with an optional zone, into the canonical form of `kind`. */
export function parseDateTime(text: string, kind: DateTimeKind, order: DateOrder = 'month first'): string {
  const invalid = (): never => invalidSyntax(NAMES[kind], text, '22007');
  const trimmed = text.trim();
  if (trimmed.length > MAX_LENGTH) invalid();
  const word = readWord(trimmed.toLowerCase(), kind);
  if (word) return word;

  let rest = trimmed.replace(/\s+/g, ' ').replace(WEEKDAY, '');
  const bc = / ?\bbc\b/i.test(rest);
  rest = rest.replace(/ ?\b(bc|ad)\b/i, '');
  // What JavaScript's `Date` prints: "GMT+0100 (Central European Time)". In SQL, GMT+1 would mean west.
  if (order === 'unambiguous') rest = rest.replace(/(?:gmt|utc)([+-][\d:]+)(?: \(.*\))?$/i, '$1');
  const date = DATES.find((pattern) => pattern.test(rest))?.exec(rest);
  rest = rest.slice(date?.[0].length);
  const clock = CLOCK.exec(rest);
  rest = rest.slice(clock?.[0].length);
  const isClock = kind === 'time' || kind === 'timetz';
  if (isClock ? !clock : !date) invalid();

  const micros = clock ? readClock(clock, text) : 0;
  const zone = rest ? (readZone(rest, text) ?? invalid()) : undefined;
  const days = date?.groups ? readDays(date.groups, bc, order, text) : 0;
  if (isClock) {
    if (!date && rest.includes('/')) invalid();
    const utc = zone && localToUtc({ days, micros }, zone);
    const offset = utc ? ((days - utc.days) * MICROS_PER_DAY + micros - utc.micros) / MICROS_PER_SECOND : 0;
    return formatClock(micros) + (kind === 'timetz' ? formatOffset(offset) : '');
  }
  if (kind === 'date') {
    return days >= FIRST_DAY && days < DATE_END
      ? formatDate(days)
      : fail('22008', `date out of range: ${quoted(text)}`);
  }
  const local = shift({ days, micros }, 0);
  const near = local.days >= FIRST_DAY - 1 && local.days <= TIMESTAMP_END;
  const moment = zone && near && kind === 'timestamptz' ? localToUtc(local, zone) : local;
  if (moment.days < FIRST_DAY || moment.days >= TIMESTAMP_END) fail('22008', `timestamp out of range: ${quoted(text)}`);
  return formatTimestamp(moment, types[kind]);
}
