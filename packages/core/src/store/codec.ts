import { types } from 'node:util';
import { deserialize, serialize } from 'node:v8';

/** V8's format begins with this byte, and no UTF-8 text does. */
const V8_MARK = 0xff;
const COPIED_WHOLE = [
  types.isDate,
  types.isRegExp,
  types.isNativeError,
  types.isAnyArrayBuffer,
  types.isBoxedPrimitive,
];

/**
 * Stores what `structuredClone` copies, exactly: bigints of any size, -0, bytes, dates, maps and sets. Throws for the
 * rest, and for an instance of a class whose plain copy would not hold its value.
 */
export function encodeValue(value: unknown): Uint8Array {
  // Making a V8 serializer costs several times as much as a small value's JSON.
  return checkValue(value, new Set()) ? Buffer.from(JSON.stringify(value)) : serialize(value);
}

export function decodeValue<T>(bytes: Uint8Array): T {
  // Typed arrays come back as views of the input, so without a copy a change to one would alter what is stored.
  if (bytes[0] === V8_MARK) return deserialize(Buffer.from(bytes)) as T;
  return JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString()) as T;
}

/** Refuses what a copy would spoil, and says whether JSON holds the value exactly. */
function checkValue(value: unknown, seen: Set<object>): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean';
  if (value === null) return true;
  if (ArrayBuffer.isView(value) || seen.size === seen.add(value).size) return false;

  const prototype: unknown = Object.getPrototypeOf(value);
  const isList = prototype === Array.prototype;
  const isPlain = isList || prototype === Object.prototype || prototype === null;
  const members = isPlain ? Object.values(value) : membersOfInstance(value);
  let isJson = isPlain && (!isList || members.length === (value as unknown[]).length);
  for (const member of members) if (!checkValue(member, seen)) isJson = false;
  return isJson;
}

function membersOfInstance(value: object): unknown[] {
  if (types.isMap(value)) return [...value.keys(), ...value.values()];
  if (types.isSet(value)) return [...value];
  if (COPIED_WHOLE.some((test) => test(value))) return [];
  const members = Object.values(value);
  const { name } = value.constructor ?? {};
  // Arrays and objects of another realm, as under Jest, have other prototypes.
  if (name === 'Object' || Array.isArray(value) || (members.length > 0 && !('toJSON' in value))) return members;
  throw new TypeError(
    `an instance of ${name || 'a class'} would lose its value, so turn it into a string or plain data`,
  );
}
