import { json, TailraceError } from '@tailrace/core';
import { serverForSuite, startKinesis } from '@tailrace/dev';
import { describe, expect, test } from 'vitest';
import {
  change,
  deaggregate,
  insert,
  KEY_ONLY_USERS,
  parsed,
  range,
  raw,
  rejection,
  setUp,
  USERS,
  update,
  user,
} from './support.ts';

const kinesis = await serverForSuite(startKinesis);
const DIGEST = expect.stringMatching(/^[\da-f]{64}$/);
const keyOnly = { schema: KEY_ONLY_USERS };

/** What a reader finds after one write. */
async function written(options, records) {
  const { open, read } = await setUp(kinesis);
  await (await open(options)).write(records);
  return (await read()).map((record) => ({ partitionKey: record.partitionKey, ...parsed(record) }));
}

async function refused(options, records) {
  const { open, standIn } = await setUp(kinesis);
  const error = await rejection((await open(options)).write(records));
  expect(standIn.requests).toEqual([]);
  return error;
}

describe.skipIf(!kinesis)('partition keys', () => {
  test('a change travels as JSON under its row key, with its id and version', async () => {
    const record = insert(user(7));
    const { schema: _, ...fields } = record;
    expect(await written({}, [record])).toEqual([{ partitionKey: '7', ...fields }]);
  });

  test.each([
    [
      'a composite key',
      undefined,
      insert(user(7), { key: { city: 'Oslo', id: 2n ** 60n } }),
      '["Oslo",1152921504606846976]',
    ],
    ['a column', 'city', insert(user(7)), 'Oslo'],
    ['a NULL column', 'city', insert(user(7, null)), 'null'],
    ['columns', ['city', 'id'], insert(user(7)), '["Oslo",7]'],
    ['a function', (row, table) => `${table}/${row.city}`, insert(user(7)), 'public.users/Oslo'],
    ['a column of a deleted row', 'city', change('delete', user(7), null), 'Oslo'],
    ['a key column without full images', 'id', update(null, { id: 7 }, keyOnly), '7'],
    ['a column that an update left out', 'city', update(user(7), { id: 7, note: 'new' }), 'Oslo'],
    ['a field of a plain record', 'city', user(7), 'Oslo'],
    ['a function of a plain record', (row) => row.id % 4, user(7), '3'],
    ["a plain record's own key", undefined, { key: 'eu', state: 3 }, 'eu'],
    ["a plain record's null key", undefined, { key: null, state: 3 }, 'null'],
    ['a table without a key', undefined, insert(user(7), { key: null }), 'public.users'],
  ])('from %s', async (_, partitionKey, record, expected) => {
    expect(await written({ partitionKey }, [record])).toMatchObject([{ partitionKey: expected }]);
  });

  test('keys that Kinesis would refuse become their SHA-256, and others stay', async () => {
    const keys = ['', 'x'.repeat(256), 'x'.repeat(257), `${'x'.repeat(256)}y`, '😀'.repeat(200), '\ud83d', '東京😀'];
    const records = await written(
      {},
      keys.map((key, index) => ({ key, index })),
    );
    const stored = records.sort((a, b) => a.index - b.index).map(({ partitionKey }) => partitionKey);
    const ofEmpty = 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855';
    expect(stored).toEqual([ofEmpty, keys[1], DIGEST, DIGEST, DIGEST, DIGEST, keys[6]]);
    expect(new Set(stored).size).toBe(keys.length);
  });

  test.each([
    ['plain records', {}, range(40).map((n) => ({ n: n % 30 }))],
    [
      'unordered changes of a keyless table',
      { ordered: false },
      range(40).map((id) => insert(user(id), { key: null })),
    ],
  ])('%s share a request and spread over the shards, the same way each time', async (_, options, records) => {
    const { open, standIn, stream } = await setUp(kinesis, { shards: 2 });
    await (await open(options)).write(records);
    await (await open(options)).write(records);
    const [first, ...others] = standIn.requests.map((entries) => entries.map(({ key }) => key));
    expect(others).toEqual([first]);
    for (const shard of Object.values(await kinesis.readStream(stream))) expect(shard.length).toBeGreaterThan(0);
  });

  test('changes of a keyless table keep their order', async () => {
    const keyless = { key: null, schema: { ...USERS, key: [] } };
    const records = [
      insert(user(1), keyless),
      update(user(1), user(2), keyless),
      change('delete', user(2), null, keyless),
    ];
    expect((await written({}, records)).map(({ op }) => op)).toEqual(['insert', 'update', 'delete']);
  });
});

