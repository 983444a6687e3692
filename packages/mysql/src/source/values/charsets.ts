import { charsetReader, refuse } from '@tailrace/formats/authoring';
import { type Connection, rowsOf, type Server } from '../../connection/index.ts';

export interface Charset {
  readonly name: string;
  /** The bytes of its longest character. */
  readonly widest: number;
  readonly read: (buffer: Buffer, start: number, end: number) => string;
}

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const QUESTION_MARK = 0x3f;

/** `characters` has the server's own reading of each byte, with a question mark where it has none. */
function singleByte(name: string, characters: string): Charset['read'] {
  const readOne = (raw: string): string => {
    const byte = raw.charCodeAt(0);
    const character = characters.charAt(byte);
    const isUnassigned = character === '\ufffd' || (character === '?' && byte !== QUESTION_MARK);
    return isUnassigned ? refuse(`its bytes are not text in charset ${name}`) : character;
  };
  const differing = [...EVERY_BYTE].filter((byte) => characters.charCodeAt(byte) !== byte);
  const pattern = new RegExp(`[${differing.map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('')}]`, 'g');
  return (buffer, start, end) => buffer.toString('latin1', start, end).replace(pattern, readOne);
}

function multiByte(name: string): Charset['read'] {
  const strict: Charset['read'] = (buffer, start, end) => charsetReader(name)(buffer.subarray(start, end));
  if (!name.startsWith('utf8')) return strict;
  return (buffer, start, end) => {
    const text = buffer.toString('utf8', start, end);
    return text.includes('\ufffd') ? strict(buffer, start, end) : text;
  };
}

/** The server and the library disagree on some characters of these, such as the wave dash. */
const EAST_ASIAN = ['big5', 'cp932', 'eucjpms', 'euckr', 'gb18030', 'gb2312', 'gbk', 'sjis', 'ujis'];
const EUC_THREE_BYTES = 0x8f;
const isEuc = (name: string): boolean => name === 'ujis' || name === 'eucjpms';

/** The server's reading of each character of up to three bytes, by those bytes as a number. */
async function charactersOf(connection: Connection, name: string): Promise<Map<number, string>> {
  const bytes = `(select ${[...EVERY_BYTE].map((byte) => `${byte} as n`).join(' union all select ')})`;
  const codes = [
    'select n as code from bytes',
    'select a.n * 256 + b.n from bytes a, bytes b where a.n > 128 and b.n >= 64',
    ...(isEuc(name)
      ? [`select ${EUC_THREE_BYTES << 16} + a.n * 256 + b.n from bytes a, bytes b where a.n > 160 and b.n > 160`]
      : []),
  ];
  const rows = await rowsOf<{ code: number; text: string | null }>(
    connection,
    `with bytes as ${bytes} select code, convert(convert(char(code) using ${name}) using utf8mb4) as text
     from (${codes.join(' union all ')}) as codes`,
  );
  const characters = new Map<number, string>();
  for (const { code, text } of rows) {
    const isUnassigned = text === '\ufffd' || (text === '?' && code !== QUESTION_MARK);
    if (text && [...text].length === 1 && !isUnassigned) characters.set(code, text);
  }
  return characters;
}

/** A character that the server stores and cannot convert is left to the library. */
function eastAsian(name: string, characters: ReadonlyMap<number, string>): Charset['read'] {
  const library = multiByte(name);
  const sizeOf = (first: number, second = 0): number => {
    if (characters.has(first)) return 1;
    if (name === 'gb18030' && second < 0x40) return 4;
    return first === EUC_THREE_BYTES && isEuc(name) ? 3 : 2;
  };
  return (buffer, start, end) => {
    const pieces: string[] = [];
    for (let at = start, size = 0; at < end; at += size) {
      size = Math.min(sizeOf(buffer.readUInt8(at), buffer[at + 1]), end - at);
      pieces.push(characters.get(buffer.readUIntBE(at, size)) ?? library(buffer, at, at + size));
    }
    return pieces.join('');
  };
}

/** The server's character sets. Text is read as it is stored, by the same code from the log and from a table. */
export class Charsets {
  readonly #byName = new Map<string, Charset>();
  readonly #names = new Map<number, string>();
  /** Those that `learn` has asked the server about. */
  learned: readonly string[] = [];

  static async load(connection: Connection, { isMariadb, version }: Server): Promise<Charsets> {
    const charsets = new Charsets();
    const sets = await rowsOf<{ name: string; widest: number }>(
      connection,
      'select character_set_name as name, maxlen as widest from information_schema.character_sets',
    );
    const readings = sets
      .filter(({ name, widest }) => widest === 1 && name !== 'binary')
      .map(({ name }) => `convert(convert(bytes using ${name}) using utf8mb4) as \`${name}\``);
    const [tables] = await rowsOf<Record<string, string>>(
      connection,
      `select ${readings.join(', ')} from (select x'${EVERY_BYTE.toString('hex')}' as bytes) as every_byte`,
    );
    for (const { name, widest } of sets) {
      const characters = tables?.[name];
      charsets.#byName.set(name, { name, widest, read: characters ? singleByte(name, characters) : multiByte(name) });
    }
    // Since 10.10, MariaDB has collations that serve several character sets.
    const view = isMariadb && version >= 101_000 ? 'collation_character_set_applicability' : 'collations';
    const collations = await rowsOf<{ id: number; name: string }>(
      connection,
      `select id as id, character_set_name as name from information_schema.${view}`,
    );
    for (const { id, name } of collations) charsets.#names.set(id, name);
    return charsets;
  }

  /** Call it before reading text in a character set. The large ones take too long to ask about unless they are used. */
  async learn(connection: Connection, name: string): Promise<void> {
    if (!EAST_ASIAN.includes(name) || this.learned.includes(name)) return;
    this.#byName.set(name, { ...this.named(name), read: eastAsian(name, await charactersOf(connection, name)) });
    this.learned = [...this.learned, name];
  }

  named(name: string): Charset {
    const charset = this.#byName.get(name);
    if (!charset) throw new Error(`The server has no character set ${name}`);
    return charset;
  }

  ofCollation(id: number): Charset {
    return this.named(this.#names.get(id) ?? `for collation ${id}`);
  }
}
