import { isUtf8 } from 'node:buffer';
import { refuse } from '@tailrace/formats/authoring';
import avsc, { type Schema, type Type } from 'avsc';

// avsc believes any count and any text. These types check as they read, since a pass beforehand costs a fifth more.

/** avsc's cursor, which its types read from. */
interface Tap {
  readonly buf: Buffer;
  pos: number;
  readLong(): number;
}

interface Readable extends Type {
  _read(tap: Tap): unknown;
}

type Base<Members = unknown> = new (schema?: unknown, options?: unknown) => Type & Members;

const SLOTS = 4096;
const LONGEST_KEPT = 256;

/** Passes a length and so many bytes, and returns where they begin. */
function span(tap: Tap): number {
  const length = tap.readLong();
  const start = tap.pos;
  tap.pos += length;
  return length >= 0 && tap.pos <= tap.buf.length ? start : refuse('its Avro ends too early');
}

function textIn(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString(undefined, start, end);
  const isIntact = !text.includes('\ufffd') || isUtf8(bytes.subarray(start, end));
  return isIntact ? text : refuse('its Avro has a string that is not UTF-8');
}

class Text extends (avsc.types.StringType as unknown as Base) {
  _read(tap: Tap): string {
    const start = span(tap);
    return textIn(tap.buf, start, tap.pos);
  }
}

const kept = new Array<string>(SLOTS).fill('');

/**
 * Every message repeats its column names, tags and charsets, and making those strings anew is most of avsc's work.
 * This keeps each ASCII string in a slot chosen by a few of its bytes, and gives it out again when all are the same.
 */
class RecurringText extends Text {
  override _read(tap: Tap): string {
    const start = span(tap);
    const { buf: bytes, pos: end } = tap;
    const length = end - start;
    let hash = length;
    for (let at = end - 1, step = 1; at >= start; at -= step, step *= 2) hash = (hash * 31 + (bytes[at] as number)) | 0;
    const known = kept[hash & (SLOTS - 1)] as string;
    if (known.length === length) {
      let same = 0;
      while (same < length && known.charCodeAt(same) === bytes[start + same]) same++;
      if (same === length) return known;
    }
    const text = textIn(bytes, start, end);
    if (text.length === length && length <= LONGEST_KEPT) kept[hash & (SLOTS - 1)] = text;
    return text;
  }
}

/** Most bytes are text that is decoded at once, so they are not copied. */
class BytesView extends (avsc.types.BytesType as unknown as Base) {
  _read(tap: Tap): Buffer {
    const start = span(tap);
    return tap.buf.subarray(start, tap.pos);
  }
}

/** For items of at least one byte. */
class List extends (avsc.types.ArrayType as unknown as Base<{ itemsType: Readable }>) {
  _read(tap: Tap): unknown[] {
    const items: unknown[] = [];
    for (let count = tap.readLong(); count !== 0; count = tap.readLong()) {
      // A negative count is followed by the block's size.
      if (count < 0) tap.readLong();
      if (!(Math.abs(count) <= tap.buf.length - tap.pos)) refuse('its Avro ends too early');
      for (let left = Math.abs(count); left > 0; left--) items.push(this.itemsType._read(tap));
    }
    return items;
  }
}

export const RECURRING: Type = new RecurringText();

function typeHook(schema: unknown, options: unknown): Type | undefined {
  if (schema === 'string') return new Text();
  if (schema === 'bytes') return new BytesView();
  return Object(schema).type === 'array' ? new List(schema, options) : undefined;
}

export const checkingType = (schema: unknown): Type =>
  avsc.Type.forSchema(schema as Schema, { typeHook, omitRecordMethods: true });
