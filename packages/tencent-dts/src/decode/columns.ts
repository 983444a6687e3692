import {
  asString,
  columnTypeOf,
  type Declared,
  instantOfNanos,
  type MysqlOptions,
  mysqlColumnReader,
  mysqlReader,
  nanosOfInstant,
  refuse,
  type Spelling,
  UTC,
  type ValueReader,
} from '@tailrace/formats/authoring';

const POSTGRES_KINDS: readonly (readonly [RegExp, Declared])[] = [
  [/^bool(ean)?$/, { kind: 'boolean' }],
  [/^(smallint|int2|smallserial)$/, { kind: 'int16' }],
  [/^(integer|int4?|serial)$/, { kind: 'int32' }],
  [/^(bigint|int8|bigserial)$/, { kind: 'int64' }],
  [/^(real|float4)$/, { kind: 'float32' }],
  [/^(double precision|float8?)$/, { kind: 'float64' }],
  [/^(numeric|decimal)$/, { kind: 'decimal' }],
  [/^(text|name|(bp|var)?char|character( varying)?)$/, { kind: 'text' }],
  [/^date$/, { kind: 'date' }],
  [/^time( without time zone)?$/, { kind: 'time' }],
  [/^timestamp( without time zone)?$/, { kind: 'timestamp' }],
  [/^timestamp(tz| with time zone)$/, { kind: 'timestamptz' }],
  [/^bytea$/, { kind: 'bytes' }],
  [/^jsonb?$/, { kind: 'json' }],
  [/^uuid$/, { kind: 'uuid' }],
];

const IN_UTC = ' +00:00';
const ZERO_DATE = '0000-00-00 00:00:00';

const ownBytes = (raw: unknown): Uint8Array =>
  raw instanceof Uint8Array ? new Uint8Array(raw) : refuse('it is not bytes');

/** MySQL stores a value that is none of the labels as the empty string. */
const oneOf = (labels: readonly string[]): ValueReader['read'] => {
  const known = new Set<unknown>(['', ...labels]);
  return (raw) =>
    known.has(raw) ? (raw as string) : refuse('it is none of its labels', "Declare it as 'text' in tables.");
};

/** Readers of cells, by what the source or the user says of a column's type. */
export class ColumnReaders {
  readonly #spelling: Spelling;

  constructor(zeroDates: NonNullable<MysqlOptions['zeroDates']>) {
    this.#spelling = { zeroDates, zone: UTC, bytes: ownBytes, json: asString, text: asString, label: oneOf };
  }

  declared(type: Declared): ValueReader {
    return type.kind === 'timestamptz' ? this.#instant() : mysqlReader(type, this.#spelling);
  }

  mysql(declaration: string): ValueReader {
    const reader = mysqlColumnReader({ declaration, isSentAsText: true, hasZone: true }, this.#spelling);
    const { type } = reader;
    if (type.kind === 'enum') return this.declared(type);
    if (type.kind !== 'timestamptz') return reader;
    // MySQL's zero TIMESTAMP is stored as the epoch, which the type cannot otherwise hold.
    const { read } = this.#instant();
    return {
      type,
      read(raw) {
        const instant = read(raw);
        return instant === '1970-01-01T00:00:00Z' ? reader.read(ZERO_DATE) : instant;
      },
    };
  }

  postgres(declaration: string): ValueReader {
    const name = declaration
      .toLowerCase()
      .replace(/ ?\([\d, ]*\)/, '')
      .trim();
    const type = POSTGRES_KINDS.find(([names]) => names.test(name))?.[1] ?? { kind: 'other' };
    const reader = this.declared(type);
    if (type.kind !== 'boolean') return reader;
    return { type: columnTypeOf(type), read: (raw) => raw === 't' || (raw !== 'f' && reader.read(raw)) };
  }

  #instant(): ValueReader {
    const { read: local } = mysqlReader({ kind: 'timestamp' }, this.#spelling);
    return {
      type: { kind: 'timestamptz' },
      read(raw) {
        const text = asString(raw);
        if (text.startsWith('0000-00-00')) return local(ZERO_DATE);
        if (text.endsWith(IN_UTC)) {
          const clock = local(text.slice(0, -IN_UTC.length));
          return clock && `${clock}Z`;
        }
        return instantOfNanos(nanosOfInstant(text.replace(/ (?=[+-])/, '')));
      },
    };
  }
}
