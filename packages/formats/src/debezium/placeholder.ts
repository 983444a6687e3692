import { createHash } from 'node:crypto';
import type { ColumnType } from '@tailrace/core';
import { uuidOf } from '../avro/logical.ts';
import { isMembers } from '../values/carriers.ts';
import type { ConnectSchema } from './connect.ts';

/** Java's `UUID.nameUUIDFromBytes`. */
function nameUuid(name: Buffer): string {
  const bytes = createHash('md5').update(name).digest();
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x30, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return uuidOf(bytes);
}

/** What Debezium sends for a large value that an update left alone. It takes a different shape in each type. */
export class Placeholder {
  readonly text: string;
  readonly #bytes: Buffer;
  readonly #base64: string;
  readonly #uuid: string;
  readonly #numbers: readonly number[];
  readonly #hstore: string;

  constructor(setting: string) {
    this.#bytes = setting.startsWith('hex:') ? Buffer.from(setting.slice(4), 'hex') : Buffer.from(setting);
    this.text = this.#bytes.toString();
    this.#base64 = this.#bytes.toString('base64');
    this.#uuid = nameUuid(this.#bytes);
    this.#numbers = [...new Int8Array(this.#bytes)];
    this.#hstore = JSON.stringify({ [this.text]: this.text });
  }

  readonly matches = (raw: unknown, type: ColumnType): boolean => {
    if (typeof raw === 'string') {
      if (type.kind === 'bytes') return raw === this.#base64;
      return raw === this.text || raw === this.#hstore;
    }
    if (typeof raw !== 'object' || raw === null) return false;
    if (raw instanceof Uint8Array) return this.#bytes.equals(raw);
    if (!Array.isArray(raw)) return isMembers(raw) && raw[this.text] === this.text;
    const element = type.kind === 'array' ? type.element : type;
    if (raw.length === 1 && (raw[0] === this.#uuid || this.matches(raw[0], element))) return true;
    const isByte = (byte: number, i: number): boolean => raw[i] === byte || raw[i] === BigInt(byte);
    return raw.length === this.#numbers.length && this.#numbers.every(isByte);
  };

  /** Undefined for a type that has no placeholder, since any value of it would pass for real. */
  valueFor({ type, name, items }: ConnectSchema): unknown {
    if (type === 'string') return name?.startsWith('io.debezium.time.') ? undefined : this.text;
    if (type === 'bytes') return name ? undefined : this.#bytes;
    if (!items) return undefined;
    if (items.name === 'io.debezium.data.Uuid') return [this.#uuid];
    if (!items.name && (items.type === 'int32' || items.type === 'int64')) return this.#numbers;
    const item = this.valueFor(items);
    return item === undefined ? undefined : [item];
  }
}
