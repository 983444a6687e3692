import {
  BIG_DAY,
  type CivilDate,
  civilFromDays,
  clockOf,
  dayOfYear,
  daysFromCivil,
  formatTimestamp,
  isFiniteTime,
  isoWeekOf,
  MICROS_PER_HOUR,
  MICROS_PER_MINUTE,
  MICROS_PER_SECOND,
  type Moment,
  momentOf,
  mondayOf,
  timestampToMicros,
  weekdayOf,
} from '../../values/calendar.ts';
import { fail, quoted } from '../../values/errors.ts';
import { formatInterval, intervalFields, parseInterval } from '../../values/interval.ts';
import { MICROS_IN, type Unit, unitNamed, YEARS_IN } from '../../values/interval-input.ts';
import { formatDigits } from '../../values/numeric.ts';
import { localToUtc, type TimeZone, timeZoneNamed, utcToLocal } from '../../values/time-zones.ts';
import { type SqlType, typeName, types } from '../../values/types.ts';
import { compiledArgument, type Definition, definePrepared } from '../catalog.ts';

/** Gives the field as a `numeric`. */
type Extractor = (value: string) => string | null;
type Fields<T> = Record<string, ((from: T) => number | string) | undefined>;

/** Years as people count them: there is no year 0. */
export const historicYear = (year: number): number => (year > 0 ? year : year - 1);
const periodOf = (year: number, length: number): number => historicYear(Math.ceil(year / length));

const ofCivil = (read: (date: CivilDate) => number) => (days: number) => read(civilFromDays(days));

const DAY_FIELDS: Fields<number> = {
  day: ofCivil(({ day }) => day),
  month: ofCivil(({ month }) => month),
  quarter: ofCivil(({ month }) => Math.ceil(month / 3)),
  year: ofCivil(({ year }) => historicYear(year)),
  decade: ofCivil(({ year }) => Math.floor(year / 10)),
  century: ofCivil(({ year }) => periodOf(year, 100)),
  millennium: ofCivil(({ year }) => periodOf(year, 1000)),
  week: (days) => isoWeekOf(days).week,
  isoyear: (days) => historicYear(isoWeekOf(days).year),
  dow: weekdayOf,
  isodow: (days) => weekdayOf(days) || 7,
  doy: dayOfYear,
};

const CLOCK_FIELDS: Fields<number> = {
  hour: (micros) => Math.trunc(micros / MICROS_PER_HOUR),
  minute: (micros) => Math.trunc(micros / MICROS_PER_MINUTE) % 60,
  second: (micros) => formatDigits(micros % MICROS_PER_MINUTE, 6),
  millisecond: (micros) => formatDigits(micros % MICROS_PER_MINUTE, 3),
  microsecond: (micros) => micros % MICROS_PER_MINUTE,
};

const OTHER_FIELDS = [
  'epoch',
  'isoyear',
  'dow',
  'isodow',
  'doy',
  'julian',
  'timezone',
  'timezone_hour',
  'timezone_minute',
];
/** The fields that only grow, and so are infinite for an infinite value. */
const UNBOUNDED = new Set(['epoch', 'year', 'isoyear', 'decade', 'century', 'millennium']);

function fieldNamed(word: string, type: SqlType, others: readonly string[]): string {
  const lower = word.toLowerCase();
  if (others.includes(lower)) return lower;
  return unitNamed(word) ?? fail('22023', `unit ${quoted(lower)} not recognized for type ${typeName(type)}`);
}

function unsupportedUnit(word: string, type: SqlType): never {
  return fail('0A000', `unit ${quoted(word.toLowerCase())} not supported for type ${typeName(type)}`);
}

function momentReader(field: string, { kind }: SqlType): ((value: string) => number | string) | undefined {
  if (field === 'epoch') {
    return (value) => (kind === 'date' ? momentOf(value).days * 86_400 : formatDigits(timestampToMicros(value), 6));
  }
  if (field.startsWith('timezone')) return kind === 'timestamptz' ? () => 0 : undefined;
  const [ofDay, ofClock] = [DAY_FIELDS[field], CLOCK_FIELDS[field]];
  if (ofClock && kind !== 'date') return (value) => ofClock(momentOf(value).micros);
  return ofDay && ((value) => ofDay(momentOf(value).days));
}

function intervalReader(field: string): ((value: string) => number | string) | undefined {
  if (field === 'epoch') {
    return (value) => {
      const { months, days, micros } = parseInterval(value);
      const quarterDays = Math.trunc(months / 12) * 1461 + ((months % 12) * 30 + days) * 4;
      return formatDigits((BigInt(quarterDays) * BIG_DAY) / 4n + micros, 6);
    };
  }
  const [unitYears, ofClock] = [YEARS_IN[field as Unit], CLOCK_FIELDS[field]];
  const readers: Fields<ReturnType<typeof intervalFields>> = {
    month: ({ months }) => months,
    quarter: ({ months }) => Math.trunc(months / 3) + 1,
    day: ({ days }) => days,
    hour: ({ hours }) => hours,
    minute: ({ minutes }) => minutes,
  };
  const read = unitYears
    ? ({ years }: { years: number }) => Math.trunc(years / unitYears)
    : (readers[field] ?? (ofClock && (({ micros }: { micros: number }) => ofClock(micros))));
  return read && ((value) => read(intervalFields(parseInterval(value))));
}

