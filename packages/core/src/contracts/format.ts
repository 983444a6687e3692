/** Turns records into message bodies. A throw is one record's fault. */
export interface Encoder<T> {
  readonly encode: (record: T) => Uint8Array | Promise<Uint8Array>;
}

/** Turns a message body into the records that it holds. A throw is one message's fault. */
export interface Decoder<T> {
  readonly decode: (bytes: Uint8Array) => readonly T[] | Promise<readonly T[]>;
}

export interface Format<T> extends Encoder<T>, Decoder<T> {}
