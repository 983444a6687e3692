import type { ColumnDef, Constraint, CreateStmt, DefElem, Node } from 'libpg-query';
import { constant } from '../expressions/index.ts';
import { BindError, isComparable, typeFromAst, types, unsupported } from '../values/index.ts';
import type { ColumnDefinition, EventTime, TableDefinition } from './catalog.ts';
import { locationOf, namesOf, parseStatements } from './parse.ts';
import { lengthOfTime } from './time-windows.ts';

export interface DeclaredColumn extends ColumnDefinition {
  /** For `generated always as (record.a.b) stored`: the properties that lead from the record to the value. */
  readonly path?: readonly string[] | undefined;
}

export interface Declaration extends TableDefinition {
  readonly columns: readonly DeclaredColumn[];
}

const EVENT_TIME_OPTIONS = ['lateness', 'late_rows', 'partition_column', 'partitions', 'idle_timeout'];
const OPTIONS = ['retention', 'event_time', ...EVENT_TIME_OPTIONS];

export function parseDeclarations(text: string): Declaration[] {
  const statements = parseStatements(text);
  if (statements.length > 0 && statements.every((node) => 'CreateStmt' in node)) {
    return statements.map((node) => declare(node.CreateStmt));
  }
  throw new BindError('42601', 'the SQL must be one or more CREATE TABLE statements');
}

const constraintsOf = (nodes: readonly Node[] | undefined): Constraint[] =>
  (nodes ?? []).flatMap((node) => ('Constraint' in node ? [node.Constraint] : []));

function refuseConstraint({ contype, location }: Constraint): never {
  return unsupported(`the ${(contype ?? '').replace('CONSTR_', '')} constraint`, location);
}

function recordPath({ raw_expr: node, location }: Constraint): string[] {
  const [root, ...path] = node && 'ColumnRef' in node ? namesOf(node.ColumnRef.fields) : [];
  if (root === 'record' && path.length > 0) return path;
  throw new BindError('0A000', 'a generated column must name a property, as in (record.offset)', location);
}

function declareColumn(definition: ColumnDef, key: readonly string[]): DeclaredColumn {
  const name = definition.colname as string;
  const type = typeFromAst(definition.typeName as NonNullable<ColumnDef['typeName']>);
  if (definition.collClause) unsupported('COLLATE', definition.collClause.location);
  if (key.includes(name) && !isComparable(type)) unsupported('a key of this type', definition.location);
  let notNull = key.includes(name);
  let path: string[] | undefined;
  for (const constraint of constraintsOf(definition.constraints)) {
    if (constraint.contype === 'CONSTR_NOTNULL') notNull = true;
    else if (constraint.contype === 'CONSTR_GENERATED') path = recordPath(constraint);
    else if (constraint.contype !== 'CONSTR_NULL' && constraint.contype !== 'CONSTR_PRIMARY')
      refuseConstraint(constraint);
  }
  return { name, type, notNull, path };
}

function primaryKey(statement: CreateStmt, definitions: readonly ColumnDef[]): string[] | undefined {
  const isPrimary = ({ contype }: Constraint): boolean => contype === 'CONSTR_PRIMARY';
  const keys = [
    ...definitions
      .filter((each) => constraintsOf(each.constraints).some(isPrimary))
      .map((each) => [each.colname as string]),
    ...constraintsOf(statement.tableElts).map((each) =>
      isPrimary(each) ? namesOf(each.keys) : refuseConstraint(each),
    ),
  ];
  const location = statement.relation?.location;
  if (keys.length > 1) throw new BindError('42P16', 'multiple primary keys are not allowed', location);
  const unknown = keys[0]?.find((name) => !definitions.some(({ colname }) => colname === name));
  if (unknown) throw new BindError('42703', `column "${unknown}" named in key does not exist`, location);
  return keys[0];
}

