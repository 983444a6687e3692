import { createHash } from 'node:crypto';
import protobuf from 'protobufjs/minimal.js';

const MAGIC = Uint8Array.of(0xf3, 0x89, 0x9a, 0xc2);
const DIGEST_BYTES = 16;

// Protobuf tags: the field's number, then 0 for an integer or 2 for a length and bytes.
const PARTITION_KEY_TABLE = (1 << 3) | 2;
const EXPLICIT_HASH_KEY_TABLE = (2 << 3) | 2;
const RECORDS = (3 << 3) | 2;
const PARTITION_KEY_INDEX = (1 << 3) | 0;
const EXPLICIT_HASH_KEY_INDEX = (2 << 3) | 0;
const DATA = (3 << 3) | 2;

const digestOf = (message: Uint8Array): Buffer => createHash('md5').update(message).digest();

/** The most that an aggregate adds to its key, and to each of its records. */
export const AGGREGATE_OVERHEAD = MAGIC.length + 3 + DIGEST_BYTES;
export const PART_OVERHEAD = 12;

/**
 * Packs records in the Kinesis Producer Library's format. They share one key, which the outer record must have too:
 * the Kinesis Client Library silently drops an aggregate that holds a key of another shard.
 */
export function packAggregate(partitionKey: string, bodies: readonly Uint8Array[]): Uint8Array {
  const writer = protobuf.Writer.create().uint32(PARTITION_KEY_TABLE).string(partitionKey);
  for (const body of bodies) {
    writer.uint32(RECORDS).fork().uint32(PARTITION_KEY_INDEX).uint32(0).uint32(DATA).bytes(body).ldelim();
  }
  const message = writer.finish();
  return Buffer.concat([MAGIC, message, digestOf(message)]);
}

/** One user record of an aggregate. */
export interface Part {
  readonly data: Uint8Array;
  readonly partitionKey: string | undefined;
  readonly explicitHashKey: string | undefined;
  /** It names a key that the aggregate's tables lack. */
  readonly isDamaged: boolean;
}

/** Parts are made on demand, since one record can hold over a million. */
export interface Aggregate {
  readonly length: number;
  at(index: number): Part;
}

/** Returns nothing for an ordinary record: one without the prefix, a matching digest and a well-formed message. */
export function unpackAggregate(data: Uint8Array): Aggregate | undefined {
  if (data.length <= MAGIC.length + DIGEST_BYTES || !MAGIC.every((byte, at) => data[at] === byte)) return undefined;
  const message = Buffer.from(data.buffer, data.byteOffset + MAGIC.length, data.length - MAGIC.length - DIGEST_BYTES);
  if (!digestOf(message).equals(data.subarray(-DIGEST_BYTES))) return undefined;
  try {
    return readAggregate(protobuf.Reader.create(message));
  } catch {
    return undefined;
  }
}

function readAggregate(reader: protobuf.Reader): Aggregate {
  const keys: string[] = [];
  const hashKeys: string[] = [];
  const starts: number[] = [];
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if (tag === PARTITION_KEY_TABLE) keys.push(reader.string());
    else if (tag === EXPLICIT_HASH_KEY_TABLE) hashKeys.push(reader.string());
    else if (tag === RECORDS) {
      starts.push(reader.pos);
      readPart(reader, keys, hashKeys);
    } else reader.skipType(tag & 7);
  }
  return {
    length: starts.length,
    at(index) {
      reader.pos = starts[index] as number;
      return readPart(reader, keys, hashKeys);
    },
  };
}

function readPart(reader: protobuf.Reader, keys: readonly string[], hashKeys: readonly string[]): Part {
  const end = reader.uint32() + reader.pos;
  let key: number | undefined;
  let hashKey: number | undefined;
  let data: Uint8Array | undefined;
  while (reader.pos < end) {
    const tag = reader.uint32();
    if (tag === PARTITION_KEY_INDEX) key = Number(reader.uint64());
    else if (tag === EXPLICIT_HASH_KEY_INDEX) hashKey = Number(reader.uint64());
    else if (tag === DATA) data = reader.bytes();
    else reader.skipType(tag & 7);
  }
  if (reader.pos > end || key === undefined || data === undefined) throw new RangeError('a malformed part');
  return {
    data,
    partitionKey: keys[key],
    explicitHashKey: hashKey === undefined ? undefined : hashKeys[hashKey],
    isDamaged: key >= keys.length || (hashKey ?? -1) >= hashKeys.length,
  };
}
