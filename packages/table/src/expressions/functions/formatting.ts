import {
  type CivilDate,
  civilFromDays,
  DAY_NAMES,
  dayOfYear,
  daysFromCivil,
  daysInMonth,
  formatDate,
  formatTimestamp,
  isFiniteTime,
  isoWeekOf,
  MICROS_PER_SECOND,
  MONTH_NAMES,
  momentOf,
  monthNamed,
  pad,
  weekdayOf,
} from '../../values/calendar.ts';
import { fail, quoted } from '../../values/errors.ts';
import { absNumeric, isFiniteNumeric, isNegative, roundNumeric } from '../../values/numeric.ts';
import { type SqlType, types } from '../../values/types.ts';
import { compiledArgument, type Definition, definePrepared } from '../catalog.ts';
import { historicYear } from './date-fields.ts';

interface Fields extends CivilDate {
  readonly days: number;
  readonly seconds: number;
  readonly fraction: number;
  readonly hasZone: boolean;
}

/** `compact` is the FM prefix, which drops padding. */
type Writer = (fields: Fields, compact: boolean) => string;

const number =
  (width: number, read: (fields: Fields) => number): Writer =>
  (fields, compact) =>
    pad(read(fields), compact ? 0 : width);
const yearOf = (year: number): number => Math.abs(historicYear(year));
const hourOf = ({ seconds }: Fields): number => Math.floor(seconds / 3600);
const twelveHour = number(2, (fields) => hourOf(fields) % 12 || 12);
const monthName = ({ month }: Fields): string => MONTH_NAMES[month - 1] as string;
const dayName = ({ days }: Fields): string => DAY_NAMES[weekdayOf(days)] as string;
const meridiem = (fields: Fields): string => (hourOf(fields) < 12 ? 'AM' : 'PM');
const era = ({ year }: Fields): string => (year > 0 ? 'AD' : 'BC');
const fractionDigits =
  (count: number): Writer =>
  ({ fraction }) =>
    pad(fraction, 6).slice(0, count);

/** Patterns that may be written in upper or lower case, to the same effect. */
const NUMBERS: Record<string, Writer> = {
  YYYY: number(4, ({ year }) => yearOf(year)),
  YYY: number(3, ({ year }) => yearOf(year) % 1000),
  YY: number(2, ({ year }) => yearOf(year) % 100),
  Y: number(1, ({ year }) => yearOf(year) % 10),
  IYYY: number(4, ({ days }) => yearOf(isoWeekOf(days).year)),
  IW: number(2, ({ days }) => isoWeekOf(days).week),
  ID: number(1, ({ days }) => weekdayOf(days) || 7),
  Q: number(1, ({ month }) => Math.ceil(month / 3)),
  MM: number(2, ({ month }) => month),
  WW: number(2, ({ days }) => Math.ceil(dayOfYear(days) / 7)),
  W: number(1, ({ day }) => Math.ceil(day / 7)),
  DDD: number(3, ({ days }) => dayOfYear(days)),
  DD: number(2, ({ day }) => day),
  D: number(1, ({ days }) => weekdayOf(days) + 1),
  HH24: number(2, hourOf),
  HH12: twelveHour,
  HH: twelveHour,
  MI: number(2, ({ seconds }) => Math.floor(seconds / 60) % 60),
  SS: number(2, ({ seconds }) => seconds % 60),
  SSSS: number(1, ({ seconds }) => seconds),
  SSSSS: number(1, ({ seconds }) => seconds),
  MS: fractionDigits(3),
  US: fractionDigits(6),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((count) => [`FF${count}`, fractionDigits(count)])),
  OF: (_, compact) => (compact ? '+0' : '+00'),
  TZH: () => '+00',
  TZM: () => '00',
};

/** Patterns whose case decides the case of the result. */
const WORDS: Record<string, Writer> = {
  Month: (fields, compact) => monthName(fields).padEnd(compact ? 0 : 9),
  Mon: (fields) => monthName(fields).slice(0, 3),
  Day: (fields, compact) => dayName(fields).padEnd(compact ? 0 : 9),
  Dy: (fields) => dayName(fields).slice(0, 3),
  AM: meridiem,
  PM: meridiem,
  AD: era,
  BC: era,
  TZ: ({ hasZone }) => (hasZone ? 'UTC' : ''),
};