function timeReader(field: string): ((value: string) => number | string) | undefined {
  const read = field === 'epoch' ? (micros: number) => formatDigits(micros, 6) : CLOCK_FIELDS[field];
  return read && ((value) => read(clockOf(value)));
}

function extractor(word: string, type: SqlType): Extractor {
  const field = fieldNamed(word, type, OTHER_FIELDS);
  const readerOf = type.kind === 'interval' ? intervalReader : type.kind === 'time' ? timeReader : momentReader;
  const read = readerOf(field, type) ?? unsupportedUnit(word, type);
  return (value) => {
    if (isFiniteTime(value)) return String(read(value));
    return UNBOUNDED.has(field) ? value.replace('i', 'I') : null;
  };
}

function extractFunctions(type: SqlType): Definition[][] {
  return [
    definePrepared(`extract(text, ${type.kind}): numeric`, ([arg]) => {
      const extract = compiledArgument(arg, (word) => extractor(word, type));
      return (word: string, value: string) => extract(word)(value);
    }),
    definePrepared(`date_part(text, ${type.kind}): float8`, ([arg]) => {
      const extract = compiledArgument(arg, (word) => extractor(word, type.kind === 'date' ? types.timestamp : type));
      return (word: string, value: string) => {
        const field = extract(word)(value);
        return field === null ? null : Number(field);
      };
    }),
  ];
}

function firstDayOf(unit: Unit, days: number): number {
  if (unit === 'day' || unit === 'week') return unit === 'day' ? days : mondayOf(days);
  const { year, month } = civilFromDays(days);
  const length = YEARS_IN[unit];
  if (!length) return daysFromCivil(year, unit === 'month' ? month : month - ((month - 1) % 3), 1);
  // Decades start in a year that ends in 0, centuries and millennia in one that ends in 1.
  const start = length > 10 ? 1 : 0;
  return daysFromCivil(Math.floor((year - start) / length) * length + start, 1, 1);
}

function truncate(unit: Unit, { days, micros }: Moment): Moment {
  const size = MICROS_IN[unit];
  return size ? { days, micros: micros - (micros % size) } : { days: firstDayOf(unit, days), micros: 0 };
}

/** Below a day the offset is kept, so that the two halves of a repeated hour stay apart. */
function truncateInZone(unit: Unit, utc: Moment, zone: TimeZone): Moment {
  const local = truncate(unit, utcToLocal(utc, zone));
  const offset = zone(utc.days * 86_400 + Math.floor(utc.micros / MICROS_PER_SECOND));
  return localToUtc(local, MICROS_IN[unit] ? () => offset : zone);
}

function truncateInterval(unit: Unit, value: string): string {
  const { months, days, micros } = parseInterval(value);
  const size = MICROS_IN[unit];
  if (size || unit === 'day')
    return formatInterval({ months, days, micros: size ? micros - (micros % BigInt(size)) : 0n });
  if (unit === 'week') unsupportedUnit(unit, types.interval);
  const length = unit === 'month' ? 1 : unit === 'quarter' ? 3 : 12 * (YEARS_IN[unit] ?? 1);
  return formatInterval({ months: months - (months % length), days: 0, micros: 0n });
}

const unitOf = (type: SqlType) => (word: string) => fieldNamed(word, type, []) as Unit;

export const dateFields: Definition[][] = [
  ...[types.date, types.time, types.timestamp, types.timestamptz, types.interval].flatMap(extractFunctions),
  ...[types.timestamp, types.timestamptz].map((type) =>
    definePrepared(`date_trunc(text, ${type.kind}): ${type.kind}`, ([arg]) => {
      const unit = compiledArgument(arg, unitOf(type));
      return (word: string, value: string) =>
        isFiniteTime(value) ? formatTimestamp(truncate(unit(word), momentOf(value)), type) : value;
    }),
  ),
  definePrepared('date_trunc(text, timestamptz, text): timestamptz', ([unitArg, , zoneArg], type) => {
    const unit = compiledArgument(unitArg, unitOf(type));
    const zone = compiledArgument(zoneArg, timeZoneNamed);
    return (word: string, value: string, name: string) =>
      isFiniteTime(value) ? formatTimestamp(truncateInZone(unit(word), momentOf(value), zone(name)), type) : value;
  }),
  definePrepared('date_trunc(text, interval): interval', ([arg], type) => {
    const unit = compiledArgument(arg, unitOf(type));
    return (word: string, value: string) => truncateInterval(unit(word), value);
  }),
];
