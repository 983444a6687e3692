import { z } from 'zod';

/** A moment as a user may give it. */
export type TimeOption = Date | number | string;

/** What `timeOption` accepts, for the message of a union that has it as a member. */
export const TIME_RULE = 'a time is a Date, milliseconds, or an ISO time with a zone, such as 2026-01-31T09:00:00Z';

const ZONED_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)$/i;
const LATEST_TIME = 8.64e15;

const zonedTime = z
  .string()
  .trim()
  .transform((text) =>
    text.replace(
      ZONED_TIME,
      (_, day, clock, seconds = ':00', hours = '+00', minutes = '00') => `${day}T${clock}${seconds}${hours}:${minutes}`,
    ),
  )
  .pipe(z.iso.datetime({ offset: true, error: TIME_RULE }))
  .transform(Date.parse);

/** Checks a `TimeOption` and gives milliseconds since 1970. Text without a zone is refused: hosts would differ on it. */
export const timeOption: z.ZodType<number, TimeOption> = z
  .union([z.date().transform(Number), z.int(), zonedTime], TIME_RULE)
  .pipe(z.number().min(0, TIME_RULE).max(LATEST_TIME, TIME_RULE));
