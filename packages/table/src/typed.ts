import type { AnyChange, RowOf } from '@tailrace/core';
import {
  type Compilable,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryCreator,
} from 'kysely';

/** What a typed query starts from: Kysely's reading half. */
export type QueryBuilder<DB> = Pick<QueryCreator<DB>, 'selectFrom' | 'selectNoFrom' | 'with'> &
  Pick<Kysely<DB>, 'fn' | 'case'>;

export type TypedQuery<DB, R> = (db: QueryBuilder<DB>) => Compilable<R>;

type Unqualified<Name> = Name extends `${string}.${infer Rest}` ? Unqualified<Rest> : Name;

/** Row types by table name, with and without the schema, from a union of change types. */
export type TablesOf<C> = {
  [Each in Extract<C, AnyChange & { readonly op: 'insert' }> as
    | Each['table']
    | Unqualified<Each['table']>]: RowOf<Each>;
};

/** It only compiles: nothing is ever sent anywhere. */
const compiler = new Kysely<never>({
  dialect: {
    createAdapter: () => new PostgresAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (db) => new PostgresIntrospector(db),
    createQueryCompiler: () => new PostgresQueryCompiler(),
  },
});

export function sqlOf<DB>(
  query: string | TypedQuery<DB, unknown>,
  parameters: readonly unknown[],
): { readonly text: string; readonly parameters: readonly unknown[] } {
  if (typeof query === 'string') return { text: query, parameters };
  const compiled = query(compiler as unknown as QueryBuilder<DB>).compile();
  return { text: compiled.sql, parameters: compiled.parameters };
}
