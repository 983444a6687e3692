const NO_SUCH_DAY = /^\d{4}-(?:00|\d\d-00|02-3|(?:0[469]|11)-31)/;
const BEYOND_A_DAY = /^(?:-|\d{3}:|2[5-9]:|[3-9]\d:|24:[0:.]*[1-9])/;

/** Whether a date or timestamp is on no day of the calendar, as MySQL's `0000-00-00` and `2019-02-30` are. */
export function isImpossibleDate(text: string): boolean {
  if (!text.startsWith('-02-29', 4)) return NO_SUCH_DAY.test(text);
  const year = Number(text.slice(0, 4));
  return year % 4 !== 0 || (year % 100 === 0 && year % 400 !== 0);
}

/** Whether a time is below zero or above 24 hours, as MySQL's can be. */
export const isBeyondADay = (text: string): boolean => BEYOND_A_DAY.test(text);
