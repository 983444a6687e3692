import { createHash } from 'node:crypto';
import protobuf from 'protobufjs/minimal.js';

const MAGIC = Uint8Array.of(0xf3, 0x89, 0x9a, 0xc2);
const DIGEST_BYTES = 16;

// Protobuf tags: the field's number, then 0 for an integer or 2 for a length and bytes.
const PARTITION_KEY_TABLE = (1 << 3) | 2;
const RECORDS = (3 << 3) | 2;
const PARTITION_KEY_INDEX = (1 << 3) | 0;
const DATA = (3 << 3) | 2;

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
  return Buffer.concat([MAGIC, message, createHash('md5').update(message).digest()]);
}
