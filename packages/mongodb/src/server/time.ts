import { Timestamp } from 'mongodb';

/** A cluster time as 16 hexadecimal digits, so that strings compare as times do. */
export type Time = string;

const hex = (bits: bigint): Time => bits.toString(16).padStart(16, '0');

export const timeOf = (timestamp: Timestamp): Time => hex(timestamp.toBigInt());
export const timeInBson = (bytes: Buffer): Time => hex(bytes.readBigUInt64LE());
export const timestampOf = (time: Time): Timestamp => new Timestamp(BigInt(`0x${time}`));
export const dateOf = (time: Time): Date => new Date(timestampOf(time).t * 1000);

/** Tokens sort in the stream's order because they begin with a type byte, 0x82, and the cluster time. */
export function timeInToken(token: string): Time {
  if (!/^82[\dA-F]{16}/i.test(token)) throw new Error('The server sent a resume token of an unknown form');
  return token.slice(2, 18).toLowerCase();
}
