import { kinesisSink } from '@tailrace/kinesis';
import { deaggregateSync } from 'aws-kinesis-agg';
import { onTestFinished, vi } from 'vitest';
import { startStandIn } from './stand-in.ts';

const column = (name, kind) => ({ name, type: { kind }, nullable: name !== 'id' });

export const USERS = {
  columns: [column('id', 'int32'), column('city', 'text'), column('note', 'text')],
  key: ['id'],
  fullImages: true,
};
export const KEY_ONLY_USERS = {
  ...USERS,
  fullImages: false,
  fullImagesSetting: 'run ALTER TABLE public.users REPLICA IDENTITY FULL',
};

export const user = (id, city = 'Oslo', note = '') => ({ id, city, note });
export const range = (length) => Array.from({ length }, (_, index) => index);

let changes = 0;

export function change(op, before, after, fields = {}) {
  const serial = String(++changes).padStart(8, '0');
  const row = after ?? before;
  const common = { table: 'public.users', schema: USERS, transaction: null, committedAt: null };
  return { op, id: `c${serial}`, version: serial, ...common, key: row && { id: row.id }, before, after, ...fields };
}
export const insert = (row, fields) => change('insert', null, row, fields);
export const update = (before, after, fields) => change('update', before, after, fields);

/** Writes a record's `body` as it is. */
export const raw = { encode: ({ body }) => Buffer.from(body) };
export const parsed = ({ data }) => JSON.parse(data);
export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('expected a rejection')),
    (error) => error,
  );

export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export async function openSink(options, context = {}) {
  const writer = await kinesisSink(options).open({
    pipeline: 'shop',
    id: 'feed',
    logger: console,
    signal: new AbortController().signal,
    tables: new Map(),
    refuseIfCaptured: () => {},
    ...context,
  });
  onTestFinished(() => writer.close());
  return writer;
}

/** A new stream behind a stand-in. */
export async function setUp(kinesis, { shards = 1, clientOptions } = {}) {
  const stream = await kinesis.createStream(undefined, shards);
  const standIn = await startStandIn(kinesis, clientOptions);
  return {
    stream,
    standIn,
    open: (options, context) => openSink({ stream, client: standIn.client, ...options }, context),
    read: async () => Object.values(await kinesis.readStream(stream)).flat(),
  };
}

/** Stops `performance.now()` and lets a test move it forward, while timers stay real. */
export function movableClock() {
  let now = Math.ceil(performance.now());
  const spy = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => spy.mockRestore());
  return (ms) => {
    now += ms;
  };
}

/** A record's user records according to AWS's own de-aggregator, which also checks the digest. */
export function deaggregate({ partitionKey, data }) {
  let result = {};
  deaggregateSync({ partitionKey, sequenceNumber: '1', data: data.toString('base64') }, true, (error, records) => {
    result = { error, records };
  });
  if (result.error) throw result.error;
  return result.records.map((record) => ({ key: record.partitionKey, data: Buffer.from(record.data, 'base64') }));
}
