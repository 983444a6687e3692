import type { Value } from '@tailrace/core';
import { z } from 'zod';
import { type ChangeOptions, changeOptions, columnTypeOf, type Declared } from '../changes/declared.ts';
import type { ValueReader } from '../changes/layout.ts';
import { asArray, asString, NUMBER_READERS, numeralOf } from '../values/carriers.ts';
import { plainDecimal } from '../values/decimal.ts';
import { refuse } from '../values/faults.ts';
import {
  instantOfNanos,
  intervalOfNanos,
  nanosOfClock,
  nanosOfTimestamp,
  plainDate,
  plainTimestamp,
  timeOfDuration,
} from '../values/temporal.ts';
import type { Zone } from '../values/time-zone.ts';

export interface MysqlOptions extends ChangeOptions {
  /** What becomes of a date with a zero month or day, such as `0000-00-00`. Default `refuse`. */
  readonly zeroDates?: 'refuse' | 'null' | undefined;
}

export const mysqlOptions = z.strictObject({
  ...changeOptions,
  zeroDates: z.enum(['refuse', 'null']).default('refuse'),
});

type Read = (raw: unknown) => Value;

/** Where producers differ in how they send a value. */
export interface Spelling {
  readonly zeroDates: 'refuse' | 'null';
  readonly zone: Zone;
  readonly bytes: Read;
  readonly json: Read;
  readonly text: Read;
  readonly label: (labels: readonly string[]) => Read;
}

function boolean(raw: unknown): boolean {
  if (raw === true || raw === 1 || raw === '1' || raw === 'true') return true;
  return raw === false || raw === 0 || raw === '0' || raw === 'false' ? false : refuse('it is neither 0 nor 1');
}

function dated({ zeroDates }: Spelling, read: (text: string) => string): Read {
  return (raw) => {
    const text = asString(raw);
    if (!/^\d{4}-(00|\d\d-00)/.test(text)) return read(text);
    if (zeroDates === 'null') return null;
    return refuse('it is a date with a zero month or day', "To read these as NULL, give the format zeroDates: 'null'.");
  };
}

function readOf(type: Declared, spelling: Spelling): Read {
  switch (type.kind) {
    case 'boolean':
      return boolean;
    case 'decimal':
      return (raw) => plainDecimal(numeralOf(raw), type.scale ?? (type.precision ? 0 : undefined));
    case 'date':
      return dated(spelling, plainDate);
    case 'time':
      return (raw) => timeOfDuration(nanosOfClock(asString(raw)));
    case 'interval':
      return (raw) => intervalOfNanos(nanosOfClock(asString(raw)));
    case 'timestamp':
      return dated(spelling, plainTimestamp);
    case 'timestamptz':
      return dated(spelling, (text) => instantOfNanos(spelling.zone(nanosOfTimestamp(text))));
    case 'bytes':
      return spelling.bytes;
    case 'json':
      return spelling.json;
    case 'enum':
      return spelling.label(type.labels);
    case 'array': {
      const read = readOf(type.element, spelling);
      return (raw) => asArray(raw).map((item) => (item === null ? null : read(item)));
    }
    default:
      return NUMBER_READERS[type.kind] ?? spelling.text;
  }
}

/** Reads a type from MySQL's own text for it, or from a JSON number. */
export const mysqlReader = (type: Declared, spelling: Spelling): ValueReader => ({
  type: columnTypeOf(type),
  read: readOf(type, spelling),
});
