// Replies that kafkajs does not know, or of which it drops what a reader needs.
import { ByteReader } from './bytes.ts';
import type { FetchedPartition, MetadataResponse } from './protocol.ts';

const NO_BYTES = Buffer.alloc(0);

/** Metadata, version 10: the first with topic ids, by which a recreated topic is told from the old one. */
export function readMetadata(payload: Buffer): MetadataResponse {
  const reader = new ByteReader(payload);
  const text = (): string => reader.text(reader.unsigned() - 1);
  const skipTags = (): void =>
    void reader.list(reader.unsigned(), () => {
      reader.unsigned();
      reader.skip(reader.unsigned());
    });
  const list = <T>(read: () => T): T[] =>
    reader.list(reader.unsigned() - 1, () => {
      const item = read();
      skipTags();
      return item;
    });
  const nodes = (): number[] => reader.list(reader.unsigned() - 1, reader.int32);

  skipTags();
  reader.skip(4);
  return {
    brokers: list(() => ({ nodeId: reader.int32(), host: text(), port: reader.int32(), rack: text() })),
    clusterId: text(),
    controllerId: reader.int32(),
    topicMetadata: list(() => ({
      topicErrorCode: reader.int16(),
      topic: text(),
      topicId: reader.bytes(16)?.toString('base64url').replace(/^A+$/, '') || undefined,
      isInternal: reader.int8() !== 0,
      partitionMetadata: list(() => ({
        errorCode: reader.int16(),
        partitionId: reader.int32(),
        leader: reader.int32(),
        leaderEpoch: reader.int32(),
        replicas: nodes(),
        inSync: nodes(),
        offline: nodes(),
      })),
      allowedOperations: reader.int32(),
    })),
  };
}

export interface FetchReply {
  readonly clientSideThrottleTime: number;
  readonly errorCode: number;
  readonly partitions: FetchedPartition[];
}

/** Fetch, versions 4 to 11. The batches stay packed, so that they can be unpacked one at a time and within a limit. */
export function readFetch(payload: Buffer, version: number): FetchReply {
  const reader = new ByteReader(payload);
  const throttleTime = reader.int32();
  const errorCode = version >= 7 ? reader.int16() : 0;
  if (version >= 7) reader.skip(4);
  const readPartition = (topic: string): FetchedPartition => {
    const [partition, errorCode] = [reader.int32(), reader.int16()];
    reader.skip(version >= 5 ? 24 : 16);
    const aborted = reader.list(reader.int32(), () => ({ producerId: reader.int64(), firstOffset: reader.int64() }));
    if (version >= 11) reader.skip(4);
    return { topic, partition, errorCode, aborted, batches: reader.bytes(reader.int32()) ?? NO_BYTES };
  };
  const topics = reader.list(reader.int32(), () => {
    const topic = reader.text(reader.int16());
    return reader.list(reader.int32(), () => readPartition(topic));
  });
  return { clientSideThrottleTime: version >= 8 ? throttleTime : 0, errorCode, partitions: topics.flat() };
}

/** OffsetDelete, version 0: every error code in it. */
export function readOffsetDelete(payload: Buffer): number[] {
  const reader = new ByteReader(payload);
  const overall = reader.int16();
  reader.skip(4);
  const topics = reader.list(reader.int32(), () => {
    reader.skip(reader.int16());
    return reader.list(reader.int32(), () => {
      reader.skip(4);
      return reader.int16();
    });
  });
  return [overall, ...topics.flat()];
}
