import type { Change } from '@tailrace/core';
import { tableParts } from '../changes/build.ts';
import { NANOS, nanosOfInstant } from '../values/temporal.ts';
import type { ConnectSchema } from './connect.ts';
import type { DebeziumSettings } from './options.ts';
import { member } from './write-values.ts';

export type Connector = NonNullable<DebeziumSettings['connector']>;

export interface Times {
  readonly ts_ms: bigint;
  readonly ts_us: bigint;
  readonly ts_ns: bigint;
}

/** The commit time also stands for the time of processing, so that a message sent again is the same. */
export function timesOf({ committedAt }: Change): Times {
  const nanos = committedAt ? nanosOfInstant(committedAt) : 0n;
  return { ts_ms: nanos / NANOS.ms, ts_us: nanos / NANOS.us, ts_ns: nanos };
}

const COMMON: readonly ConnectSchema[] = [
  member('version', 'string'),
  member('connector', 'string'),
  member('name', 'string'),
  member('ts_ms', 'int64'),
  {
    ...member('snapshot', 'string', true),
    name: 'io.debezium.data.Enum',
    version: 1,
    parameters: { allowed: 'true,first,first_in_data_collection,last_in_data_collection,last,false,incremental' },
    default: 'false',
  },
  member('db', 'string'),
  member('sequence', 'string', true),
  member('ts_us', 'int64', true),
  member('ts_ns', 'int64', true),
];

const OWN: Readonly<Record<Connector, readonly ConnectSchema[]>> = {
  postgresql: [
    member('schema', 'string'),
    member('table', 'string'),
    member('txId', 'int64', true),
    member('lsn', 'int64', true),
    member('xmin', 'int64', true),
  ],
  mysql: [
    member('table', 'string', true),
    member('server_id', 'int64'),
    member('gtid', 'string', true),
    member('file', 'string'),
    member('pos', 'int64'),
    member('row', 'int32'),
    member('thread', 'int64', true),
    member('query', 'string', true),
  ],
};

export const sourceSchema = (connector: Connector): ConnectSchema => ({
  ...member('source', 'struct'),
  name: `io.debezium.connector.${connector}.Source`,
  version: 1,
  fields: [...COMMON, ...OWN[connector]],
});

/** The PostgreSQL source's versions begin with a place in the log, followed in a transaction by an ordinal. */
const LOG_VERSION = /^([0-7][\da-f]{15})-(?:[a-z](\d+))?/;

export function sourceWriter(
  name: string,
  connector: Connector,
  { prefix, database = prefix }: DebeziumSettings,
): (change: Change, times: Times) => object {
  const [namespace, table] = tableParts(name);
  return ({ op, version, transaction }, { ts_ms, ts_us, ts_ns }) => {
    const [, place, ordinal = '0'] = LOG_VERSION.exec(version) ?? [];
    const lsn = place ? BigInt(`0x${place}`) : null;
    const common = {
      version: 'tailrace',
      connector,
      name: prefix,
      ts_ms,
      snapshot: String(op === 'snapshot'),
      db: connector === 'mysql' ? namespace : database,
      sequence: lsn === null ? null : `["${lsn}","${ordinal}"]`,
      ts_us,
      ts_ns,
    };
    if (connector === 'mysql') {
      const gtid = transaction?.includes(':') ? transaction : null;
      return Object.assign(common, { table, server_id: 0, gtid, file: '', pos: 0, row: 0, thread: null, query: null });
    }
    const txId = transaction && /^\d{1,18}$/.test(transaction) ? BigInt(transaction) : null;
    return Object.assign(common, { schema: namespace, table, txId, lsn, xmin: null });
  };
}
