import type { Row } from '../model/change.ts';
import type { Column, ColumnType, TableSchema } from '../model/schema.ts';
import { fitsType, typeOfValue } from '../model/values.ts';

/** A type without the limits that a function's results need not keep to. */
function loosened(type: ColumnType): ColumnType {
  if (type.kind === 'array') return { kind: 'array', element: loosened(type.element) };
  if (type.kind === 'text' || type.kind === 'decimal') return { kind: type.kind };
  return type;
}

/** Works out the schema of a function's results from the results. It only grows, and is a new object when it does. */
export class MappedSchema {
  #schema: TableSchema;
  readonly #input: TableSchema;
  readonly #declared: Readonly<Record<string, ColumnType | undefined>>;
  readonly #types = new Map<string, ColumnType>();

  constructor(input: TableSchema, key: readonly string[], declared: Readonly<Record<string, ColumnType | undefined>>) {
    this.#input = input;
    this.#declared = declared;
    this.#schema = { ...input, key, columns: [] };
  }

  get current(): TableSchema {
    return this.#schema;
  }

  /** Takes note of a result's columns and values. */
  admit(row: Partial<Row>): void {
    let changed = false;
    for (const name in row) {
      const value = row[name];
      const known = this.#types.get(name);
      if (value === undefined || (known && fitsType(value, known))) continue;
      const type = this.#typeFor(name, value);
      changed ||= type !== known && type.kind !== known?.kind;
      this.#types.set(name, type);
    }
    if (!changed) return;
    const { key } = this.#schema;
    const columns = Array.from(
      this.#types,
      ([name, type]): Column => ({ name, type, nullable: this.#isNullable(name, key) }),
    );
    this.#schema = { ...this.#schema, columns };
  }

  #isNullable(name: string, key: readonly string[]): boolean {
    return !key.includes(name) || (this.#inputColumn(name)?.nullable ?? false);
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
