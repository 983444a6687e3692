import {
  BIG_DAY,
  checkTimestampDay,
  civilFromDays,
  clockOf,
  DATE_END,
  daysFromCivil,
  daysInMonth,
  daysOf,
  FIRST_DAY,
  formatClock,
  formatDate,
  formatTimestamp,
  isFiniteTime,
  MICROS_PER_DAY,
  MICROS_PER_MINUTE,
  MICROS_PER_SECOND,
  microsToTimestamp,
  modulo,
  momentOf,
  offsetOf,
  pad,
  shift,
  timestampToMicros,
} from '../../values/calendar.ts';
import { conversion } from '../../values/casts.ts';
import { divisionByZero, fail } from '../../values/errors.ts';
import {
  formatInterval,
  type Interval,
  intervalOutOfRange,
  negateInterval,
  parseInterval,
  scaleInterval,
} from '../../values/interval.ts';
import { roundHalfEven } from '../../values/numbers.ts';
import { divideDigits } from '../../values/numeric.ts';
import { localToUtc, timeZoneNamed, utcToLocal } from '../../values/time-zones.ts';
import { type SqlType, types } from '../../values/types.ts';
import { compiledArgument, type Definition, define, definePrepared } from '../catalog.ts';

const midnight = conversion(types.date, types.timestamp) as (date: string) => string;

/** Months first, keeping to the end of a shorter month; then days; then time. */
function addInterval(value: string, interval: Interval, type: SqlType): string {
  if (!isFiniteTime(value)) return value;
  let { days, micros } = momentOf(value);
  if (interval.months) {
    const from = civilFromDays(days);
    const months = from.year * 12 + from.month - 1 + interval.months;
    const [year, month] = [Math.floor(months / 12), modulo(months, 12) + 1];
    days = checkTimestampDay(daysFromCivil(year, month, Math.min(from.day, daysInMonth(year, month))));
  }
  days = checkTimestampDay(days + interval.days) + Number(interval.micros / BIG_DAY);
  return formatTimestamp(shift({ days, micros }, Number(interval.micros % BIG_DAY)), type);
}

/** Defines `value + interval`, `interval + value` and `value - interval`. */
function intervalOperators(type: string, result: string, add: (value: string, interval: Interval) => string) {
  return [
    definePrepared(`+(${type}, interval): ${result}`, ([, arg]) => {
      const parse = compiledArgument(arg, parseInterval);
      return (value: string, interval: string) => add(value, parse(interval));
    }),
    definePrepared(`-(${type}, interval): ${result}`, ([, arg]) => {
      const parse = compiledArgument(arg, (interval) => negateInterval(parseInterval(interval)));
      return (value: string, interval: string) => add(value, parse(interval));
    }),
    define(`+(interval, ${type}): ${result}`, (interval: string, value: string) => add(value, parseInterval(interval))),
  ];
}

function addToClock(value: string, { micros }: Interval): string {
  return value.replace(/^[\d:.]+/, formatClock(modulo(clockOf(value) + Number(micros % BIG_DAY), MICROS_PER_DAY)));
}

function sumOfIntervals(a: Interval, b: Interval): string {
  return formatInterval({ months: a.months + b.months, days: a.days + b.days, micros: a.micros + b.micros });
}

function difference(a: string, b: string): string {
  if (!isFiniteTime(a) || !isFiniteTime(b)) fail('22008', 'cannot subtract infinite timestamps');
  const micros = timestampToMicros(a) - timestampToMicros(b);
  if (BigInt.asIntN(64, micros) !== micros) intervalOutOfRange();
  return formatInterval({ months: 0, days: Number(micros / BIG_DAY), micros: micros % BIG_DAY });
}

/** Subtracts field by field, borrowing the days of the earlier value's month. */
function age(a: string, b: string): string {
  const isBackward = timestampToMicros(a) < timestampToMicros(b);
  const [later, earlier] = isBackward ? [momentOf(b), momentOf(a)] : [momentOf(a), momentOf(b)];
  const [to, from] = [civilFromDays(later.days), civilFromDays(earlier.days)];
  const { days, micros } = shift({ days: to.day - from.day, micros: later.micros }, -earlier.micros);
  const span = {
    months: (to.year - from.year) * 12 + to.month - from.month - (days < 0 ? 1 : 0),
    days: days < 0 ? days + daysInMonth(from.year, from.month) : days,
    micros: BigInt(micros),
  };
  return formatInterval(isBackward ? negateInterval(span) : span);
}

