import { daysFromCivil, MICROS_PER_SECOND, type Moment, offsetOf, shift } from './calendar.ts';
import { fail, quoted } from './errors.ts';

/** The seconds east of UTC at an instant, given in seconds since 1970. */
export type TimeZone = (instant: number) => number;

const DAY = 86_400;
const ERA = 146_097 * DAY;
const FAR_FUTURE = daysFromCivil(2800, 1, 1) * DAY;
const MAX_CACHED_DAYS = 50_000;

/** Fixed offsets in hours, as in PostgreSQL. `Intl` would give some of these names daylight saving. */
const ABBREVIATIONS = new Map(
  Object.entries({
    ...{ z: 0, zulu: 0, ut: 0, utc: 0, gmt: 0, wet: 0, bst: 1, cet: 1, cest: 2, eet: 2, eest: 3, jst: 9, kst: 9 },
    ...{ est: -5, edt: -4, cst: -6, cdt: -5, mst: -7, mdt: -6, pst: -8, pdt: -7, hst: -10, aest: 10, aedt: 11 },
  }),
);

const regions = new Map<string, TimeZone>();

function regionZone(timeZone: string): TimeZone {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  const lookUp = (instant: number): number => offsetOf(format.format(instant * 1000));
  const midnights = new Map<number, number>();
  const atMidnight = (day: number): number => {
    if (midnights.size > MAX_CACHED_DAYS) midnights.clear();
    const offset = midnights.get(day) ?? lookUp(day * DAY);
    midnights.set(day, offset);
    return offset;
  };
  return (given) => {
    // `Date` ends before timestamps do, and the calendar repeats every 400 years.
    const instant = given > FAR_FUTURE ? FAR_FUTURE + ((given - FAR_FUTURE) % ERA) : given;
    const day = Math.floor(instant / DAY);
    const offset = atMidnight(day);
    return offset === atMidnight(day + 1) ? offset : lookUp(instant);
  };
}

/** An IANA name such as `Europe/Paris`, a common abbreviation, or a POSIX offset, whose `+` means west. */
export function findTimeZone(name: string): TimeZone | undefined {
  const lower = name.toLowerCase();
  const hours = ABBREVIATIONS.get(lower);
  if (hours !== undefined) return () => hours * 3600;
  const posix = /^(?:utc|gmt)?([+-]?)(\d\d?)(?::([0-5]\d))?$/.exec(lower);
  if (posix) return () => (posix[1] === '-' ? 1 : -1) * (Number(posix[2]) * 3600 + Number(posix[3] ?? 0) * 60);
  if (!lower.includes('/')) return undefined;
  try {
    const zone = regions.get(lower) ?? regionZone(name);
    regions.set(lower, zone);
    return zone;
  } catch {
    return undefined;
  }
}

export function timeZoneNamed(name: string): TimeZone {
  return findTimeZone(name) ?? fail('22023', `time zone ${quoted(name)} not recognized`);
}

const secondsOf = ({ days, micros }: Moment): number => days * DAY + Math.floor(micros / MICROS_PER_SECOND);

export function utcToLocal(utc: Moment, zone: TimeZone): Moment {
  return shift(utc, zone(secondsOf(utc)) * MICROS_PER_SECOND);
}

/** As in PostgreSQL, a skipped time takes the offset before the change, and a repeated one the offset after it. */
export function localToUtc(local: Moment, zone: TimeZone): Moment {
  const seconds = secondsOf(local);
  const after = zone(seconds + DAY);
  const offset = zone(seconds - after) === after ? after : zone(seconds - DAY);
  return shift(local, -offset * MICROS_PER_SECOND);
}
