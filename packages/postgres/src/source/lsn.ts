/** A place in the write-ahead log as 16 hex digits, so that strings compare as the places do. */
export type Lsn = string;

export const END_OF_LOG: Lsn = 'f'.repeat(16);

/** From the server's `16/B374D848`. */
export const parseLsn = (text: string): Lsn =>
  text
    .split('/')
    .map((half) => half.toLowerCase().padStart(8, '0'))
    .join('');

export const formatLsn = (lsn: Lsn): string =>
  [lsn.slice(0, 8), lsn.slice(8)].map((half) => half.replace(/^0+(?=.)/, '').toUpperCase()).join('/');

export const readLsn = (buffer: Buffer, offset: number): Lsn => buffer.toString('hex', offset, offset + 8);

/** The protocol's clock counts microseconds from here. */
export const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

/** A logged change's id and version. The letter gives the ordinal's length, so that strings compare as numbers do. */
export function logVersion(commit: Lsn, ordinal: number): string {
  const digits = String(ordinal);
  return `${commit}-${String.fromCharCode(96 + digits.length)}${digits}`;
}

/** The version of what is emitted between two transactions. It sorts before the changes of a commit at that place. */
export const gapVersion = (lsn: Lsn, step: number): string => `${lsn}-${String(step).padStart(10, '0')}`;
