import { deserialize, serialize } from 'node:v8';

/** Stores what `structuredClone` copies, exactly: bigints of any size, -0, bytes, dates, maps and sets. */
export function encodeValue(value: unknown): Uint8Array {
  return serialize(value);
}

export function decodeValue<T>(bytes: Uint8Array): T {
  return deserialize(bytes) as T;
}
