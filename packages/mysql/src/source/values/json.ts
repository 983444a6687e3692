import { refuse } from '@tailrace/formats/authoring';
import { decimalReader } from './decimal.ts';
import { clockText, dayText } from './temporal.ts';

const [SMALL_OBJECT, LARGE_OBJECT, SMALL_ARRAY, LARGE_ARRAY, LITERAL, INT16, UINT16] = [0, 1, 2, 3, 4, 5, 6];
const [INT32, UINT32, INT64, UINT64, DOUBLE, STRING, OPAQUE] = [7, 8, 9, 10, 11, 12, 15];
// The column types of opaque values.
const [TIMESTAMP, DATE, TIME, DATETIME, DECIMAL, VAR_STRING] = [7, 10, 11, 12, 246, 253];
const LITERALS = ['null', 'true', 'false'];

/** MySQL turns to an exponent at other sizes than JavaScript, and keeps a double apart from an integer. */
function doubleText(value: number): string {
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  const [mantissa = '', power] = Math.abs(value).toExponential().split('e');
  const digits = mantissa.replace('.', '');
  const point = Number(power) + 1;
  if (point < -14 || (point > 15 && digits.length <= point)) return `${sign}${mantissa}e${point - 1}`;
  if (point <= 0) return `${sign}0.${'0'.repeat(-point)}${digits}`;
  return `${sign}${digits.slice(0, point).padEnd(point, '0')}.${digits.slice(point) || '0'}`;
}

/** Bytes that follow their length, which has seven bits in each of its own bytes. */
function counted(buffer: Buffer, start: number): Buffer {
  let [length, at] = [0, start];
  do length += (buffer.readUInt8(at) & 0x7f) * 128 ** (at - start);
  while (buffer.readUInt8(at++) & 0x80);
  return buffer.subarray(at, at + length);
}

function opaqueText(type: number, data: Buffer): string {
  if (type === DECIMAL) return decimalReader(data.readUInt8(0), data.readUInt8(1))(data, 2);
  if (type === VAR_STRING) return JSON.stringify(data.toString());
  if (![TIMESTAMP, DATE, TIME, DATETIME].includes(type)) {
    return JSON.stringify(`base64:type${type}:${data.toString('base64').replace(/.{76}(?!$)/g, '$&\n')}`);
  }
  const signed = data.readBigInt64LE();
  const packed = signed < 0n ? -signed : signed;
  const fraction = String(packed & 0xff_ffffn).padStart(6, '0');
  if (type === TIME) return `"${signed < 0n ? '-' : ''}${clockText(Number(packed >> 24n))}.${fraction}"`;
  const day = dayText(Number(packed >> 41n));
  return type === DATE ? `"${day}"` : `"${day} ${clockText(Number((packed >> 24n) & 0x1_ffffn))}.${fraction}"`;
}

function containerText(buffer: Buffer, start: number, isObject: boolean, size: number): string {
  const count = buffer.readUIntLE(start, size);
  const keys = start + 2 * size;
  const values = keys + (isObject ? count * (size + 2) : 0);
  // Joined text is one string in memory, where added text stays a tree of all its pieces.
  const pieces = [isObject ? '{' : '['];
  for (let i = 0; i < count; i++) {
    if (i > 0) pieces.push(', ');
    if (isObject) {
      const entry = keys + i * (size + 2);
      const key = start + buffer.readUIntLE(entry, size);
      pieces.push(JSON.stringify(buffer.toString('utf8', key, key + buffer.readUInt16LE(entry + size))), ': ');
    }
    const entry = values + i * (size + 1);
    const type = buffer.readUInt8(entry);
    const isInline = type >= LITERAL && type <= (size === 2 ? UINT16 : UINT32);
    pieces.push(valueText(buffer, type, isInline ? entry + 1 : start + buffer.readUIntLE(entry + 1, size)));
  }
  pieces.push(isObject ? '}' : ']');
  return pieces.join('');
}

function valueText(buffer: Buffer, type: number, at: number): string {
  switch (type) {
    case SMALL_OBJECT:
    case LARGE_OBJECT:
    case SMALL_ARRAY:
    case LARGE_ARRAY:
      return containerText(buffer, at, type <= LARGE_OBJECT, type & 1 ? 4 : 2);
    case LITERAL:
      return LITERALS[buffer.readUInt8(at)] ?? refuse('its JSON has an unknown literal');
    case INT16:
    case INT32:
      return String(buffer.readIntLE(at, type === INT16 ? 2 : 4));
    case UINT16:
    case UINT32:
      return String(buffer.readUIntLE(at, type === UINT16 ? 2 : 4));
    case INT64:
      return String(buffer.readBigInt64LE(at));
    case UINT64:
      return String(buffer.readBigUInt64LE(at));
    case DOUBLE:
      return doubleText(buffer.readDoubleLE(at));
    case STRING:
      return JSON.stringify(counted(buffer, at).toString());
    case OPAQUE:
      return opaqueText(buffer.readUInt8(at), counted(buffer, at + 1));
    default:
      return refuse('its JSON has a value of an unknown type');
  }
}

/** MySQL's binary JSON as the very text that a SELECT gives. */
export const loggedJson = (buffer: Buffer, start: number, end: number): string =>
  start === end ? 'null' : valueText(buffer, buffer.readUInt8(start), start + 1);