const WRITERS = new Map<string, Writer>([
  ...Object.entries(NUMBERS).flatMap(([name, write]): [string, Writer][] => [
    [name, write],
    [name.toLowerCase(), write],
  ]),
  ...Object.entries(WORDS).flatMap(([name, write]): [string, Writer][] => [
    [name, write],
    [name.toUpperCase(), (fields, compact) => write(fields, compact).toUpperCase()],
    [name.toLowerCase(), (fields, compact) => write(fields, compact).toLowerCase()],
  ]),
]);

/** PostgreSQL's other patterns, which must not pass for plain text. */
const REFUSED = ['Y,YYY', 'IYY', 'IY', 'IDDD', 'I', 'CC', 'J', 'RM', 'FX', 'TM', 'A.M.', 'P.M.', 'A.D.', 'B.C.'];
const NAMES = [...WRITERS.keys(), ...REFUSED, ...REFUSED.map((name) => name.toLowerCase())]
  .sort((a, b) => b.length - a.length)
  .map((name) => name.replaceAll('.', '\\.'));
const TOKEN = new RegExp(
  String.raw`(FM|fm)?(${NAMES.join('|')})(TH|th)?|"((?:\\.|[^"])*)"?|\\(")|(?:FM|fm)?(.?)`,
  'gs',
);

type Token = { readonly name: string; readonly compact: boolean; readonly suffix?: string } | string;

const refuse = (pattern: string): never => fail('0A000', `the format pattern ${quoted(pattern)} is not supported`);

function tokensOf(format: string): Token[] {
  return Array.from(format.matchAll(TOKEN), ([, prefix, name, suffix, inQuotes, quote, plain]) => {
    if (!name) return inQuotes?.replace(/\\(.)/gs, '$1') ?? quote ?? plain ?? '';
    return WRITERS.has(name) ? { name, compact: prefix !== undefined, suffix } : refuse(name);
  });
}

function withOrdinal(text: string, suffix: string | undefined): string {
  if (!suffix || !/\d$/.test(text)) return text;
  const ordinal = (/1\d$/.test(text) ? undefined : ['th', 'st', 'nd', 'rd'][Number(text.at(-1))]) ?? 'th';
  return text + (suffix === 'TH' ? ordinal.toUpperCase() : ordinal);
}

function timestampWriter(format: string, { kind }: SqlType): (value: string) => string | null {
  const tokens = tokensOf(format);
  return (value) => {
    if (!format || !isFiniteTime(value)) return null;
    const { days, micros } = momentOf(value);
    const [seconds, fraction] = [Math.floor(micros / MICROS_PER_SECOND), micros % MICROS_PER_SECOND];
    const fields = { ...civilFromDays(days), days, seconds, fraction, hasZone: kind === 'timestamptz' };
    const write = (token: Token): string =>
      typeof token === 'string'
        ? token
        : withOrdinal((WRITERS.get(token.name) as Writer)(fields, token.compact), token.suffix);
    return tokens.map(write).join('');
  };
}

/** The patterns that can be read, each with its most digits. */
const READABLE: Record<string, number | undefined> = { YYYY: 4, MM: 2, DD: 2, HH24: 2, MI: 2, SS: 2, MS: 3, US: 6 };

