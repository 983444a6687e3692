import type { MessageOrigin } from '@tailrace/core';
import { type Stamp, tableName } from '../changes/build.ts';
import { asInt64, isMembers, isNumeric, type Members, numeralOf } from '../values/carriers.ts';
import { askFor, quoted, refuse, within } from '../values/faults.ts';
import { instantOfNanos, NANOS } from '../values/temporal.ts';
import { hybridCommitTime, YUGABYTE } from './yugabyte.ts';

const OPS = new Map([
  ['r', 'snapshot'],
  ['c', 'insert'],
  ['u', 'update'],
  ['d', 'delete'],
  ['t', 'truncate'],
] as const);

export interface Envelope {
  readonly op: 'snapshot' | 'insert' | 'update' | 'delete' | 'truncate';
  readonly table: string;
  readonly source: Members;
  readonly isMysql: boolean;
  readonly before: Members | null;
  readonly after: Members | null;
  readonly stamp: Stamp;
}

/** A heartbeat, a transaction's boundary, a schema change or a logical message. */
function isAboutNoRow(payload: Members): boolean {
  if (payload.op !== undefined) return payload.op === 'm';
  if (payload.status === 'BEGIN' || payload.status === 'END') return 'event_count' in payload;
  return ('ddl' in payload && 'source' in payload) || Object.keys(payload).join() === 'ts_ms';
}

function imageOf(raw: unknown, name: string): Members | null {
  if (raw === null || raw === undefined) return null;
  return isMembers(raw) ? raw : refuse(`its ${name} is not a row`);
}

function commitTime(source: Members): string | null {
  const { connector, ts_us: micros, ts_ms: millis } = source;
  try {
    if (connector === YUGABYTE) return hybridCommitTime(source);
    const nanos = isNumeric(micros) ? asInt64(micros) * NANOS.us : asInt64(millis ?? 0) * NANOS.ms;
    return nanos === 0n ? null : instantOfNanos(nanos);
  } catch (error) {
    throw within('the time in its source', error);
  }
}

function transactionOf({ txId, gtid }: Members, block: unknown): string | null {
  const id = txId ?? gtid ?? (isMembers(block) ? block.id : null);
  return typeof id === 'string' || isNumeric(id) ? numeralOf(id) || null : null;
}

/** Undefined for one of Debezium's messages that concern no row. */
export function envelopeOf(payload: unknown, { id, version }: MessageOrigin): Envelope | undefined {
  if (isMembers(payload) && isAboutNoRow(payload)) return undefined;
  if (!isMembers(payload) || typeof payload.op !== 'string' || !isMembers(payload.source)) {
    return refuse(
      'it is not a Debezium envelope, which has op and source',
      'Read rows that ExtractNewRecordState has flattened with json() or avro().',
    );
  }
  const { source } = payload;
  if (source.connector === 'mongodb')
    askFor("it comes from Debezium's MongoDB connector", 'Read it with json() or avro().');
  const namespace = source.schema ?? source.db ?? source.keyspace ?? '';
  if (typeof namespace !== 'string' || typeof source.table !== 'string' || source.table === '') {
    return refuse('its source names no table');
  }
  const op = OPS.get(payload.op as 'r') ?? refuse(`its op ${quoted(payload.op)} is unknown`);
  // Old MySQL connectors send a snapshot's rows as creates.
  const isSnapshot =
    op === 'insert' && (source.snapshot === true || source.snapshot === 'true' || source.snapshot === 'last');
  return {
    op: isSnapshot ? 'snapshot' : op,
    table: tableName(namespace, source.table),
    source,
    isMysql: source.connector === 'mysql' || source.connector === 'mariadb',
    before: imageOf(payload.before, 'before'),
    after: imageOf(payload.after, 'after'),
    stamp: { id, version, transaction: transactionOf(source, payload.transaction), committedAt: commitTime(source) },
  };
}
