import type { Row } from '../model/change.ts';
import type { Column, ColumnType, TableSchema } from '../model/schema.ts';
import { fitsType, typeOfValue } from '../model/values.ts';

export type DeclaredTypes = Readonly<Record<string, ColumnType | undefined>>;

/** A type without the limits that a function's results need not keep to. */
function loosened(type: ColumnType): ColumnType {
  if (type.kind === 'array') return { kind: 'array', element: loosened(type.element) };
  if (type.kind === 'text' || type.kind === 'decimal') return { kind: type.kind };
  return type;
}

/** Works out the schema of a function's results from the results. It is a new object whenever it changes. */
export class MappedSchema {
  current: TableSchema;
  readonly #input: TableSchema;
  readonly #declared: DeclaredTypes;
  readonly #types = new Map<string, ColumnType>();
  #hasSeenWholeRow = false;

  constructor(input: TableSchema, key: readonly string[], declared: DeclaredTypes) {
    this.#input = input;
    this.#declared = declared;
    this.current = { ...input, key, columns: [] };
  }

  /** Takes note of the result for a whole row, and returns it with NULL for each column that it leaves out. */
  admitWhole(row: Partial<Row>): Row {
    const isFirst = !this.#hasSeenWholeRow;
    this.#hasSeenWholeRow = true;
    if (this.#learn(row) || isFirst) this.#publish();
    // Left absent, such a column would keep a stale value in the target.
    if (this.current.columns.every(({ name }) => row[name] !== undefined)) return row as Row;
    return Object.fromEntries(this.current.columns.map(({ name }) => [name, row[name] ?? null]));
  }

  /** Takes note of the result for an image with absent columns, and returns it with NULL in place of undefined. */
  admitPart(row: Partial<Row>): Partial<Row> {
    if (this.#learn(row)) this.#publish();
    return Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value ?? null]));
  }

  #learn(row: Partial<Row>): boolean {
    let changed = false;
    for (const name of Object.keys(row)) {
      const value = row[name] ?? null;
      const known = this.#types.get(name);
      if (known && fitsType(value, known)) continue;
      const type = this.#typeFor(name, value);
      changed ||= type.kind !== known?.kind;
      this.#types.set(name, type);
    }
    return changed;
  }

  #publish(): void {
    const types = new Map(this.#types);
    // Until a whole row has shown which columns the function passes on, a part must not pass for whole.
    if (!this.#hasSeenWholeRow) {
      for (const { name } of this.#input.columns) if (!types.has(name)) types.set(name, { kind: 'unknown' });
    }
    const isNullable = (name: string): boolean =>
      !this.current.key.includes(name) || (this.#inputColumn(name)?.nullable ?? false);
    const columns = Array.from(types, ([name, type]): Column => ({ name, type, nullable: isNullable(name) }));
    this.current = { ...this.current, columns };
  }

  #typeFor(name: string, value: unknown): ColumnType {
    const declared = Object.hasOwn(this.#declared, name) ? this.#declared[name] : undefined;
    if (declared) return declared;
    const inherited = this.#inputColumn(name)?.type;
    return inherited && fitsType(value, loosened(inherited)) ? loosened(inherited) : typeOfValue(value);
  }

  #inputColumn(name: string): Column | undefined {
    return this.#input.columns.find((column) => column.name === name);
  }
}
