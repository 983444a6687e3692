import type { TableSchema } from '@tailrace/core';
import { LRUCache } from 'lru-cache';
import { asBoolean, asString, isNumeric, type Members, memberOf, numeralOf, printExactly } from '../values/carriers.ts';
import { plainDecimal } from '../values/decimal.ts';
import { askFor, quoted, refuse } from '../values/faults.ts';
import { type ChangeSettings, Declarations, type Declared } from './declared.ts';
import { type Field, inColumn, Layout, tablesOption, type ValueReader } from './layout.ts';

const MAX_COLUMNS = 10_000;
/** Each cache holds about this many columns, so that no stream of odd messages can fill memory. */
const CACHED_COLUMNS = 200_000;
const CHARACTERS_PER_COLUMN = 200;

// Every number is a decimal, since the next may be a fraction or too long for a double.
const INFERRED = {
  boolean: { type: { kind: 'boolean' }, read: asBoolean },
  text: { type: { kind: 'text' }, read: asString },
  decimal: { type: { kind: 'decimal' }, read: (raw) => plainDecimal(numeralOf(raw)) },
  json: { type: { kind: 'json' }, read: printExactly },
  unknown: { type: { kind: 'unknown' }, read: () => refuse('its type is not known') },
} as const satisfies Record<string, ValueReader>;

type InferredKind = keyof typeof INFERRED;

function kindOf(raw: unknown): InferredKind {
  if (raw === null || raw === undefined) return 'unknown';
  if (isNumeric(raw)) return 'decimal';
  return typeof raw === 'string' ? 'text' : typeof raw === 'boolean' ? 'boolean' : 'json';
}

/** A column as a message describes it. */
export interface Described {
  readonly name: string;
  readonly nullable?: boolean | undefined;
  readonly reader?: (() => ValueReader) | undefined;
}

export interface Shape extends Pick<TableSchema, 'key' | 'fullImages' | 'fullImagesSetting'> {
  readonly table: string;
  /** Whether a message may leave columns unnamed. The declared ones then belong to the table all the same. */
  readonly omitsColumns?: boolean | undefined;
}

function cache<V extends object>(columnsOf: (value: V) => number): LRUCache<string, V> {
  return new LRUCache<string, V>({
    maxSize: CACHED_COLUMNS,
    sizeCalculation: (value, key) => 5 + columnsOf(value) + Math.floor(key.length / CHARACTERS_PER_COLUMN),
  });
}

/** The layouts of the tables that one format has met. Changes of one version of a table share one schema object. */
export class Layouts {
  readonly declared: Declarations;
  readonly #infers: boolean;
  readonly #readerOf: (type: Declared) => ValueReader;
  readonly #bySignature = cache<Layout>(({ fields }) => fields.size);
  readonly #latest = cache<Layout>(({ fields }) => fields.size);
  readonly #schemas = cache<TableSchema>(({ columns }) => columns.length);

  constructor(settings: ChangeSettings, readerOf: (type: Declared) => ValueReader) {
    this.declared = new Declarations(settings);
    this.#infers = settings.inferTypes;
    this.#readerOf = readerOf;
  }

  /** The layout of the table's last whole row. */
  latest(table: string): Layout | undefined {
    return this.#latest.get(table);
  }

