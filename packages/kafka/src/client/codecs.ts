import { promisify } from 'node:util';
import { gunzipSync, gzip as gzipAsync } from 'node:zlib';
import { Decompress as ZstdStream } from 'fzstd';
import lz4 from 'lz4js';
import { compress as snappyPack, uncompress as unsnappy } from 'snappyjs';
import { ByteReader } from './bytes.ts';

type Codec = (packed: Buffer, limit: number) => Buffer;

/** The Java client cuts snappy data into blocks, behind this mark and two version numbers. */
const XERIAL_MARK = Buffer.from('\x82SNAPPY\0', 'latin1');

const LZ4 = { mark: 0x184d2204, hasContentSize: 0x08, hasBlockSums: 0x10, isStored: 2 ** 31 };
const ZSTD_SINGLE_SEGMENT = 0x20;

const tooLarge = (limit: number): Error => new RangeError(`it unpacks to more than ${limit} bytes`);

const gzip: Codec = (packed, limit) => gunzipSync(packed, { maxOutputLength: limit });

const snappy: Codec = (packed, limit) => {
  if (!packed.subarray(0, XERIAL_MARK.length).equals(XERIAL_MARK)) return unsnappy(packed, limit);
  const reader = new ByteReader(packed.subarray(XERIAL_MARK.length + 8));
  const blocks: Buffer[] = [];
  for (let room = limit; reader.remaining > 0; ) {
    const block = unsnappy(reader.bytes(reader.int32()) as Buffer, room);
    blocks.push(block);
    room -= block.length;
  }
  return Buffer.concat(blocks);
};

/** lz4js's own frame reader believes any block length, for seconds on end, and misplaces block checksums. */
const lz4Frame: Codec = (packed, limit) => {
  const reader = new ByteReader(packed);
  const word = (): number => packed.readUInt32LE(reader.skip(4));
  if (word() !== LZ4.mark) throw new Error('it is not an lz4 frame');
  const flags = reader.int8();
  const blockBytes = 4 ** (((reader.int8() >> 4) & 7) + 4);
  reader.skip(flags & LZ4.hasContentSize ? 9 : 1);
  const blocks: { bytes: Buffer; isStored: boolean }[] = [];
  for (let length = word(); length !== 0; length = word()) {
    blocks.push({ bytes: reader.bytes(length % LZ4.isStored) as Buffer, isStored: length >= LZ4.isStored });
    if (flags & LZ4.hasBlockSums) reader.skip(4);
  }
  const target = Buffer.alloc(Math.min(blocks.length * blockBytes, 256 * packed.length, limit));
  let size = 0;
  for (const { bytes, isStored } of blocks) {
    if (isStored) bytes.copy(target, size);
    size = isStored ? size + bytes.length : lz4.decompressBlock(bytes, target, 0, bytes.length, size);
    // A block that is cut short gives NaN.
    if (!(size <= target.length)) throw tooLarge(target.length);
  }
  return target.subarray(0, size);
};

/** The decoder allocates whatever window a frame's header asks for, though none need be larger than the output. */
function withBoundedWindow(frame: Buffer, limit: number): Buffer {
  const descriptor = frame.readUInt8(4);
  if (descriptor & ZSTD_SINGLE_SEGMENT) {
    const sizeAt = 5 + ((1 << (descriptor & 3)) >> 1);
    if (frame.readUIntLE(sizeAt, Math.min(1 << (descriptor >> 6), 6)) > limit) throw tooLarge(limit);
    return frame;
  }
  const widest = (Math.ceil(Math.log2(limit)) - 10) << 3;
  return frame.readUInt8(5) > widest ? Buffer.from(frame).fill(widest, 5, 6) : frame;
}

const zstd: Codec = (packed, limit) => {
  const blocks: Uint8Array[] = [];
  let size = 0;
  const stream = new ZstdStream((block) => {
    size += block.length;
    if (size > limit) throw tooLarge(limit);
    blocks.push(block);
  });
  stream.push(withBoundedWindow(packed, limit), true);
  return Buffer.concat(blocks);
};

const CODECS: readonly Codec[] = [(plain) => plain, gzip, snappy, lz4Frame, zstd];

/** Unpacks a batch's records, given the number of its codec, and throws rather than go past `limit` bytes. */
export function decompress(codec: number, packed: Buffer, limit: number): Buffer {
  const unpack = CODECS[codec];
  if (!unpack) throw new Error(`it is compressed with codec ${codec}, which is not gzip, snappy, lz4 or zstd`);
  return unpack(packed, limit);
}

export type Compression = 'none' | 'gzip' | 'snappy';

/** Nothing if packing would not make the records smaller, so that a batch never outgrows its topic's limit. */
export async function compress(how: Compression, plain: Buffer): Promise<{ codec: number; bytes: Buffer } | undefined> {
  if (how === 'none') return undefined;
  const bytes = how === 'gzip' ? await promisify(gzipAsync)(plain) : snappyPack(plain);
  return bytes.length < plain.length ? { codec: CODECS.indexOf(how === 'gzip' ? gzip : snappy), bytes } : undefined;
}
