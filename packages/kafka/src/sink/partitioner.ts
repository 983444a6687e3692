const [SEED, MIX] = [0x9747b28c, 0x5bd1e995];

/** kafkajs computes the same with bigints, many times more slowly. */
function murmur2(key: Buffer): number {
  const tail = key.length & ~3;
  let hash = SEED ^ key.length;
  for (let at = 0; at < tail; at += 4) {
    const word = Math.imul(key.readInt32LE(at), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (tail < key.length) hash = Math.imul(hash ^ key.readUIntLE(tail, key.length - tail), MIX);
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return hash ^ (hash >>> 15);
}

/** As the Java client does it. */
export const partitionFor = (key: Buffer, partitions: number): number => (murmur2(key) & 0x7fffffff) % partitions;
