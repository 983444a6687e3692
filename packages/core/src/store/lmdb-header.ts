import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';

const MAGIC = 0xbeefc0de;
// Offsets in either of the two meta pages that begin a 64-bit data file.
const MAGIC_AT = 24;
const PAGE_SIZE_AT = 48;
const ROOT_PAGES_AT = [88, 136];
const HEADER_LENGTH = 160;
const NO_PAGE = 2n ** 64n - 1n;

/** Why a data file cannot be LMDB's, if so. LMDB trusts the file that it maps, and crashes the process on a bad one. */
export function findHeaderDamage(path: string): string | undefined {
  if (!existsSync(path)) return undefined;
  const file = openSync(path, 'r');
  try {
    if (fstatSync(file).size === 0) return undefined;
    const headers = readHeaders(file);
    const damage = headers.map((header) => damageShownBy(header, file)).find(Boolean);
    // If another process has committed meanwhile, the pages that were looked at may have been used again.
    return damage && isDeepStrictEqual(readHeaders(file), headers) ? damage : undefined;
  } finally {
    closeSync(file);
  }
}

function readAt(file: number, position: number | bigint, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(file, bytes, 0, length, position);
  return bytes;
}

function readHeaders(file: number): Buffer[] {
  const first = readAt(file, 0, HEADER_LENGTH);
  return [first, readAt(file, first.readUInt32LE(PAGE_SIZE_AT), HEADER_LENGTH)];
}

function damageShownBy(header: Buffer, file: number): string | undefined {
  if (header.readUInt32LE(MAGIC_AT) !== MAGIC) return 'its header is not that of an LMDB file';
  const pageSize = BigInt(Math.max(header.readUInt32LE(PAGE_SIZE_AT), 1));
  const roots = ROOT_PAGES_AT.map((at) => header.readBigUInt64LE(at)).filter((root) => root !== NO_PAGE);
  if (roots.some((root) => root >= fstatSync(file, { bigint: true }).size / pageSize)) return 'it has been cut short';
  // A page begins with its own number.
  const isOverwritten = (root: bigint): boolean => readAt(file, root * pageSize, 8).readBigUInt64LE() !== root;
  return roots.some(isOverwritten) ? 'a root page has been overwritten' : undefined;
}
