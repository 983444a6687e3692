import { type Field, isMembers, type Members, memberOf, quoted, refuse, within } from '@tailrace/formats/authoring';
import { type Cell, type Count, countOf, type Entry, type EntryKind, type Rows, type SentColumn } from './entry.ts';

// The JSON and Avro formats send the same record, with one row in it, and differ in its values.

export type CellReader = (raw: unknown, field: Field) => Cell;

const KINDS: Readonly<Record<string, EntryKind>> = {
  INSERT: 'insert',
  UPDATE: 'update',
  DELETE: 'delete',
  DDL: 'ddl',
  BEGIN: 'begin',
  COMMIT: 'commit',
  ROLLBACK: 'rollback',
  HEARTBEAT: 'heartbeat',
  CHECKPOINT: 'checkpoint',
};

const FOLDS_NAMES: Readonly<Record<string, boolean>> = { 0: false, 1: true, false: false, true: true };

const isMissing = (raw: unknown): raw is null | undefined => raw === null || raw === undefined;

function text(raw: unknown, name: string): string {
  if (typeof raw === 'string') return raw;
  return isMissing(raw) ? '' : refuse(`its ${name} is not text`);
}

function count(raw: unknown, name: string): Count {
  if (isMissing(raw) || raw === '') return 0;
  if ((typeof raw === 'bigint' || Number.isSafeInteger(raw)) && (raw as Count) >= 0) return countOf(raw as Count);
  if (typeof raw === 'string' && /^\d{1,15}$/.test(raw)) return Number(raw);
  // A position may be followed by the number of its file.
  const digits = typeof raw === 'string' ? /^(\d{1,20})(?:@\d+)?$/.exec(raw)?.[1] : undefined;
  return digits === undefined ? refuse(`its ${name} is not a whole number`) : countOf(digits);
}

const isColumn = (raw: unknown): raw is SentColumn =>
  isMembers(raw) && typeof raw.name === 'string' && typeof raw.originalType === 'string';

/** The Avro rows of one table share a list, which needs checking only once. */
let checked: readonly SentColumn[] = [];

function columnsOf({ columns, pkNames }: Members): readonly SentColumn[] {
  if (columns === checked) return checked;
  if (!Array.isArray(columns) || columns.length === 0 || !columns.every(isColumn)) {
    return refuse('its columns are not a list of { name, originalType, isKey }');
  }
  if (columns.every(({ isKey }) => typeof isKey === 'boolean')) {
    checked = columns;
    return columns;
  }
  const key: unknown[] = Array.isArray(pkNames) ? pkNames : refuse('it has neither isKey for each column nor pkNames');
  return columns.map(({ name, originalType }) => ({ name, originalType, isKey: key.includes(name) }));
}

class OneRow implements Rows {
  readonly count = 1;
  readonly digest = 0;
  readonly columns: readonly SentColumn[];
  readonly #old: unknown;
  readonly #new: unknown;
  readonly #read: CellReader;

  constructor(record: Members, read: CellReader) {
    this.columns = columnsOf(record);
    this.#old = record.oldColumns;
    this.#new = record.newColumns;
    this.#read = read;
  }

  cells(_row: number, image: 'old' | 'new', fields: readonly Field[]): Cell[] {
    const values = (image === 'old' ? this.#old : this.#new) ?? [];
    if (!Array.isArray(values)) return refuse(`its ${image}Columns is not a list`);
    return values.map((raw, index) => {
      const field = fields[index] ?? refuse(`it has more values than its ${fields.length} columns`);
      try {
        return raw === null ? null : this.#read(raw, field);
      } catch (error) {
        throw within(`column ${quoted(field.name)}`, error);
      }
    });
  }
}

function foldsNames(tags: unknown): boolean | undefined {
  return memberOf(FOLDS_NAMES, String(Object(tags).lowerCaseTableNames));
}

export class RecordEntry implements Entry {
  readonly kind: EntryKind;
  readonly sequence: Count;
  readonly file: string;
  readonly position: Count;
  readonly time: number;
  readonly isPostgres: boolean;
  readonly server: number;
  readonly gtid: string;
  readonly transaction: string;
  readonly database: string;
  readonly table: string;
  readonly statement: string;
  readonly foldsNames: boolean | undefined;
  readonly rows: Rows | undefined;
  readonly size: number;
  readonly bytes: Buffer;

  constructor(record: unknown, bytes: Buffer, read: CellReader) {
    if (!isMembers(record) || typeof record.messageType !== 'string') {
      refuse('it is not a record with a messageType', "Check that the format option is the task's format.");
    }
    const { messageType, transactionId } = record;
    const kind =
      memberOf(KINDS, messageType) ??
      memberOf(KINDS, messageType.toUpperCase()) ??
      refuse(`its type ${quoted(messageType)} is unknown`);
    if (count(record.version, 'version') > 1) refuse('its version is above 1, the only one that is known');
    if (count(record.total, 'total') > 1) refuse('it is a part of a split record, which this format should not have');
    const time = count(record.timestamp, 'timestamp');
    if (time >= 2 ** 32) refuse('its timestamp is not a count of seconds');
    this.kind = kind;
    this.sequence = count(record.id, 'id');
    this.file = text(record.fileName, 'fileName');
    this.position = count(record.position, 'position');
    this.time = Number(time);
    this.isPostgres = false;
    this.server = Number(count(record.serverId, 'serverId'));
    this.gtid = text(record.gtid, 'gtid');
    this.transaction = String(transactionId ?? '');
    this.database = text(record.schemaName, 'schemaName');
    this.table = text(record.tableName, 'tableName');
    this.statement = text(record.sql, 'sql');
    this.foldsNames = kind === 'ddl' ? foldsNames(record.tags) : undefined;
    this.rows = kind === 'insert' || kind === 'update' || kind === 'delete' ? new OneRow(record, read) : undefined;
    this.size = bytes.length;
    this.bytes = bytes;
  }
}

/** A TIMESTAMP as the Protobuf format spells it. */
export function instantText(seconds: number, microseconds: number): string {
  if (!(seconds >= 0 && seconds < 2 ** 32)) refuse('it is outside the range of a TIMESTAMP');
  return `${new Date(seconds * 1000).toISOString().slice(0, 19)}${fractionText(microseconds)} +00:00`;
}

export const fractionText = (microseconds: number): string =>
  microseconds === 0 ? '' : `.${String(microseconds).padStart(6, '0')}`;
