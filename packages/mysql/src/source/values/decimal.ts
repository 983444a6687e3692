import { packedSize } from '../binlog/table-map.ts';

const GROUP = 9;

const groupsOf = (digits: number): number[] => Array.from({ length: Math.floor(digits / GROUP) }, () => GROUP);

/**
 * Reads the server's packed decimal: groups of nine digits in four bytes, with a shorter group at either end. The first
 * bit is set unless it is negative, and a negative one has all its bits inverted.
 */
export function decimalReader(precision: number, scale: number): (buffer: Buffer, start: number) => string {
  const whole = [(precision - scale) % GROUP, ...groupsOf(precision - scale)].filter(Boolean);
  const groups = [...whole, ...groupsOf(scale), scale % GROUP].filter(Boolean);
  const sizes = groups.map(packedSize);
  return (buffer, start) => {
    const mask = (buffer[start] as number) & 0x80 ? 0 : 0xff;
    let [integer, fraction, at, isZero] = ['', '', start, true];
    for (let i = 0; i < groups.length; i++) {
      let value = 0;
      for (const end = at + (sizes[i] as number); at < end; at++) {
        value = (value << 8) | ((buffer[at] as number) ^ mask ^ (at === start ? 0x80 : 0));
      }
      if (value !== 0) isZero = false;
      if (i >= whole.length) fraction += String(value).padStart(groups[i] as number, '0');
      else if (integer) integer += String(value).padStart(GROUP, '0');
      else if (value !== 0) integer = String(value);
    }
    return `${mask && !isZero ? '-' : ''}${integer || '0'}${fraction && `.${fraction}`}`;
  };
}
