import type { Field } from '@tailrace/formats/authoring';

/** An unsigned 64-bit integer: a number wherever one is exact, so that equal counts are `===`. */
export type Count = number | bigint;

export function countOf(value: bigint | number | string): Count {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : BigInt(value);
}

export type RowKind = 'insert' | 'update' | 'delete';
export type EntryKind = RowKind | 'begin' | 'commit' | 'rollback' | 'ddl' | 'heartbeat' | 'checkpoint' | 'unknown';

/** Where an event stands at the source. What the service did not send is 0 or empty. */
export interface Place {
  /** The service's own count of events. */
  readonly sequence: Count;
  readonly file: string;
  readonly position: Count;
  /** Seconds since 1970. */
  readonly time: number;
}

/** What something was decoded from. Its bytes are asked for only if it is at fault. */
export interface Packed {
  readonly size: number;
  readonly bytes: Buffer;
}

/** One event of the source's log, whatever the format. */
export interface Entry extends Place, Packed {
  readonly kind: EntryKind;
  readonly isPostgres: boolean;
  readonly server: number;
  readonly gtid: string;
  readonly transaction: string;
  readonly database: string;
  readonly table: string;
  readonly statement: string;
  /** Whether the server keeps table names in lower case, if the message says. */
  readonly foldsNames: boolean | undefined;
  readonly rows: Rows | undefined;
}

export interface SentColumn {
  readonly name: string;
  readonly originalType: string;
  readonly isKey: boolean;
}

/** Bytes for a binary column, else text in the Protobuf format's spelling or an integer. Undefined if not sent. */
export type Cell = string | number | Uint8Array | null | undefined;

/** The charset `binary` says nothing of a column that holds text. UTF-8 is the one reading that can be checked. */
export const textCharset = (sent: string): string => (sent === '' || sent === 'binary' ? 'utf8' : sent);

/** An entry's rows. They stay packed until they are needed, which those of a repeated entry never are. */
export interface Rows {
  readonly count: number;
  readonly columns: readonly SentColumn[];
  /** Tells these rows from others at the same place in the log; 0 if that cannot be done. */
  readonly digest: number;
  /** One cell for each field, or none if the row has no such image. */
  cells(row: number, image: 'old' | 'new', fields: readonly Field[]): Cell[];
}

/** One Kafka message, which may hold only a part of what the service packed. */
export interface Segment {
  readonly index: number;
  readonly total: number;
  readonly data: Buffer;
}

export interface WireFormat {
  segment(value: Buffer): Segment;
  entries(data: Buffer): Entry[];
}
