import { refuse } from './faults.ts';
import { DAY, NANOS, nanosOfClock } from './temporal.ts';

/** Turns a wall clock's reading into an instant, both in nanoseconds. */
export type Zone = (local: bigint) => bigint;

export const UTC: Zone = (local) => local;

function namedZone(timeZone: string): Zone {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  const offsetAt = (instant: bigint): bigint =>
    nanosOfClock(/GMT\+?(.*)$/.exec(format.format(Number(instant / NANOS.ms)))?.[1] || '00:00');

  return (local) => {
    const [earlier, later] = [offsetAt(local - DAY), offsetAt(local + DAY)];
    if (earlier === later) return local - earlier;
    const fitting = [earlier, later].filter((offset) => offsetAt(local - offset) === offset);
    if (fitting.length === 1) return local - (fitting[0] as bigint);
    return refuse(
      `clocks in ${timeZone} show this time ${fitting.length === 0 ? 'never' : 'twice'}`,
      "Run the producer in UTC, or declare the column as 'timestamp' to keep the wall clock's reading.",
    );
  };
}

/** A zone by its name or its offset, or undefined if there is none such. */
export function zoneOf(name: string): Zone | undefined {
  try {
    if (!/^[+-]\d\d:\d\d$/.test(name)) return namedZone(name);
    const offset = nanosOfClock(name.replace('+', ''));
    return (local) => local - offset;
  } catch {
    return undefined;
  }
}
