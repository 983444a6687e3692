/** Where a message is going. */
export interface Destination {
  /** The topic's or stream's name. */
  readonly topic: string;
}

/** Where a message came from. */
export interface MessageOrigin extends Destination {
  readonly key: Uint8Array | null;
  /** Unique in the source, and the same on every replay. */
  readonly id: string;
  /** Rises, compared as a string, among the messages of one key. */
  readonly version: string;
  /** Its topic has several partitions or shards, with no order among them. */
  readonly isPartitioned?: boolean;
}

/** Turns records into messages. A throw is one record's fault, unless it is a `TailraceError` of another kind. */
export interface Encoder<T> {
  readonly encode: (record: T, destination: Destination) => Uint8Array | Promise<Uint8Array>;
  /** For a format that has its own form of keys. */
  readonly encodeKey?: (record: T, destination: Destination) => Uint8Array | null | Promise<Uint8Array | null>;
  /** False for a record that has no message in this format, by that format's own rules. */
  readonly carries?: (record: T) => boolean;
}

/** Turns a message into the records that it holds. A throw is that message's fault, with the same exception. */
export interface Decoder<T> {
  readonly decode: (bytes: Uint8Array, origin: MessageOrigin) => readonly T[] | Promise<readonly T[]>;
  /** What a message with a key and no value means. Without this it means nothing, as after a delete's own message. */
  readonly decodeTombstone?: (origin: MessageOrigin) => readonly T[] | Promise<readonly T[]>;
}

export interface Format<T> extends Encoder<T>, Decoder<T> {}
