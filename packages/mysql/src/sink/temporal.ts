import { type Encoder, refuse, textOf } from './literals.ts';

const CLOCK = String.raw`(\d+):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)?`;
const DATE_TIME = new RegExp(String.raw`^(\d{4}-\d\d-\d\d)(?:[T ]${CLOCK})? ?(?:Z|([+-]\d\d)(?::?(\d\d))?)?$`, 'i');
const DURATION = new RegExp(`^(-?)${CLOCK}$`);

/** MySQL would round further digits, and MariaDB would drop them. */
function fractionOf(digits: string | undefined, places: number): string {
  if (digits && /[1-9]/.test(digits.slice(places))) refuse(`its seconds would be rounded to ${places} decimal places`);
  return digits && places > 0 ? `.${digits.slice(0, places)}` : '';
}

export function time(places: number): Encoder {
  return (value) => {
    const [, sign, hours, minutes, seconds = '00', digits] =
      DURATION.exec(textOf(value).trim()) ?? refuse('it is not a time such as 13:00:00');
    return `'${sign}${hours}:${minutes}:${seconds}${fractionOf(digits, places)}'`;
  };
}

function inUtc(local: string, offset: string): string {
  const asGiven = new Date(`${local}Z`);
  // JavaScript would roll 30 February over to March.
  if (Number.isNaN(asGiven.getTime()) || !asGiven.toISOString().startsWith(local)) refuse('it is no real date');
  return new Date(local + offset).toISOString().slice(0, -'.000Z'.length);
}

/** For DATE, DATETIME and TIMESTAMP. The session's zone is UTC. */
export function dateTime(base: string, places: number): Encoder {
  return (value) => {
    const [, date, hours = '00', minutes = '00', seconds = '00', digits, zoneHours = '+00', zoneMinutes = '00'] =
      DATE_TIME.exec(textOf(value).trim()) ?? refuse('it is not an ISO 8601 date of the years 0000 to 9999');
    const clock = `${hours.padStart(2, '0')}:${minutes}:${seconds}`;
    const hasOffset = Number(zoneHours) !== 0 || zoneMinutes !== '00';
    if (hasOffset && base !== 'timestamp') refuse('its UTC offset would be dropped');
    if (base === 'date') {
      return /[1-9]/.test(clock + (digits ?? '')) ? refuse('its time of day would be dropped') : `'${date}'`;
    }
    const moment = hasOffset ? inUtc(`${date}T${clock}`, `${zoneHours}:${zoneMinutes}`) : `${date}T${clock}`;
    return `'${moment.replace('T', ' ')}${fractionOf(digits, places)}'`;
  };
}
