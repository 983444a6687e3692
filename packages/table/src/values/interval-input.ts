import { MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND } from './calendar.ts';
import { fail, invalidSyntax, quoted } from './errors.ts';
import { fitsInterval, formatInterval, type Interval, negateInterval } from './interval.ts';
import { roundHalfEven } from './numbers.ts';

const SPELLINGS = {
  microsecond: 'us usec usecs useconds microseconds',
  millisecond: 'ms msec msecs mseconds milliseconds',
  second: 's sec secs seconds',
  minute: 'm min mins minutes',
  hour: 'h hr hrs hours',
  day: 'd days',
  week: 'w weeks',
  month: 'mon mons months',
  quarter: 'qtr',
  year: 'y yr yrs years',
  decade: 'dec decs decades',
  century: 'c cent centuries',
  millennium: 'mil mils millennia',
};

export type Unit = keyof typeof SPELLINGS;

const UNITS = new Map(
  Object.entries(SPELLINGS).flatMap(([unit, others]) =>
    [unit, ...others.split(' ')].map((word) => [word, unit as Unit]),
  ),
);

export const unitNamed = (word: string): Unit | undefined => UNITS.get(word.toLowerCase());

export const MICROS_IN: Partial<Record<Unit, number>> = {
  microsecond: 1,
  millisecond: 1000,
  second: MICROS_PER_SECOND,
  minute: MICROS_PER_MINUTE,
  hour: MICROS_PER_HOUR,
};
export const YEARS_IN: Partial<Record<Unit, number>> = { year: 1, decade: 10, century: 100, millennium: 1000 };

type Quantity = readonly [amount: string, unit: Unit];

const MAX_LENGTH = 256;
const NUMBER = String.raw`[+-]?(?:\d+(?:\.\d*)?|\.\d+)`;
const isoFields = (letters: string): string => [...letters].map((letter) => `(?:(${NUMBER})${letter})?`).join('');
const ISO = new RegExp(`^P(?=.)${isoFields('YMWD')}(?:T${isoFields('HMS')})?$`);
const ISO_UNITS: readonly Unit[] = ['year', 'month', 'week', 'day', 'hour', 'minute', 'second'];
const FIELD = new RegExp(
  String.raw`[\s,]*(?:(?<sign>[+-]?)(?:(?<clock>\d+:\d+(?::\d+)?(?:\.\d*)?)|(?<yearMonth>\d+-\d+))(?!\S)|(?<amount>${NUMBER})(?![\d.+-])\s*(?<word>[a-z]*))`,
  'gy',
);

function fieldOverflow(text: string): never {
  return fail('22015', `interval field value out of range: ${quoted(text)}`);
}

function total(quantities: readonly Quantity[]): Interval {
  let months = 0;
  let days = 0;
  let micros = 0n;
  const addFraction = (fraction: number, unit: number): void => {
    const exact = fraction * unit;
    micros += BigInt(Math.trunc(exact) + roundHalfEven(exact - Math.trunc(exact)));
  };
  for (const [amount, unit] of quantities) {
    const [wholeText = '', fractionText = ''] = amount.replace(/^[+-]/, '').split('.');
    const sign = amount.startsWith('-') ? -1 : 1;
    const whole = sign * Number(wholeText);
    const fraction = sign * Number(`0.${fractionText}`);
    const [unitMicros, unitYears] = [MICROS_IN[unit], YEARS_IN[unit]];
    if (unitMicros) {
      micros += BigInt(wholeText) * BigInt(sign * unitMicros);
      addFraction(fraction, unitMicros);
    } else if (unitYears) months += whole * unitYears * 12 + roundHalfEven(fraction * unitYears * 12);
    else {
      const unitDays = unit === 'month' ? 30 : unit === 'week' ? 7 : 1;
      if (unit === 'month') months += whole;
      else days += whole * unitDays;
      days += Math.trunc(fraction * unitDays);
      addFraction((fraction * unitDays) % 1, MICROS_PER_DAY);
    }
  }
  return { months, days, micros };
}

function clockQuantities(sign: string, clock: string, text: string): Quantity[] {
  const fields = clock.split(':');
  if (fields.length === 2 && clock.includes('.')) fields.unshift('0');
  const [hours, minutes, seconds = '0'] = fields;
  if (Number(minutes) > 59 || Number(seconds) >= 61) fieldOverflow(text);
  return [
    [sign + hours, 'hour'],
    [sign + minutes, 'minute'],
    [sign + seconds, 'second'],
  ];
}

/** Reads from the right, since a bare number before hours or a clock means days. */
function verboseQuantities(body: string, bareUnit: Unit, text: string): Quantity[] | undefined {
  const fields = [...body.matchAll(FIELD)];
  if (fields.length === 0 || fields.map(([field]) => field).join('') !== body) return undefined;
  const quantities: Quantity[] = [];
  let implied = bareUnit;
  for (const { groups } of fields.reverse()) {
    const { sign = '', clock, yearMonth, amount = '', word } = groups ?? {};
    if (clock) {
      quantities.push(...clockQuantities(sign, clock, text));
      implied = 'day';
    } else if (yearMonth) {
      const [years, months] = yearMonth.split('-').map(Number) as [number, number];
      if (months > 11) fieldOverflow(text);
      quantities.push([sign + BigInt(years * 12 + months), 'month']);
    } else {
      const unit = word ? unitNamed(word) : implied;
      if (!unit || unit === 'quarter') return undefined;
      quantities.push([amount, unit]);
      implied = unit === 'hour' ? 'day' : unit;
    }
  }
  return new Set(quantities.map(([, unit]) => unit)).size === quantities.length ? quantities : undefined;
}

/** Reads `1 day 02:00`, `3 hours ago`, `1-2` or `P1DT2H` into the canonical form. */
export function parseIntervalText(text: string, bareUnit: Unit = 'second'): string {
  const invalid = (): never => invalidSyntax('interval', text, '22007');
  const trimmed = text.trim();
  if (trimmed.length > MAX_LENGTH) invalid();
  const iso = ISO.exec(trimmed);
  const body = trimmed.toLowerCase().replace(/^@|\s+ago$/g, '');
  const quantities = iso
    ? ISO_UNITS.flatMap((unit, i): Quantity[] => (iso[i + 1] ? [[iso[i + 1] as string, unit]] : []))
    : (verboseQuantities(body, bareUnit, text) ?? invalid());
  const interval = /\sago$/i.test(trimmed) ? negateInterval(total(quantities)) : total(quantities);
  return fitsInterval(interval) ? formatInterval(interval) : fieldOverflow(text);
}
