import { SocketAddress } from 'node:net';
import { inflateRawSync, inflateSync } from 'node:zlib';
import type { Value } from '@tailrace/core';
import { asFloat, refuse } from '@tailrace/formats/authoring';
import { quoteIdentifier } from '../../connection/index.ts';
import { uuidOf } from '../binlog/gtids.ts';
import type { LoggedColumn } from '../binlog/table-map.ts';
import type { Charset } from './charsets.ts';
import { decimalReader } from './decimal.ts';
import { loggedJson } from './json.ts';
import {
  loggedDate,
  loggedDatetime,
  loggedTime,
  loggedTimestamp,
  selectedDatetime,
  selectedTime,
  type TextAt,
} from './temporal.ts';

/** Reads a value that is not NULL. */
export type Cell = (buffer: Buffer, start: number, end: number) => Value;

/** The name of a declaration's type, and the numbers after it. */
export function partsOf(declaration: string): { base: string; size: number; scale: number; isUnsigned: boolean } {
  const [, base = '', size, scale] = /^(\w*)(?:\((\d+)(?:,(\d+))?\))?/.exec(declaration) ?? [];
  return {
    base,
    size: Number(size ?? 0),
    scale: Number(scale ?? 0),
    isUnsigned: / (unsigned|zerofill)$/.test(declaration),
  };
}

const ascii: TextAt = (buffer, start, end) => buffer.toString('latin1', start, end);
const utf8: TextAt = (buffer, start, end) => buffer.toString('utf8', start, end);
/** A copy, so that a kept row does not keep the buffer that it came in. */
const bytes: Cell = (buffer, start, end) => new Uint8Array(buffer.subarray(start, end));
/** The log leaves out the zeros that end a value of fixed size. */
const padded = (buffer: Buffer, start: number, end: number, size: number): Buffer =>
  Buffer.concat([buffer.subarray(start, end)], size);

const inet4: Cell = (buffer, start, end) => padded(buffer, start, end, 4).join('.');
const inet6: Cell = (buffer, start, end) => {
  const hex = padded(buffer, start, end, 16).toString('hex');
  return new SocketAddress({ family: 'ipv6', address: hex.replace(/.{4}(?!$)/g, '$&:') }).address;
};

/** Types that a SELECT can send just as the log has them. */
function storedCell(declaration: string, charset: Charset | undefined): Cell {
  const { base, size } = partsOf(declaration);
  if (base === 'inet4') return inet4;
  if (base === 'inet6') return inet6;
  if (base === 'binary') return (buffer, start, end) => new Uint8Array(padded(buffer, start, end, size));
  if (base === 'bit' && size === 1) return (buffer, start) => buffer[start] === 1;
  if (base === 'bit') {
    return (buffer, start, end) =>
      BigInt(`0x${buffer.toString('hex', start, end)}`)
        .toString(2)
        .padStart(size, '0');
  }
  return charset && charset.name !== 'binary' ? charset.read : bytes;
}

function loggedInteger(width: number, isUnsigned: boolean): Cell {
  if (width === 8) return isUnsigned ? (b, at) => String(b.readBigUInt64LE(at)) : (b, at) => b.readBigInt64LE(at);
  if (width === 4) return isUnsigned ? (b, at) => BigInt(b.readUInt32LE(at)) : (b, at) => b.readInt32LE(at);
  return isUnsigned ? (b, at) => b.readUIntLE(at, width) : (b, at) => b.readIntLE(at, width);
}

function uncompressedCell({ declaration, charset, labels, width }: LoggedColumn): Cell {
  const { base, size, scale, isUnsigned } = partsOf(declaration);
  if (/^(tiny|small|medium|big)?int$/.test(base)) return loggedInteger(width, isUnsigned);
  switch (base) {
    case 'float':
      return (buffer, start) => asFloat(buffer.readFloatLE(start));
    case 'double':
      return (buffer, start) => buffer.readDoubleLE(start);
    case 'decimal':
      return decimalReader(size, scale);
    case 'year':
      return (buffer, start) => buffer.readUInt8(start) && 1900 + buffer.readUInt8(start);
    case 'date':
      return loggedDate;
    case 'time':
      return loggedTime;
    case 'datetime':
      return loggedDatetime;
    case 'timestamp':
      return loggedTimestamp();
    case 'enum': {
      // Position 0 is the empty string that the server stores for a bad value.
      const values = ['', ...labels];
      return (buffer, start) => values[buffer.readUIntLE(start, width)] ?? refuse('it is none of its labels');
    }
    case 'set':
      // The server writes no comma after an empty label that comes first.
      return (buffer, start) =>
        labels
          .filter((_, i) => (buffer.readUInt8(start + (i >> 3)) >> (i & 7)) & 1)
          .join()
          .replace(/^,/, '');
    case 'json':
      return charset?.read ?? loggedJson;
    case 'uuid':
      return (buffer, start, end) => uuidOf(padded(buffer, start, end, 16).toString('hex'));
    default:
      return storedCell(declaration, charset);
  }
}

const RAW_DEFLATE = 8;

/** Reads a column of a row event. */
export function loggedCell(column: LoggedColumn): Cell {
  const cell = uncompressedCell(column);
  if (!column.isCompressed) return cell;
  return (buffer, start, end) => {
    const header = start < end ? buffer.readUInt8(start) : 0;
    if (header === 0) return cell(buffer, Math.min(start + 1, end), end);
    const plain = (header & RAW_DEFLATE ? inflateRawSync : inflateSync)(buffer.subarray(start + 1 + (header & 7), end));
    return cell(plain, 0, plain.length);
  };
}

const MINUS = 0x2d;

const smallInteger = (buffer: Buffer, start: number, end: number): number => {
  const isNegative = buffer[start] === MINUS;
  let value = 0;
  for (let at = isNegative ? start + 1 : start; at < end; at++) value = value * 10 + ((buffer[at] as number) & 15);
  return isNegative ? -value : value;
};

/** What to select for a column, and how to read it with `character_set_results = binary`. */
export function selectedCell(name: string, declaration: string, charset: Charset | undefined): [sql: string, Cell] {
  const column = quoteIdentifier(name);
  const { base, isUnsigned } = partsOf(declaration);
  // Arithmetic takes off the padding of ZEROFILL, and the rounding with which floats are shown.
  const [exact, double] = [`${column} + 0`, `${column} * 1e0`];
  if (base === 'decimal' || (base === 'bigint' && isUnsigned)) return [exact, ascii];
  if (base === 'bigint' || (base === 'int' && isUnsigned))
    return [column, (b, start, end) => BigInt(ascii(b, start, end))];
  if (/^((tiny|small|medium)?int|year)$/.test(base)) return [column, smallInteger];
  switch (base) {
    case 'float':
      return [double, (buffer, start, end) => asFloat(Number(ascii(buffer, start, end)))];
    case 'double':
      return [double, (buffer, start, end) => Number(ascii(buffer, start, end))];
    case 'date':
    case 'uuid':
      return [column, ascii];
    case 'time':
      return [column, selectedTime];
    case 'datetime':
      return [column, selectedDatetime];
    case 'timestamp':
      return [column, (buffer, start, end) => `${selectedDatetime(buffer, start, end)}Z`];
    case 'json':
    case 'enum':
    case 'set':
      return [column, charset?.read ?? utf8];
    case 'inet4':
    case 'inet6':
      return [`cast(${column} as binary(${base === 'inet4' ? 4 : 16}))`, storedCell(declaration, charset)];
    default:
      return [column, storedCell(declaration, charset)];
  }
}