function timestampReader(format: string, kind: 'date' | 'timestamptz'): (text: string) => string {
  const tokens = tokensOf(format).filter((token) => token !== '');
  const steps = tokens.map((token, i) => {
    if (typeof token === 'string') {
      return { name: '', pattern: new RegExp(/[a-z\d]/i.test(token) ? `.{0,${token.length}}` : '[^a-z\\d]?', 'isy') };
    }
    const name = token.name.toUpperCase();
    if (name === 'MON' || name === 'MONTH') return { name: 'MM', pattern: /\s*([a-z]+)/iy };
    const width = READABLE[name] ?? refuse(token.name);
    return { name, pattern: new RegExp(String.raw`\s*(\d{1,${typeof tokens[i + 1] === 'object' ? width : 9}})`, 'y') };
  });
  return (text) => {
    const found: Record<string, string | undefined> = {};
    let at = 0;
    for (const { name, pattern } of steps) {
      if (at >= text.length) break;
      pattern.lastIndex = at;
      found[name] = (pattern.exec(text) ?? fail('22007', `invalid value ${quoted(text.slice(at))} for "${name}"`))[1];
      at = pattern.lastIndex;
    }
    const { YYYY, MM = '1', DD = '1', HH24 = '0', MI = '0', SS = '0', MS, US = MS ?? '0' } = found;
    const year = Number(YYYY ?? 0);
    const month = /\d/.test(MM) ? Number(MM) : monthNamed(MM) || fail('22007', `invalid value ${quoted(MM)} for "Mon"`);
    const [day = 1, hour = 0, minute = 0, second = 0] = [DD, HH24, MI, SS].map(Number);
    if (month > 12 || day > daysInMonth(year, month || 1) || hour > 23 || minute > 59 || second > 59) {
      fail('22008', `date/time field value out of range: ${quoted(text)}`);
    }
    // As in PostgreSQL, a month or a day of 0 counts as not given.
    const days = daysFromCivil(year, month || 1, day || 1);
    const micros = (hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + Number(US.padEnd(6, '0').slice(0, 6));
    return kind === 'date' ? formatDate(days) : formatTimestamp({ days, micros }, types.timestamptz);
  };
}

/** Formats such as `FM$999,990.00`: digits, separators, and a sign in front. */
function numberWriter(format: string): (value: string) => string {
  const [, fm, prefix = '', whole = '', point, fraction = '', suffix = ''] =
    /^(FM)?([$ ]*)([90][90,G]*)(?:([.D])([90]+))?([% ]*)$/i.exec(format) ?? refuse(format);
  const places = whole.replace(/[,G]/gi, '');
  const forcedWhole = places.includes('0') ? places.length - places.indexOf('0') : 0;
  return (value) => {
    if (!isFiniteNumeric(value)) fail('0A000', `to_char() of ${value} is not supported`);
    const rounded = roundNumeric(value, fraction.length);
    const [wholeDigits = '', fractionDigits = ''] = absNumeric(rounded).split('.');
    const significant = wholeDigits === '0' && point ? '' : wholeDigits;
    const overflows = significant.length > places.length;
    const digits = [...(overflows ? '#'.repeat(places.length) : significant.padStart(forcedWhole, '0'))];
    let text = '';
    for (const place of [...whole].reverse())
      if (digits.length > 0) text = (/\d/.test(place) ? digits.pop() : ',') + text;
    let decimals = overflows ? '#'.repeat(fraction.length) : fractionDigits;
    if (fm) decimals = decimals.replace(/0+$/, '').padEnd(fraction.lastIndexOf('0') + 1, '0');
    if (fm && !text && !decimals) text = '0';
    const signed = (isNegative(rounded) ? '-' : '') + text;
    return `${prefix}${signed.padStart(fm ? 0 : whole.length + 1)}${point ? `.${decimals}` : ''}${suffix}`;
  };
}

function withFormat(signature: string, compile: (format: string, type: SqlType) => (value: string) => string | null) {
  return definePrepared(signature, ([subject, arg]) => {
    const compiled = compiledArgument(arg, (format) => compile(format, subject?.type as SqlType));
    return (value: string | number | bigint, format: string) => compiled(format)(String(value));
  });
}

export const formatting: Definition[][] = [
  withFormat('to_char(timestamp, text): text', timestampWriter),
  withFormat('to_char(timestamptz, text): text', timestampWriter),
  ...['int4', 'int8', 'numeric'].map((type) => withFormat(`to_char(${type}, text): text`, numberWriter)),
  withFormat('to_date(text, text): date', (format) => timestampReader(format, 'date')),
  withFormat('to_timestamp(text, text): timestamptz', (format) => timestampReader(format, 'timestamptz')),
];
