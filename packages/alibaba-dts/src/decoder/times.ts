import {
  askFor,
  dateOfDays,
  instantOfNanos,
  NANOS,
  nanosOfTimestamp,
  plainDate,
  printInterval,
  quoted,
  refuse,
  timeOfDuration,
  type Zone,
  zoneOf,
} from '@tailrace/formats/authoring';
import { LRUCache } from 'lru-cache';
import type { DecoderSettings } from './options.ts';
import type { Cell, DateTime, SourceType } from './record.ts';

const DAY_SECONDS = 86_400;
const OFFSET = /^(?:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?$/i;
const zones = new LRUCache<string, Zone>({ max: 1000 });

const TWO_DIGITS = Array.from({ length: 100 }, (_, part) => `${part}`.padStart(2, '0'));
const dates = new LRUCache<number, string>({ max: 10_000, memoMethod: dateOfDays });

const padded = (part: number): string => TWO_DIGITS[part] ?? `${part}`;
const isBelow = (part: number, limit: number): boolean => part >= 0 && part < limit;
const clockOf = (hour: number, minute: number, second: number): string =>
  `${padded(hour)}:${padded(minute)}:${padded(second)}`;

function fractionOf(nanos: number): string {
  if (nanos < 0) refuse('its fraction is negative');
  if (nanos === 0) return '';
  // The leading 1 keeps the zeros after the point.
  let digits = 1e9 + nanos;
  while (digits % 10 === 0) digits /= 10;
  return `.${`${digits}`.slice(1)}`;
}

/** Seconds since 1970 as an ISO string in UTC. */
export function instantAt(seconds: number, nanos = 0): string {
  const days = Math.floor(seconds / DAY_SECONDS);
  const rest = seconds - days * DAY_SECONDS;
  const clock = clockOf(Math.floor(rest / 3600), Math.floor(rest / 60) % 60, rest % 60);
  return `${dates.memo(days)}T${clock}${fractionOf(nanos)}Z`;
}

/** As `+08:00`; undefined for a zone's name. */
function offsetOf(zone: string): string | undefined {
  if (/^(Z|GMT|UTC)$/i.test(zone)) return '+00:00';
  const [, sign, hours = '', minutes = '00'] = OFFSET.exec(zone) ?? [];
  return sign && `${sign}${hours.padStart(2, '0')}:${minutes}`;
}

function zoneNamed(name: string): Zone {
  // An abbreviation such as CST means several zones.
  const spelling = offsetOf(name) ?? (name.includes('/') ? name : '');
  const zone = zones.get(spelling) ?? zoneOf(spelling) ?? refuse(`its time zone ${quoted(name)} is not known`);
  zones.set(spelling, zone);
  return zone;
}

const withinSecond = (nanos: number): number =>
  Math.abs(nanos) < 1e9 ? nanos : refuse('its fraction is a second or more');

/** Reads one source's dates and times. None passes through a `Date`, which has no zero dates and no microseconds. */
export class Times {
  readonly #source: SourceType;
  readonly #zeroDates: DecoderSettings['zeroDates'];
  readonly #unit: 'us' | 'ns' | undefined;

  constructor(source: SourceType, { zeroDates, assume }: DecoderSettings) {
    this.#source = source;
    this.#zeroDates = zeroDates;
    this.#unit = source === 'MySQL' || source === 'PostgreSQL' ? 'us' : assume.fraction;
  }

  date(parts: DateTime): string | null {
    if (parts.hour || parts.minute || parts.second || parts.millis) refuse('it has a time of day');
    return this.#day(parts);
  }

  timestamp(parts: DateTime): string | null {
    const day = this.#day(parts);
    const [hour, minute, second] = [parts.hour ?? 0, parts.minute ?? 0, parts.second ?? 0];
    if (!isBelow(hour, 24) || !isBelow(minute, 60) || !isBelow(second, 60)) refuse('it is not a time of day');
    return day && `${day}T${clockOf(hour, minute, second)}${fractionOf(this.#nanos(parts))}`;
  }

  time(parts: DateTime): string {
    if (parts.year || parts.month || parts.day) refuse('it has a date');
    return timeOfDuration(this.#duration(parts));
  }

  interval(parts: DateTime): string {
    const months = BigInt((parts.year ?? 0) * 12 + (parts.month ?? 0));
    return printInterval({ months, days: BigInt(parts.day ?? 0), nanos: this.#duration(parts) });
  }

  instant({ timestamp, millis }: NonNullable<Cell['Timestamp']>): string | null {
    // MySQL's TIMESTAMP begins one second later, and stores its zero date so.
    if (timestamp === 0 && millis === 0 && this.#source === 'MySQL') return this.#zeroDate();
    return instantAt(timestamp, withinSecond(millis * 1000));
  }

  zonedTimestamp({ value, timezone }: NonNullable<Cell['TimestampWithTimeZone']>): string | null {
    const local = this.timestamp(value);
    return local && instantOfNanos(zoneNamed(timezone.trim())(nanosOfTimestamp(local)));
  }

  zonedTime({ value, timezone }: NonNullable<Cell['TimestampWithTimeZone']>): string {
    return this.time(value) + (offsetOf(timezone.trim()) ?? refuse(`its time zone ${quoted(timezone)} is no offset`));
  }

  #day({ year, month, day }: DateTime): string | null {
    if (year === null || month === null || day === null) return refuse('it has no whole date');
    if (month === 0 || day === 0) return this.#zeroDate();
    if (year < 0) refuse('its year is negative, and DTS does not say how it counts years before 1 AD');
    const text = `${year < 1000 ? `${year}`.padStart(4, '0') : year}-${padded(month)}-${padded(day)}`;
    return year < 10_000 && isBelow(month, 13) && isBelow(day, 29) ? text : plainDate(text);
  }

  #zeroDate(): null {
    if (this.#zeroDates === 'null') return null;
    return refuse('it is a date with a zero month or day', "To read these as NULL, set zeroDates: 'null'.");
  }

  /** Each part of a negative time is negative or zero. */
  #duration(parts: DateTime): bigint {
    const seconds = (parts.hour ?? 0) * 3600 + (parts.minute ?? 0) * 60 + (parts.second ?? 0);
    return BigInt(seconds) * NANOS.s + BigInt(this.#nanos(parts));
  }

  #nanos({ millis }: DateTime): number {
    if (!millis) return 0;
    if (this.#unit) return withinSecond(this.#unit === 'us' ? millis * 1000 : millis);
    return askFor(
      `the vendor's clients disagree on the unit of a fraction of a second from ${this.#source}`,
      "Compare one value with the database, and set assume: { fraction: 'us' } or 'ns'.",
    );
  }
}
