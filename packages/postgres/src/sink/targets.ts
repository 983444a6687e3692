import { type Change, type Column, type SinkContext, type TableSchema, TailraceError } from '@tailrace/core';
import { isCreationRace } from '../connection/bookkeeping.ts';
import { classifyError } from '../connection/errors.ts';
import { formatTableName, quoteIdentifier, type TableName } from '../connection/names.ts';
import type { Session } from '../connection/session.ts';
import { describeTarget, isUniqueBy, type Target } from './catalog.ts';
import { checkedName, createTable } from './ddl.ts';
import { alterationsFor, type Followed, followedOf, showsAllColumns } from './follow.ts';
import type { SinkSettings } from './options.ts';
import { type Route, routeOf } from './routes.ts';
import type { TargetDestination } from './step-rows.ts';
import { ownRows } from './transaction.ts';
import { asLiteral } from './values.ts';

export const FOLLOWED_TABLES = `pipeline text, output text, source text, target text not null, format integer not null,
  definition json not null, primary key (pipeline, output, source)`;
const FORMAT = 1;

interface FollowedRow {
  readonly source: string;
  readonly target: string;
  readonly format: number;
  readonly definition: Followed;
}

/** The schema that a source table's target was last made ready for. */
interface Prepared {
  readonly fingerprint: string;
  readonly complete: boolean;
  readonly destination: TargetDestination;
}

/** DDL refuses to run while deferred checks are pending. */
export const withChecksDone = (statements: readonly string[]): string[] => [
  'set constraints all immediate',
  ...statements,
  'set constraints all deferred',
];

const fingerprints = new WeakMap<TableSchema, string>();

function fingerprintOf(schema: TableSchema): string {
  const known = fingerprints.get(schema);
  if (known) return known;
  const fingerprint = JSON.stringify([schema.key, schema.columns]);
  fingerprints.set(schema, fingerprint);
  return fingerprint;
}

/** Finds, creates and alters an output's tables, and remembers them until `forget`. */
export class Targets {
  readonly #session: Session;
  readonly #context: SinkContext;
  readonly #settings: SinkSettings;
  readonly #system: string;
  readonly #described = new Map<string, Target>();
  readonly #prepared = new Map<string, Prepared>();
  readonly #warned = new Set<string>();
  #hasWritten = false;
  #followed: Map<string, FollowedRow> | undefined;

  constructor(session: Session, context: SinkContext, settings: SinkSettings, system: string) {
    this.#session = session;
    this.#context = context;
    this.#settings = settings;
    this.#system = system;
  }