  get tables(): string[] {
    return [...new Set([...this.#latest.keys(), ...this.declared.names])];
  }

  /** For a message with types. Messages of one `signature` must have the same columns. */
  typed(shape: Shape, signature: unknown, describe: () => readonly Described[]): Layout {
    return this.#remember(this.#cached(shape, signature, describe));
  }

  /** For a message without types. `row` names the columns. */
  untyped(shape: Shape, row: Members, before?: Members | null): Layout {
    const names = Object.keys(row);
    const kinds = this.#infers ? names.map((name) => this.#infer(shape.table, name, row, before)) : undefined;
    const describe = (): Described[] =>
      names.map((name, i) => ({ name, reader: kinds && (() => INFERRED[kinds[i] as InferredKind]) }));
    return this.#remember(this.#cached(shape, [names, kinds], describe));
  }

  /** For a message that shows no more than a key, before any row of its table has been seen. */
  fromKey(shape: Shape, described: readonly Described[], values: Members): Layout {
    const others = this.declared.columnNames(shape.table).filter((name) => !shape.key.includes(name));
    const key = shape.key.map((name) => {
      const inferred = this.#infers ? () => INFERRED[kindOf(memberOf(values, name))] : undefined;
      return described.find((column) => column.name === name) ?? { name, reader: inferred };
    });
    return this.#build(shape, [...key, ...others.map((name) => ({ name }))]);
  }

  /** For a truncate, which shows nothing of its table. */
  orEmpty(table: string): Layout {
    return this.latest(table) ?? this.#build({ table, key: [], fullImages: true }, []);
  }

  #infer(table: string, name: string, row: Members, before: Members | null | undefined): InferredKind {
    if (this.declared.type(table, name)) return 'unknown';
    const kind = kindOf(row[name] ?? (before && memberOf(before, name)));
    if (kind !== 'unknown') return kind;
    const last = this.#latest.peek(table)?.fields.get(name)?.type.kind ?? kind;
    return last in INFERRED ? (last as InferredKind) : kind;
  }

  #remember(layout: Layout): Layout {
    if (this.#latest.get(layout.table) !== layout) this.#latest.set(layout.table, layout);
    return layout;
  }

  #cached(shape: Shape, signature: unknown, describe: () => readonly Described[]): Layout {
    const id = JSON.stringify([shape.table, shape.key, shape.fullImages, signature]);
    const known = this.#bySignature.get(id);
    if (known) return known;
    const layout = this.#build(shape, shape.omitsColumns ? this.#withDeclared(shape.table, describe()) : describe());
    this.#bySignature.set(id, layout);
    return layout;
  }

  #withDeclared(table: string, described: readonly Described[]): Described[] {
    const columns = new Map<string, Described>(this.declared.columnNames(table).map((name) => [name, { name }]));
    for (const column of described) columns.set(column.name, column);
    return [...columns.values()];
  }

  #build({ table, key, fullImages, fullImagesSetting }: Shape, described: readonly Described[]): Layout {
    if (described.length > MAX_COLUMNS) refuse(`it gives ${quoted(table)} more than ${MAX_COLUMNS} columns`);
    const keyNames = new Set(key);
    this.#checkKey(table, keyNames, described);
    this.#checkTypes(table, described);
    const fields = described.map(({ name, nullable = !keyNames.has(name), reader }): Field => {
      const declared = this.declared.type(table, name);
      try {
        return { name, nullable, ...((declared ? this.#readerOf(declared) : reader?.()) as ValueReader) };
      } catch (error) {
        throw inColumn(table, name, error);
      }
    });
    const columns = fields.map(({ name, type, nullable }) => ({ name, type, nullable }));
    const built = { columns, key, fullImages, ...(!fullImages && fullImagesSetting && { fullImagesSetting }) };
    const id = JSON.stringify([table, built]);
    const schema = this.#schemas.get(id) ?? built;
    this.#schemas.set(id, schema);
    return new Layout(table, schema, fields);
  }

  #checkKey(table: string, key: ReadonlySet<string>, described: readonly Described[]): void {
    const names = new Set(described.map(({ name }) => name));
    const stray = [...key].find((name) => !names.has(name));
    if (stray === undefined) return;
    const remedy = `If the key is wrong, give the format ${tablesOption(table, 'key: [...]')}.`;
    refuse(`its row of ${quoted(table)} lacks key column ${quoted(stray)}`, remedy);
  }

  #checkTypes(table: string, described: readonly Described[]): void {
    const untyped = described.filter(({ name, reader }) => !reader && !this.declared.type(table, name));
    if (untyped.length === 0) return;
    const names = untyped.slice(0, 20).map(({ name }) => quoted(name));
    askFor(
      `the messages of ${quoted(table)} do not give the type of ${names.join(', ')}${untyped.length > 20 ? ' and more' : ''}`,
      `Give the format ${tablesOption(table, `columns: { ${names[0]}: 'text' }`)}, or inferTypes: true to take values as JSON shows them.`,
    );
  }
}
