/** A record with what Kafka knows of its message. It is plain data, so it can be stored and staged. */
export interface KafkaMessage<T, Key = string, Headers = Record<string, string | null>> {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
  /** An ISO string in UTC; null if the message has no time. */
  readonly time: string | null;
  readonly key: Key | null;
  readonly headers: Headers;
  /** Null for a tombstone. */
  readonly value: T | null;
}

export type HeaderList = readonly (readonly [name: string, value: Uint8Array | null])[];

/** The same with the key and headers as they were sent. Headers keep their order, and a name can repeat. */
export type BinaryKafkaMessage<T> = KafkaMessage<T, Uint8Array, HeaderList>;

export type Headers = Readonly<Record<string, string | Uint8Array | null>> | HeaderList;

/** What a sink with `envelope` takes. A message from a source fits. */
export interface OutgoingKafkaMessage<T> {
  readonly key?: string | Uint8Array | null | undefined;
  readonly headers?: Headers | undefined;
  /** An ISO string. Default: now. */
  readonly time?: string | null | undefined;
  /** Null for a tombstone. */
  readonly value: T | null;
}
