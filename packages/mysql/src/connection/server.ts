import { type Connection, rowsOf } from './connect.ts';

export interface Server {
  readonly isMariadb: boolean;
  /** 8.0.36 is 80036, and 10.11.6 is 101106. */
  readonly version: number;
  /** The server's `Resource.system`. It needs no privilege, and changes at a failover, so it is not for storing. */
  readonly system: string;
  /** The url's database. */
  readonly database: string | undefined;
  /** Whether the names of tables and databases match in any letter case. */
  readonly foldsNames: boolean;
}

// MariaDB has no UUID, and it passes over comments that are meant for MySQL 5.7 and later.
const FACTS = `select @@version as version, database() as db, @@lower_case_table_names as folds,
  concat_ws(':', 'mysql' /*!80000 , @@server_uuid */ /*M! , @@hostname, @@port, @@server_id, @@datadir */) as identity`;

export async function serverOf(connection: Connection): Promise<Server> {
  type Facts = { version: string; db: string | null; folds: number; identity: string };
  const [{ version, db, folds, identity }] = (await rowsOf<Facts>(connection, FACTS)) as [Facts];
  const [major = 0, minor = 0, patch = 0] = version.split('.').map((part) => Number.parseInt(part, 10));
  return {
    isMariadb: /mariadb/i.test(version),
    version: major * 10_000 + minor * 100 + patch,
    system: identity,
    database: db ?? undefined,
    foldsNames: folds !== 0,
  };
}
