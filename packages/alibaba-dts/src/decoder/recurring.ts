import avsc, { type Type } from 'avsc';

/** avsc's cursor, which its types read from. */
interface Tap {
  readonly buf: Buffer;
  pos: number;
  readLong(): number;
}

const SLOTS = 4096;
const LONGEST = 256;
const StringType = avsc.types.StringType as unknown as new () => Type;

/**
 * Every message repeats its column names, tags and charsets, and making those strings anew is most of avsc's work.
 * This type keeps each ASCII string in a slot chosen by its bytes, and gives it out again when they are the same.
 */
class RecurringString extends StringType {
  static readonly #kept = new Array<string>(SLOTS).fill('');

  _read(tap: Tap): string {
    const length = tap.readLong();
    const { buf: bytes, pos: start } = tap;
    const end = start + length;
    tap.pos = end;
    if (length > LONGEST) return bytes.toString('utf8', start, end);

    let hash = 0;
    for (let at = start; at < end; at++) hash = (hash * 31 + (bytes[at] as number)) & (SLOTS - 1);
    const kept = RecurringString.#kept[hash] as string;
    let same = 0;
    while (same < length && same < kept.length && kept.charCodeAt(same) === bytes[start + same]) same++;
    if (same === length && same === kept.length) return kept;

    const text = bytes.toString('utf8', start, end);
    if (text.length === length) RecurringString.#kept[hash] = text;
    return text;
  }
}

export const RECURRING: Type = new RecurringString();