function dateBin(stride: Interval, value: string, origin: string, type: SqlType): string {
  if (!isFiniteTime(value)) return value;
  if (!isFiniteTime(origin)) fail('22008', 'origin out of range');
  if (stride.months) fail('0A000', 'timestamps cannot be binned into intervals containing months or years');
  const width = BigInt(stride.days) * BIG_DAY + stride.micros;
  if (width <= 0n) fail('22008', 'stride must be greater than zero');
  const start = timestampToMicros(origin);
  return microsToTimestamp(start + divideDigits(timestampToMicros(value) - start, width, 'down') * width, type);
}

/** Carries whole days out of the time, and leaves both with one sign. */
function justifyHours({ months, days, micros }: Interval): Interval {
  const total = BigInt(days) * BIG_DAY + micros;
  return { months, days: Number(total / BIG_DAY), micros: total % BIG_DAY };
}

function justifyDays({ months, days, micros }: Interval): Interval {
  const total = months * 30 + days;
  return { months: Math.trunc(total / 30), days: total % 30, micros };
}

const justifyInterval = ({ months, days, micros }: Interval): Interval =>
  justifyDays(justifyHours({ months: 0, days: months * 30 + days, micros }));

/** A negative year is BC. */
function makeDays(given: number, month: number, day: number): number {
  const year = given < 0 ? given + 1 : given;
  const text = `${given}-${pad(month)}-${pad(day)}`;
  if (given === 0 || month < 1 || month > 12 || day < 1 || day > daysInMonth(year, month)) {
    fail('22008', `date field value out of range: ${text}`);
  }
  const days = daysFromCivil(year, month, day);
  return days >= FIRST_DAY && days < DATE_END ? days : fail('22008', `date out of range: ${text}`);
}

function makeClock(hour: number, minute: number, second: number): number {
  const fraction = roundHalfEven(second * MICROS_PER_SECOND);
  const micros = (hour * 60 + minute) * MICROS_PER_MINUTE + fraction;
  const fits = hour >= 0 && minute >= 0 && minute < 60 && fraction >= 0 && fraction <= MICROS_PER_MINUTE;
  if (fits && micros <= MICROS_PER_DAY) return micros;
  return fail('22008', `time field value out of range: ${hour}:${pad(minute)}:${pad(second)}`);
}

/** The parameters of `make_interval`, the one function whose arguments are usually named. Each defaults to 0. */
export const INTERVAL_PARAMETERS = ['years', 'months', 'weeks', 'days', 'hours', 'mins', 'secs'];

function makeInterval(
  years: number,
  months: number,
  weeks: number,
  days: number,
  hours: number,
  mins: number,
  secs: number,
): string {
  const fraction = roundHalfEven(secs * MICROS_PER_SECOND);
  if (!Number.isFinite(fraction)) intervalOutOfRange();
  const micros = BigInt(hours * 60 + mins) * BigInt(MICROS_PER_MINUTE) + BigInt(fraction);
  return formatInterval({ months: years * 12 + months, days: weeks * 7 + days, micros });
}

function fromEpochSeconds(seconds: number): string {
  if (Number.isNaN(seconds)) fail('22008', 'timestamp cannot be NaN');
  if (!Number.isFinite(seconds)) return seconds < 0 ? '-infinity' : 'infinity';
  // PostgreSQL rounds after moving to its own epoch, the year 2000.
  const origin = daysFromCivil(2000, 1, 1) * 86_400;
  checkTimestampDay(Math.floor(seconds / 86_400));
  const micros = BigInt(roundHalfEven((seconds - origin) * MICROS_PER_SECOND)) + BigInt(origin * MICROS_PER_SECOND);
  return microsToTimestamp(micros, types.timestamptz);
}