describe.skipIf(!kinesis)('rows that move', () => {
  test('a key change is a delete under the old key and a whole row under the new one', async () => {
    const move = update(null, user(2), { ...keyOnly, oldKey: { id: 1 } });
    const records = (await written({}, [move])).sort((a, b) => a.version.localeCompare(b.version));
    expect(records).toMatchObject([
      { partitionKey: '1', op: 'delete', id: `${move.id}.0`, key: { id: 1 }, after: null },
      { partitionKey: '2', op: 'insert', id: `${move.id}.1`, key: { id: 2 }, after: user(2) },
    ]);
  });

  test('so is a change to one column of a composite key, even within a partition', async () => {
    const keys = { oldKey: { city: 'Oslo', id: 1 }, key: { city: 'Oslo', id: 2 } };
    const move = update(null, user(2), { ...keys, schema: { ...KEY_ONLY_USERS, key: ['city', 'id'] } });
    expect(await written({ partitionKey: 'city' }, [move])).toMatchObject([
      { partitionKey: 'Oslo', op: 'delete', key: keys.oldKey },
      { partitionKey: 'Oslo', op: 'insert', key: keys.key },
    ]);
  });

  test.each([['city'], [(row) => row.city]])(
    'a row leaves its old partition before it enters the new one (%s)',
    async (partitionKey) => {
      const stay = update(user(1), user(1, 'Oslo', 'kept'));
      const move = update(user(1, 'Oslo', 'kept'), { id: 1, city: 'Lima' });
      expect(await written({ partitionKey }, [stay, move])).toMatchObject([
        { partitionKey: 'Oslo', op: 'update' },
        { partitionKey: 'Oslo', op: 'delete', before: user(1, 'Oslo', 'kept') },
        { partitionKey: 'Lima', op: 'insert', after: user(1, 'Lima', 'kept') },
      ]);
    },
  );

  test.each([
    ['a moved row lacks a column', undefined, update(null, { id: 2, city: 'Oslo' }, { ...keyOnly, oldKey: { id: 1 } })],
    ['an update lacks the old partition', 'city', update(null, user(1), keyOnly)],
    ['a delete lacks the partition', 'city', change('delete', { id: 1 }, null, keyOnly)],
    ['a function would get part of a row', (row) => row.city, change('delete', { id: 1 }, null, keyOnly)],
  ])('nothing is guessed when %s', async (_, partitionKey, record) => {
    const error = await refused({ partitionKey }, [insert(user(9), keyOnly), record]);
    expect(error).toMatchObject({
      kind: 'config',
      message: expect.stringMatching(/completeRows\(\).*REPLICA IDENTITY FULL/),
    });
  });

  test('tables known at start-up are checked then', async () => {
    const { open } = await setUp(kinesis);
    const context = { tables: new Map([['public.users', KEY_ONLY_USERS]]) };
    await open({ partitionKey: 'id' }, context);
    await expect(open({ partitionKey: ['id', 'city'] }, context)).rejects.toThrow(
      /public.users.*REPLICA IDENTITY FULL/,
    );
    await expect(open({ partitionKey: (row) => row.city }, context)).rejects.toThrow(/function needs whole rows/);
    await expect(open({ partitionKey: 'City' }, context)).rejects.toThrow(/"City".*Name one of id, city, note/);
  });
});

describe.skipIf(!kinesis)('records at fault', () => {
  const failing = (error) => async (record) => (record.op === 'insert' ? Promise.reject(error) : json().encode(record));

  test('an unencodable half of a move names the update, and its other half is not sent', async () => {
    const move = update(user(1), user(2), { oldKey: { id: 1 } });
    const error = await refused({ format: { encode: failing(new Error('no such field')) } }, [move]);
    expect(error).toMatchObject({ kind: 'record', message: expect.stringMatching(`${move.id} .*no such field`) });
    expect(error.record).toBe(move);
  });

  test.each([
    new TailraceError('transient', 'the registry is busy'),
    Object.assign(new Error('no registry'), { code: 'ECONNREFUSED' }),
  ])("a format's passing fault is not blamed on the record: %s", async (fault) => {
    const error = await refused({ format: { encode: failing(fault) } }, [insert(user(1))]);
    expect(error.kind).toBe('transient');
  });

  test.each([
    ['lacks the field', { partitionKey: 'town' }, 'record', /no field "town"/],
    ['gets no key', { partitionKey: (row) => row.town }, 'record', /returned undefined/],
    ['makes the function throw', { partitionKey: (row) => row.town.name }, 'record', /reading 'name'/],
    ['gets a promise for a key', { partitionKey: async (row) => row.city }, 'config', /returned a promise/],
    ['is encoded as text', { format: { encode: JSON.stringify } }, 'config', /did not return bytes/],
  ])('a record that %s', async (_, options, kind, message) => {
    expect(await refused(options, [user(1)])).toMatchObject({ kind, message: expect.stringMatching(message) });
  });
});

describe.skipIf(!kinesis)('formats', () => {
  test("a format is told the stream's name, and what it does not carry is not written", async () => {
    const { stream, open, read } = await setUp(kinesis);
    const format = {
      encode: ({ op }, { topic }) => Buffer.from(`${op} to ${topic}`),
      carries: ({ op }) => op !== 'truncate',
    };
    const writer = await open({ format });
    await writer.write([change('truncate', null, null)]);
    await writer.write([change('truncate', null, null), insert(user(1))]);
    expect((await read()).map(({ data }) => String(data))).toEqual([`insert to ${stream}`]);
  });
});

describe.skipIf(!kinesis)('aggregation', () => {
  test('a hot key takes few round trips, in order, in aggregates that hold no other key', async () => {
    const { open, read, standIn } = await setUp(kinesis, { shards: 2 });
    const hot = range(6000).map((n) => ({ key: 'hot', body: String(n).padEnd(100) }));
    hot.splice(3000, 0, { key: 'hot', body: 'large'.padEnd(300_000) });
    await (await open({ format: raw, aggregate: true })).write([...hot, { key: 'cold', body: 'alone' }]);

    const stored = await read();
    expect(stored.find(({ partitionKey }) => partitionKey === 'cold').data.toString()).toBe('alone');
    const aggregates = stored.filter(({ partitionKey }) => partitionKey === 'hot');
    expect(aggregates.map(({ data }) => data.length <= 256 * 1024)).toEqual([true, true, false, true, true]);
    expect(aggregates.flatMap(deaggregate).map(({ key, data }) => ({ key, body: String(data) }))).toEqual(hot);
    expect(standIn.overlaps).toEqual([]);
  });
});
