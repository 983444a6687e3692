import type pg from 'pg';

// A physical clone keeps the system identifier, but its promotion starts a timeline. Until the first checkpoint after
// that, only the recovery record shows it.
const IDENTITY = `
  select pg_catalog.concat_ws(':', 'postgres', s.system_identifier,
    greatest(c.timeline_id, r.min_recovery_end_timeline), pg_catalog.current_database()) as system
  from pg_catalog.pg_control_system() s, pg_catalog.pg_control_checkpoint() c, pg_catalog.pg_control_recovery() r`;

/** The database's `Resource.system`. It needs no privilege, and changes at a failover, so it is not for storing. */
export async function systemOf(client: pg.Client): Promise<string> {
  const { rows } = await client.query(IDENTITY);
  return rows[0].system;
}