function declare(statement: CreateStmt): Declaration {
  const { schemaname, relname, location } = statement.relation ?? {};
  const like = statement.tableElts?.find((node) => 'TableLikeClause' in node);
  if (like || statement.inhRelations || statement.partspec || statement.ofTypename) {
    unsupported('LIKE, INHERITS, OF or PARTITION in CREATE TABLE', location);
  }
  const definitions = (statement.tableElts ?? []).flatMap((node) => ('ColumnDef' in node ? [node.ColumnDef] : []));
  const twice = definitions.find(({ colname }, at) => definitions.findIndex((other) => other.colname === colname) < at);
  if (twice) throw new BindError('42701', `column "${twice.colname}" specified more than once`, twice.location);
  const key = primaryKey(statement, definitions);
  const columns = definitions.map((definition) => declareColumn(definition, key ?? []));
  const options = new Options(statement.options ?? [], columns);
  if (key && statement.options) {
    const problem = 'retention and event time are for append-only tables, which have no primary key';
    throw new BindError('42P16', problem, locationOf(statement.options[0]));
  }
  const eventTime = options.eventTime();
  return {
    name: [schemaname, relname].filter(Boolean).join('.'),
    columns: columns.map((column) => (column.name === eventTime?.column ? { ...column, notNull: true } : column)),
    key,
    retention: options.length('retention'),
    eventTime,
  };
}

/** The WITH clause of CREATE TABLE. */
class Options {
  readonly #given = new Map<string, DefElem>();
  readonly #columns: readonly ColumnDefinition[];

  constructor(nodes: readonly Node[], columns: readonly ColumnDefinition[]) {
    this.#columns = columns;
    for (const node of nodes) {
      const option = (node as { DefElem: DefElem }).DefElem;
      const name = option.defname as string;
      const isRepeated = this.#given.has(name);
      this.#given.set(name, option);
      if (isRepeated) this.#refuse(name, 'is given twice');
      if (!OPTIONS.includes(name)) this.#refuse(name, `is not an option (there are ${OPTIONS.join(', ')})`);
    }
  }

  #refuse(name: string, problem: string): never {
    throw new BindError('22023', `${name} ${problem}`, this.#given.get(name)?.location);
  }

  #text(name: string): string | undefined {
    if (!this.#given.has(name)) return undefined;
    const { arg } = this.#given.get(name) as DefElem;
    if (arg && 'String' in arg) return arg.String.sval ?? '';
    if (arg && 'Integer' in arg) return String(arg.Integer.ival ?? 0);
    return arg && 'TypeName' in arg ? namesOf(arg.TypeName.names).at(-1) : this.#refuse(name, 'needs a value');
  }

  length(name: string): bigint | undefined {
    const text = this.#text(name);
    if (text === undefined) return undefined;
    return lengthOfTime(constant(text, types.unknown), name, this.#given.get(name)?.location);
  }

  #column(name: string): ColumnDefinition | undefined {
    const text = this.#text(name);
    if (text === undefined) return undefined;
    return (
      this.#columns.find((column) => column.name === text) ??
      this.#refuse(name, `names "${text}", which is not a column`)
    );
  }

  eventTime(): EventTime | undefined {
    const column = this.#column('event_time');
    if (!column) {
      const stray = EVENT_TIME_OPTIONS.find((name) => this.#given.has(name));
      return stray ? this.#refuse(stray, 'needs event_time') : undefined;
    }
    if (!column.type.kind.startsWith('timestamp'))
      this.#refuse('event_time', 'must be a timestamp or timestamptz column');
    const lateRows = this.#text('late_rows')?.toLowerCase() ?? 'route';
    if (lateRows !== 'route' && lateRows !== 'drop') this.#refuse('late_rows', "must be 'route' or 'drop'");
    const partitionColumn = this.#column('partition_column')?.name;
    const partitions = Number(this.#text('partitions') ?? 1);
    if (!Number.isInteger(partitions) || partitions < 1) this.#refuse('partitions', 'must be a positive whole number');
    if (partitions > 1 && !partitionColumn) this.#refuse('partitions', 'needs partition_column');
    return {
      column: column.name,
      lateness: this.length('lateness') ?? 0n,
      dropsLateRows: lateRows === 'drop',
      partitionColumn,
      partitions,
      idleTimeout: this.length('idle_timeout'),
    };
  }
}
