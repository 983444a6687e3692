import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';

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
    let offset = 0;
    for (let page = 0; page < 2; page++) {
      const header = Buffer.alloc(HEADER_LENGTH);
      readSync(file, header, 0, HEADER_LENGTH, offset);
      if (header.readUInt32LE(MAGIC_AT) !== MAGIC) return 'its header is not that of an LMDB file';
      offset = header.readUInt32LE(PAGE_SIZE_AT);
      const pages = BigInt(Math.floor(fstatSync(file).size / Math.max(offset, 1)));
      const roots = ROOT_PAGES_AT.map((at) => header.readBigUInt64LE(at));
      if (roots.some((root) => root !== NO_PAGE && root >= pages)) return 'it has been cut short';
    }
    return undefined;
  } finally {
    closeSync(file);
  }
}
