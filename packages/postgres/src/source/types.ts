import type { ColumnType } from '@tailrace/core';
import type { Session } from './session.ts';
import { arrayParser, PARSERS, type Parser } from './values.ts';

export interface TypeRef {
  readonly typeOid: number;
  readonly typmod: number;
}

export interface ResolvedType {
  readonly type: ColumnType;
  readonly parse: Parser | undefined;
  /** The type's name for a cast, with domains seen through. */
  readonly sql: string;
}

interface TypeRow extends TypeRef {
  readonly name: string;
  readonly sql: string;
  readonly builtIn: boolean;
  readonly base: TypeRef | null;
  readonly element: TypeRef | null;
  readonly labels: string[] | null;
}

// An array of boxes is delimited by semicolons, so it stays text.
const TYPES = `
  select t.oid as "typeOid", w.typmod, t.typname as name, format_type(t.oid, w.typmod) as sql,
    t.typnamespace = 'pg_catalog'::regnamespace as "builtIn",
    case when t.typtype = 'd' then json_build_object('typeOid', t.typbasetype::int8, 'typmod', t.typtypmod) end as base,
    case when t.typtype = 'b' and t.typoutput = 'array_out'::regproc and t.typdelim = ','
      then json_build_object('typeOid', t.typelem::int8, 'typmod', w.typmod) end as element,
    case when t.typtype = 'e' then
      array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder) end as labels
  from unnest($1::oid[], $2::int[]) as w (oid, typmod) join pg_type t on t.oid = w.oid`;

const BUILT_IN: Readonly<Record<string, ColumnType>> = {
  bool: { kind: 'boolean' },
  int2: { kind: 'int16' },
  int4: { kind: 'int32' },
  int8: { kind: 'int64' },
  float4: { kind: 'float32' },
  float8: { kind: 'float64' },
  numeric: { kind: 'decimal' },
  text: { kind: 'text' },
  varchar: { kind: 'text' },
  bpchar: { kind: 'text' },
  name: { kind: 'text' },
  date: { kind: 'date' },
  time: { kind: 'time' },
  timetz: { kind: 'timetz' },
  timestamp: { kind: 'timestamp' },
  timestamptz: { kind: 'timestamptz' },
  interval: { kind: 'interval' },
  bytea: { kind: 'bytes' },
  json: { kind: 'json' },
  jsonb: { kind: 'json' },
  uuid: { kind: 'uuid' },
};

/** For a type that was dropped before the log was read. */
const VANISHED: ResolvedType = { type: { kind: 'other' }, parse: undefined, sql: 'text' };

function scalarType({ name, typmod, builtIn }: TypeRow): ColumnType {
  if (!builtIn) return { kind: name === 'citext' ? 'text' : 'other' };
  const type = BUILT_IN[name] ?? { kind: 'other' };
  const modifier = typmod - 4;
  if (modifier < 0) return type;
  if (type.kind === 'text') return { kind: 'text', length: modifier };
  const [precision, scale] = [modifier >> 16, modifier & 0xffff];
  // A scale that is negative, or above the precision, has no common form.
  return type.kind === 'decimal' && scale <= precision ? { kind: 'decimal', precision, scale } : type;
}

const idOf = ({ typeOid, typmod }: TypeRef): string => `${typeOid}:${typmod}`;

const native = (name: string): Pick<ColumnType, 'native'> => ({ native: { dialect: 'postgres', name } });

/** The server's types, as far as they have been loaded. */
export class Types {
  /** Set when a value had an enum label that its type lacks. The log does not announce new labels. */
  sawNewLabel = false;
  readonly #session: Session;
  readonly #rows = new Map<string, TypeRow>();

  constructor(session: Session) {
    this.#session = session;
  }

  has(ref: TypeRef): boolean {
    return this.#rows.has(idOf(ref));
  }

  /** Reads these types afresh, with those that they are made of. */
  async load(refs: readonly TypeRef[]): Promise<void> {
    const wanted = [...new Map(refs.map((ref) => [idOf(ref), ref])).values()];
    if (wanted.length === 0) return;
    const rows = await this.#session.rows<TypeRow>(TYPES, [wanted.map((r) => r.typeOid), wanted.map((r) => r.typmod)]);
    for (const row of rows) this.#rows.set(idOf(row), row);
    await this.load(rows.flatMap((row) => row.base ?? row.element ?? []));
  }

  resolve(ref: TypeRef): ResolvedType {
    const row = this.#rows.get(idOf(ref));
    if (!row) return VANISHED;
    if (row.base) return this.resolve(row.base);
    const { sql, labels } = row;
    if (row.element) {
      const { type: element, parse } = this.resolve(row.element);
      const name = element.kind === 'array' ? undefined : element.native?.name;
      return { type: { kind: 'array', element, ...(name && native(`${name}[]`)) }, parse: arrayParser(parse), sql };
    }
    if (labels) return { type: { kind: 'enum', labels }, parse: this.#labelWatcher(new Set(labels)), sql };
    const type = scalarType(row);
    return { type: row.builtIn ? { ...type, ...native(sql) } : type, parse: PARSERS[type.kind], sql };
  }

  #labelWatcher(labels: ReadonlySet<string>): Parser {
    return (label) => {
      if (!labels.has(label)) this.sawNewLabel = true;
      return label;
    };
  }
}
