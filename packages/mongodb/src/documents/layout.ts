import type { Change, ColumnType, Row, TableSchema, Undecodable, Value } from '@tailrace/core';
import { TailraceError } from '@tailrace/core';
import { BSONType } from 'mongodb';
import { type ColumnOption, EXTRA, type FieldType } from '../options.ts';
import { type Field, fieldNamed, fieldsOf, idIn } from './fields.ts';
import { documentJson, type Hidden, hiddenBelow, isHidden } from './json.ts';
import { idText, READERS } from './values.ts';

export interface LayoutOptions {
  readonly table: string;
  readonly columns: Readonly<Record<string, ColumnOption>>;
  readonly hidden: Hidden;
  readonly keepsMismatches: boolean;
  readonly hasImages: boolean;
  readonly imagesSetting: string;
}

interface Mapped {
  readonly name: string;
  readonly type: FieldType;
  readonly path: readonly string[];
  readonly hidden: Hidden;
}

const TYPE_NAMES = new Map<number, string>(Object.entries(BSONType).map(([name, type]) => [type & 0xff, name]));

/** The BSON behind each key, which a backfill needs in order to place it. */
const ids = new WeakMap<object, Field>();

/**
 * A document that makes no row still has a place in a backfill, where a later change may mend it. So it travels as a
 * row whose `_extra` is the document's bytes, until `undecodableOf` takes it out.
 */
const faults = new WeakMap<Uint8Array, TailraceError>();

export function idBehind(key: object): Field {
  const id = ids.get(key);
  if (!id) throw new Error('The key is not that of a document');
  return id;
}

export const isFaulty = (row: Row): boolean => row[EXTRA] instanceof Uint8Array;

export function undecodableOf({ after, before, table, key }: Change): Undecodable | undefined {
  const bytes = (after ?? before)?.[EXTRA];
  if (!(bytes instanceof Uint8Array)) return undefined;
  return { bytes, position: `${table}, _id ${key?._id}`, error: faults.get(bytes) };
}

const columnType = (type: FieldType): ColumnType =>
  type === 'objectId' ? { kind: 'text', length: 24 } : { kind: type };

/** Stops at an array, which holds several values where a column takes one. */
function fieldAt(fields: readonly Field[], [name = '', ...rest]: readonly string[]): Field | 'array' | undefined {
  const field = fieldNamed(fields, name);
  if (!field || rest.length === 0) return field;
  if (field.type === BSONType.array) return 'array';
  return field.type === BSONType.object ? fieldAt(fieldsOf(field.bytes), rest) : undefined;
}

/** How one collection's documents become rows. It depends on the options alone, never on the data. */
export class Layout {
  readonly schema: TableSchema;
  /** For a change whose before image the server did not keep. */
  readonly schemaWithoutImages: TableSchema;
  /** Columns whose field `exclude` hides. */
  readonly contradictions: readonly string[];
  /** What rows depend on, to tell when the options were edited. */
  readonly shape: string;
  readonly #options: LayoutOptions;
  readonly #idType: FieldType | undefined;
  readonly #mapped: readonly Mapped[];

  constructor(options: LayoutOptions) {
    const { _id, ...columns } = options.columns;
    this.#options = options;
    this.#idType = typeof _id === 'string' ? _id : undefined;
    this.#mapped = Object.entries(columns).map(([name, column]) => {
      const [type, path] = typeof column === 'string' ? [column, [name]] : [column.type, column.field.split('.')];
      return { name, type, path, hidden: path.reduce(hiddenBelow, options.hidden) };
    });
    this.contradictions = this.#mapped
      .filter(({ path }) => path.some((_, i) => isHidden(options.hidden, path.slice(0, i + 1).join('.'))))
      .map(({ name }) => name);
    const mappings = this.#mapped.map(({ name, type, path }) => JSON.stringify([name, type, path]));
    this.shape = JSON.stringify([_id, mappings.sort(), [...new Set(options.hidden)].sort()]);
    this.schemaWithoutImages = {
      columns: [
        { name: '_id', type: columnType(this.#idType ?? 'text'), nullable: false },
        ...this.#mapped.map(({ name, type }) => ({ name, type: columnType(type), nullable: true })),
        { name: EXTRA, type: { kind: 'json' }, nullable: true },
      ],
      key: ['_id'],
      fullImages: false,
      fullImagesSetting: options.imagesSetting,
    };
    const { columns: all, key } = this.schemaWithoutImages;
    this.schema = options.hasImages ? { columns: all, key, fullImages: true } : this.schemaWithoutImages;
  }

  keyOf(id: Field): Row {
    const key = { _id: this.#declaredId(id) ?? idText(id) };
    ids.set(key, id);
    return key;
  }

  /** What a delete says of its row when the server kept no image. */
  keyImage(id: Field): Row {
    return this.#idFits(id) ? this.keyOf(id) : this.rowOf([id]);
  }

  rowOf(fields: readonly Field[]): Row {
    const { hidden, keepsMismatches } = this.#options;
    const id = idIn(fields);
    const row: Row = { _id: this.#declaredId(id) ?? idText(id) };
    const taken = new Set([id]);
    let fault = this.#idFits(id) ? undefined : this.#mismatch('_id', this.#idType, id);
    for (const column of this.#mapped) {
      const field = fieldAt(fields, column.path);
      let value: Value | undefined = null;
      if (field === 'array') value = undefined;
      else if (field && field.type !== BSONType.null) value = READERS[column.type](field, column.hidden);
      row[column.name] = value ?? null;
      if (!field) continue;
      if (value !== undefined && field !== 'array') taken.add(field);
      else if (!keepsMismatches) fault ??= this.#mismatch(column.name, column.type, field);
    }
    if (fault) {
      const bytes = Buffer.from(documentJson(fields, hidden));
      faults.set(bytes, fault);
      row[EXTRA] = bytes;
    } else {
      const others = fields.filter((field) => !taken.has(field) && !isHidden(hidden, field.name));
      row[EXTRA] = others.length > 0 ? documentJson(others, hidden) : null;
    }
    return row;
  }

  #declaredId(id: Field): Value | undefined {
    return this.#idType && READERS[this.#idType](id, []);
  }

  #idFits(id: Field): boolean {
    return !this.#idType || this.#declaredId(id) !== undefined;
  }

  #mismatch(column: string, type: FieldType | undefined, field: Field | 'array'): TailraceError {
    const found = field === 'array' ? field : TYPE_NAMES.get(field.type);
    const problem = `column "${column}" of ${this.#options.table} is ${type}, and cannot hold this ${found} value`;
    const remedy =
      column === '_id'
        ? 'Take _id out of columns, so that it takes ids of every type.'
        : `Give the column another type, such as json, or set onMismatch: 'extra' to keep such values in ${EXTRA}.`;
    return new TailraceError('record', problem, { remedy });
  }
}
