import { avro, debeziumAvro, debeziumJson } from '@tailrace/formats';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { envelope, errorOf, feed } from './support/messages.ts';
import { standInRegistry } from './support/registry.ts';
import { BEYOND_SCHEMA, DECLARED, histories, MODES, messagesOf } from './support/yugabyte.ts';

const cells = (row) =>
  row &&
  Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, value === undefined ? null : { value, set: true }]),
  );
const GRPC = { connector: 'yugabytedb', txId: '', lsn: '1:5::0:0' };
const wrapped = (op, before, after, source = {}) => envelope(op, cells(before), cells(after), { ...GRPC, ...source });
const tables = { 'public.users': { key: 'id', columns: { id: 'int32', name: 'text' } } };
const users = (yugabyte, more = {}) => feed(debeziumJson({ yugabyte, tables, ...more }));
const ada = { id: 1, name: 'Ada' };

describe("YugabyteDB's cells", () => {
  it.each(MODES)('give every value exactly in mode %s, and no value that was not sent', (yugabyte) => {
    const styles = fc.constantFrom({ schemas: true }, { schemas: false }, { schemas: false, omits: true });
    const property = fc.property(histories(20), styles, ({ edits, rows }, style) => {
      const columns = style.schemas ? BEYOND_SCHEMA : DECLARED;
      const send = feed(debeziumJson({ yugabyte, tables: { 'public.users': { columns } } }));
      const changes = messagesOf(yugabyte, edits, style).flatMap(({ value, key }) => send(value, key));
      const table = new Map();
      for (const [index, { op, key, before, after }] of changes.entries()) {
        if (before) expect({ ...edits[index].before, ...before }).toStrictEqual(edits[index].before);
        if (op === 'delete') table.delete(key.id);
        else table.set(key.id, { ...table.get(key.id), ...after });
        expect(table.get(key.id) ?? null).toStrictEqual(edits[index].after);
      }
      expect([changes.length, table.size]).toEqual([edits.length, rows.length]);
      expect(new Set(changes.map(({ schema }) => schema)).size).toBe(1);
      expect(changes[0].schema.fullImages).toBe(yugabyte === 'ALL');
    });
    fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it.each([
    ['change', 'u', { id: 1 }],
    ['CHANGE_OLD_NEW', 'u', ada],
    ['CHANGE_OLD_NEW', 'd', { id: 1 }],
    ['DEFAULT', 'd', { id: 1 }],
    ['FULL_ROW_NEW_IMAGE', 'd', ada],
    ['full', 'u', ada],
  ])('in mode %s keep only what is real of the old row of op %s', (mode, op, before) => {
    expect(users(mode)(wrapped(op, ada, op === 'u' ? ada : null))[0].before).toStrictEqual(before);
  });

  it('may lack set, or have it false', () => {
    const after = { id: { value: 1 }, name: { value: null, set: false } };
    expect(users('CHANGE')(envelope('u', null, after, GRPC))[0].after).toStrictEqual({ id: 1 });
  });

  it('leave a delete with no cell to its key', () => {
    const message = wrapped('d', { id: undefined, name: undefined }, null);
    expect(users('NOTHING')(message, cells({ id: 7 }))).toMatchObject([{ op: 'delete', key: { id: 7 } }]);
  });

  it('come in Avro too', async () => {
    const record = (name, fields) => ({
      type: 'record',
      name,
      fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
    });
    const id = record('id', { value: 'long', set: 'boolean' });
    const time = ['null', { type: 'long', 'connect.name': 'io.debezium.time.Timestamp' }];
    const cell = (name) => ['null', record(name, { value: time, set: 'boolean' })];
    const source = record('Source', { connector: 'string', schema: 'string', table: 'string' });
    const row = record('Value', { id, seen: cell('seen'), left: cell('left'), born: cell('born') });
    const { url: registry } = await standInRegistry();
    const producer = avro({
      registry,
      schema: record('Envelope', { before: ['null', row], after: ['null', 'Value'], source, op: 'string' }),
      key: { schema: record('Key', { id }), of: ({ after }) => after },
    });
    const message = wrapped('u', null, { id: 2n ** 62n + 1n, seen: 1500n, left: null, born: undefined });
    const [value, key] = await Promise.all(
      [producer.encode, producer.encodeKey].map((write) => write(message, { topic: 'a' })),
    );
    const [change] = await feed(debeziumAvro({ registry, yugabyte: 'CHANGE' }))(value, key);
    expect([change.key, change.after]).toStrictEqual([
      { id: 2n ** 62n + 1n },
      { id: 2n ** 62n + 1n, seen: '1970-01-01T00:00:01.5', left: null },
    ]);
  });
});

describe("what YugabyteDB's messages leave open", () => {
  it.each([
    ['cells from the gRPC connector', wrapped('c', null, ada)],
    ['cells from the connector for logical replication', envelope('c', null, cells(ada))],
    ['rows from which PGCompatible took the cells', envelope('u', null, { id: 1, name: null }, GRPC)],
  ])('asks for the option when it meets %s', async (_, message) => {
    const send = feed(debeziumJson({ inferTypes: true, tables: { '*': { key: 'id' } } }));
    expect(await errorOf(() => send(message))).toMatchObject({
      kind: 'config',
      remedy: expect.stringContaining("yugabyte: 'CHANGE'"),
    });
  });

  it('reads plain columns only when told that they are', async () => {
    const message = envelope('c', null, ada, GRPC);
    expect(users(false)(message)[0].after).toEqual(ada);
    expect((await errorOf(() => users('CHANGE')(message))).message).toMatch(/"id" is not a .* cell.*yugabyte: false/);
    expect(() => users('SOME')).toThrow('one of CHANGE');
  });

  it('does not take a new row without a cell for one with NULL, unless told to', async () => {
    const message = wrapped('c', null, { id: 1, name: undefined });
    expect((await errorOf(() => users('CHANGE')(message))).remedy).toContain("unsetColumns: 'null'");
    expect(users('CHANGE', { unsetColumns: 'null' })(message)[0].after).toStrictEqual({ id: 1, name: null });
  });

  it.each([null, { id: 1, name: undefined }])('refuses the old row %j in a mode with whole rows', async (before) => {
    expect((await errorOf(() => users('ALL')(wrapped('u', before, ada)))).message).toContain('whole old row');
  });

  it('refuses bytes that are not hex', async () => {
    const send = users('CHANGE', { tables: { '*': { key: 'id', columns: { id: 'bytes' } } } });
    expect((await errorOf(() => send(wrapped('c', null, { id: '\\x0g' })))).message).toContain('not bytes in hex');
  });

  it('takes the commit time from the hybrid time alone', () => {
    const stampOf = (source) => users('CHANGE')(wrapped('c', null, ada, source))[0];
    expect(stampOf({ ts_ms: -8_898_156_066_356 })).toMatchObject({ committedAt: null, transaction: null });
    expect(stampOf({ commit_time: (1_709_211_600_000_001n << 12n) + 3n, txId: 'a-b' })).toMatchObject({
      committedAt: '2024-02-29T13:00:00.000001Z',
      transaction: 'a-b',
    });
  });

  it('gives a change that is sent again its first id, where its place in the log is its own', () => {
    const send = users('CHANGE');
    const idOf = (after, lsn) => send(wrapped('u', null, after, { lsn }))[0].id;
    for (const lsn of ['1:5::0:0', 7]) expect(idOf(ada, lsn)).toBe(idOf({ name: 'Ada', id: 1 }, lsn));
    const hybridTime = 1_709_211_600_000_000n << 12n;
    const others = [
      [ada, 7],
      [ada, 8],
      [{ ...ada, id: 2 }, 7],
      [{ ...ada, name: 'Eve' }, 7],
      [ada, hybridTime],
      [ada, hybridTime],
    ];
    expect(new Set(others.map(([after, lsn]) => idOf(after, lsn))).size).toBe(others.length);
  });

  it('follows a lone tombstone only in the modes whose topics can be compacted', () => {
    expect(['CHANGE', 'DEFAULT'].map((mode) => users(mode)(null, cells({ id: 1 })))).toMatchObject([
      [],
      [{ op: 'delete', key: { id: 1 } }],
    ]);
  });
});