function timestampFunctions(type: SqlType): Definition[][] {
  const { kind } = type;
  const [other, convert] = kind === 'timestamp' ? [types.timestamptz, localToUtc] : [types.timestamp, utcToLocal];
  return [
    ...intervalOperators(kind, kind, (value, interval) => addInterval(value, interval, type)),
    define(`-(${kind}, ${kind}): interval`, difference),
    define(`age(${kind}, ${kind}): interval`, age),
    definePrepared(`date_bin(interval, ${kind}, ${kind}): ${kind}`, ([arg]) => {
      const parse = compiledArgument(arg, parseInterval);
      return (stride: string, value: string, origin: string) => dateBin(parse(stride), value, origin, type);
    }),
    definePrepared(`timezone(text, ${kind}): ${other.kind}`, ([arg]) => {
      const zone = compiledArgument(arg, timeZoneNamed);
      return (name: string, value: string) =>
        isFiniteTime(value) ? formatTimestamp(convert(momentOf(value), zone(name)), other) : value;
    }),
    define(`timezone(interval, ${kind}): ${other.kind}`, (offset: string, value: string) => {
      if (!isFiniteTime(value)) return value;
      const { months, days, micros } = parseInterval(offset);
      if (months || days) fail('22023', 'interval time zone must not include months or days');
      return formatTimestamp(
        convert(momentOf(value), () => Math.trunc(Number(micros) / MICROS_PER_SECOND)),
        other,
      );
    }),
    define(
      `make_${kind}(int4, int4, int4, int4, int4, float8): ${kind}`,
      (year: number, month: number, day: number, hour: number, minute: number, second: number) =>
        formatTimestamp(shift({ days: makeDays(year, month, day), micros: 0 }, makeClock(hour, minute, second)), type),
    ),
  ];
}

const addDays = (date: string, days: number): string => (isFiniteTime(date) ? formatDate(daysOf(date) + days) : date);
const atClock = (date: string, time: string): string =>
  addInterval(midnight(date), { months: 0, days: 0, micros: BigInt(clockOf(time)) }, types.timestamp);
const atZonedClock = (date: string, time: string): string => {
  const micros = BigInt(clockOf(time) - offsetOf(time) * MICROS_PER_SECOND);
  return addInterval(midnight(date), { months: 0, days: 0, micros }, types.timestamptz);
};
const multiply = (interval: string, factor: number): string =>
  formatInterval(scaleInterval(parseInterval(interval), (field) => field * factor));

export const dateArithmetic: Definition[][] = [
  ...timestampFunctions(types.timestamp),
  ...timestampFunctions(types.timestamptz),
  ...intervalOperators('date', 'timestamp', (date, interval) => addInterval(midnight(date), interval, types.timestamp)),
  ...intervalOperators('time', 'time', addToClock),
  ...intervalOperators('timetz', 'timetz', addToClock),
  define('+(date, int4): date', addDays),
  define('+(int4, date): date', (days: number, date: string) => addDays(date, days)),
  define('-(date, int4): date', (date: string, days: number) => addDays(date, -days)),
  define('-(date, date): int4', (a: string, b: string) =>
    isFiniteTime(a) && isFiniteTime(b) ? daysOf(a) - daysOf(b) : fail('22008', 'cannot subtract infinite dates'),
  ),
  define('+(date, time): timestamp', atClock),
  define('+(time, date): timestamp', (time: string, date: string) => atClock(date, time)),
  define('+(date, timetz): timestamptz', atZonedClock),
  define('+(timetz, date): timestamptz', (time: string, date: string) => atZonedClock(date, time)),
  define('-(time, time): interval', (a: string, b: string) =>
    formatInterval({ months: 0, days: 0, micros: BigInt(clockOf(a) - clockOf(b)) }),
  ),

  define('+(interval, interval): interval', (a: string, b: string) =>
    sumOfIntervals(parseInterval(a), parseInterval(b)),
  ),
  define('-(interval, interval): interval', (a: string, b: string) =>
    sumOfIntervals(parseInterval(a), negateInterval(parseInterval(b))),
  ),
  define('*(interval, float8): interval', multiply),
  define('*(float8, interval): interval', (factor: number, interval: string) => multiply(interval, factor)),
  define('/(interval, float8): interval', (interval: string, divisor: number) =>
    divisor === 0
      ? divisionByZero()
      : formatInterval(scaleInterval(parseInterval(interval), (field) => field / divisor)),
  ),
  ...Object.entries({
    '-': negateInterval,
    justify_hours: justifyHours,
    justify_days: justifyDays,
    justify_interval: justifyInterval,
  }).map(([name, map]) =>
    define(`${name}(interval): interval`, (value: string) => formatInterval(map(parseInterval(value)))),
  ),

  ...['date', 'timestamp', 'timestamptz', 'interval'].map((type) => define(`isfinite(${type}): bool`, isFiniteTime)),
  define('make_date(int4, int4, int4): date', (year: number, month: number, day: number) =>
    formatDate(makeDays(year, month, day)),
  ),
  define('make_time(int4, int4, float8): time', (hour: number, minute: number, second: number) =>
    formatClock(makeClock(hour, minute, second)),
  ),
  define('make_interval(int4, int4, int4, int4, int4, int4, float8): interval', makeInterval),
  define('to_timestamp(float8): timestamptz', fromEpochSeconds),
];
