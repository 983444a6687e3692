import { type ConnectorContext, TailraceError } from '@tailrace/core';
import type pg from 'pg';
import { connect, quoteIdentifier } from '../connection/index.ts';
import { type ObjectNames, objectNames } from '../source/options.ts';
import type { Account } from '../source/prerequisites.ts';
import { BOOKKEEPING_SCHEMA } from '../source/selection.ts';
import { Session } from '../source/session.ts';
import type { YugabyteSettings } from './options.ts';

export interface Server extends Account {
  readonly searchPath: string[];
  readonly mayReplicate: boolean;
  /** False if the schema for the marks exists, and is closed to the user. */
  readonly mayCreateMarks: boolean;
  readonly isYugabyte: boolean;
}

/** One source's connection, options and names on one cluster. */
export interface Site {
  readonly session: Session;
  readonly settings: YugabyteSettings;
  readonly server: Server;
  readonly names: ObjectNames;
  /** Opens another connection, which the context's signal ends too. */
  connect(purpose: 'replication' | 'snapshot'): Promise<pg.Client>;
}

const SERVER = `
  select current_setting('server_version_num')::int as version, current_database() as database, current_user as user,
    version() like '%-YB-%' as "isYugabyte", current_schemas(false)::text[] as "searchPath",
    has_database_privilege(current_database(), 'create') as "mayCreate",
    not exists (select from pg_namespace where nspname = '${BOOKKEEPING_SCHEMA}'
      and not (has_schema_privilege(oid, 'create') and has_schema_privilege(oid, 'usage'))) as "mayCreateMarks",
    exists (select from pg_roles where rolname = current_user and (rolsuper or rolreplication)) as "mayReplicate"`;

// With row security off, a policy that would hide rows raises an error instead.
const READING_SETTINGS = { row_security: 'off', idle_in_transaction_session_timeout: '0' };

export async function openSite(settings: YugabyteSettings, context: ConnectorContext): Promise<Site> {
  const applicationName = `tailrace ${context.pipeline}/${context.id}`;
  const options = { applicationName, signal: context.signal, settings: READING_SETTINGS };
  const session = await Session.open(settings, applicationName, context.signal);
  try {
    const server = await session.row<Server>(SERVER);
    if (!server.isYugabyte) {
      throw new TailraceError('config', 'the url does not lead to YugabyteDB', {
        remedy: 'Correct the url (the usual port is 5433), or read PostgreSQL with postgresSource().',
      });
    }
    if (!server.mayReplicate) {
      const remedy = `Run ALTER ROLE ${quoteIdentifier(server.user)} REPLICATION.`;
      throw new TailraceError('auth', `the user ${server.user} may not replicate`, { remedy });
    }
    return {
      session,
      settings,
      server,
      names: objectNames(settings, context, server.database),
      connect: (purpose) => connect(settings, { ...options, replication: purpose === 'replication' }),
    };
  } catch (error) {
    await session.close();
    throw error;
  }
}