  /** Call after a rollback, which may have undone what this has done. */
  undo(): void {
    if (this.#hasWritten) this.forget();
    this.#hasWritten = false;
  }

  forget(): void {
    this.#described.clear();
    this.#prepared.clear();
    this.#followed = undefined;
  }

  warnOnce(message: string): void {
    if (!this.#warned.has(message)) this.#context.logger.warn(message, { output: this.#context.id });
    this.#warned.add(message);
  }

  async find(route: Route): Promise<Target | undefined> {
    const id = JSON.stringify(route.spellings);
    const known = this.#described.get(id);
    if (known) return known;
    const target = await describeTarget(this.#session, route.spellings);
    const name = target?.name ?? formatTableName((await this.#placeOf(route)).table);
    this.#context.refuseIfCaptured({ system: this.#system, name });
    if (target) this.#described.set(id, target);
    return target;
  }

  async ensureSchema(route: Route): Promise<TableName> {
    const { table, hasSchema } = await this.#placeOf(route);
    if (!hasSchema) await this.#define(table.schema, [`create schema ${quoteIdentifier(checkedName(table.schema))}`]);
    return table;
  }

  async create(route: Route, columns: readonly Column[], key: readonly string[]): Promise<Target> {
    const table = await this.ensureSchema(route);
    await this.#define(formatTableName(table), [createTable(table, columns, key)]);
    return (await this.find(route)) as Target;
  }

  async alter(route: Route, target: Target, actions: readonly string[]): Promise<Target> {
    if (actions.length === 0) return target;
    await this.#define(target.name, withChecksDone([`alter table ${target.sql} ${actions.join(', ')}`]));
    this.forget();
    return (await this.find(route)) as Target;
  }

  async isEmpty(table: string): Promise<boolean> {
    return (await this.#session.rows(`select from ${table} limit 1`)).length === 0;
  }

  /** Where a table's changes go, if the target is known to be ready for this schema. */
  known(change: Change): TargetDestination | undefined {
    const prepared = this.#prepared.get(change.table);
    if (prepared?.fingerprint !== fingerprintOf(change.schema)) return undefined;
    return prepared.complete || !showsAllColumns(change) ? prepared.destination : undefined;
  }

  /** Makes the target ready for a source table's schema. `flush` writes the earlier changes, before a schema change. */
  async follow(change: Change, flush: () => Promise<void>): Promise<TargetDestination> {
    const { table: source, schema } = change;
    const complete = showsAllColumns(change);
    const route = routeOf(source, this.#settings);
    const columns = schema.columns.map(({ name }) => name);
    const key = this.#settings.key ?? schema.key;
    const stray = key.find((name) => !columns.includes(name));
    if (stray !== undefined) {
      throw new TailraceError('config', `${source} has no column "${stray}" for the key`, {
        remedy: `Choose among ${columns.join(', ')}.`,
      });
    }
    const found = (await this.find(route)) ?? (await this.create(route, schema.columns, key));
    const remembered = (await this.#followedTables()).get(source);
    const last = remembered?.target === found.name ? remembered.definition : undefined;
    const next = followedOf(change, key, last);
    const changed = JSON.stringify(last) !== JSON.stringify(next);
    if (changed && last) await flush();
    const isEmpty = (): Promise<boolean> => this.isEmpty(found.sql);
    const actions = await alterationsFor({ source, target: found, schema, complete, last, next, isEmpty });
    if (actions.length > 0) await flush();
    const target = await this.alter(route, found, actions);
    if (changed) await this.#remember(source, target, next);

    const destination = await this.destinationOf(target, columns, key);
    this.#prepared.set(source, { fingerprint: fingerprintOf(schema), complete, destination });
    return destination;
  }

  async destinationOf(target: Target, columns: readonly string[], key: readonly string[]): Promise<TargetDestination> {
    if (key.length > 0 && target.ordinary && !isUniqueBy(target, key)) {
      this.warnOnce(`${target.name} has no unique index on (${key.join(', ')}), so writing to it may be slow`);
    }
    return { name: target.name, target, only: await this.only(target), columns, key };
  }

  /** A table's heirs are left alone if they get changes of their own. Otherwise they are its partitions. */
  async only(target: Target): Promise<string> {
    for (const heir of target.heirs) if (await this.isFed(heir)) return `only ${target.sql}`;
    return target.sql;
  }

  /** The source tables that this output has written to a target. */
  async sourcesOf(target: string): Promise<string[]> {
    return [...(await this.#followedTables()).values()].filter((row) => row.target === target).map((row) => row.source);
  }

  /** Whether this output writes a table, or is going to. */
  async isFed(table: TableName): Promise<boolean> {
    const leadsThere = (source: string): boolean =>
      routeOf(source, this.#settings).spellings.some(
        ({ schema, name }) => name === table.name && (schema ?? table.schema) === table.schema,
      );
    return (
      [...this.#context.tables.keys()].some(leadsThere) || (await this.sourcesOf(formatTableName(table))).length > 0
    );
  }

  async #placeOf({ create }: Route): Promise<{ table: TableName & { schema: string }; hasSchema: boolean }> {
    const [place] = await this.#session.rows<{ schema: string; hasSchema: boolean }>(
      `select schema, exists (select from pg_namespace where nspname = schema) as "hasSchema"
       from coalesce($1::text, current_schema()::text, 'public') as schema`,
      [create.schema],
    );
    return { table: { schema: place?.schema ?? 'public', name: create.name }, hasSchema: place?.hasSchema ?? false };
  }

  async #define(name: string, statements: readonly string[]): Promise<void> {
    this.#hasWritten = true;
    try {
      await this.#session.run(statements);
    } catch (error) {
      if (isCreationRace(error)) throw new TailraceError('transient', `another session is creating ${name}`);
      const { kind, problem, cause } = classifyError(error, 'schema');
      throw new TailraceError(kind, `cannot create or alter ${name} (${problem})`, {
        remedy: kind === 'transient' ? undefined : "Make the change yourself, or let the url's user do so.",
        cause,
      });
    }
  }

  async #followedTables(): Promise<Map<string, FollowedRow>> {
    if (this.#followed) return this.#followed;
    const rows = await this.#session.rows<FollowedRow>(
      `select source, target, format, definition from tailrace.followed_tables where ${ownRows(this.#context)}`,
    );
    if (rows.some(({ format }) => format > FORMAT)) {
      throw new TailraceError('store', 'tailrace.followed_tables was written by a newer release', {
        remedy: 'Upgrade @tailrace/postgres.',
      });
    }
    this.#followed = new Map(rows.map((row) => [row.source, row]));
    return this.#followed;
  }

  async #remember(source: string, { name: target }: Target, definition: Followed): Promise<void> {
    this.#hasWritten = true;
    await this.#session.rows(
      `insert into tailrace.followed_tables (pipeline, output, source, target, format, definition)
       values ($1, $2, $3, $4, $5, ${asLiteral(JSON.stringify(definition))}) on conflict (pipeline, output, source)
       do update set target = excluded.target, format = excluded.format, definition = excluded.definition`,
      [this.#context.pipeline, this.#context.id, source, target, FORMAT],
    );
    this.#followed?.set(source, { source, target, format: FORMAT, definition });
  }
}
