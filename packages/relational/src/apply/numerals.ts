const NUMERAL = /^\s*[+-]?(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?\s*$/i;

/** A numeral's digits without zeros at either end, and how many places after the point the last one stands. */
export function significand(text: string): { digits: string; places: number } | undefined {
  const match = NUMERAL.exec(text);
  if (!match) return undefined;
  const [, whole = '', fraction = '', exponent = '0'] = match;
  const all = whole + fraction;
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return { digits: all.slice(0, end).replace(/^0+/, ''), places: end - whole.length - Number(exponent) };
}

/** Whether a float is a numeral's exact value, or prints as it. */
export function printsAs(stored: number, numeral: string): boolean {
  const digits = significand(numeral)?.digits;
  return !digits || significand(stored.toPrecision(Math.min(digits.length, 100)))?.digits === digits;
}
