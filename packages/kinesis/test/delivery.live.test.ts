import { seededRandom, serverForSuite, startKinesis, waitFor } from '@tailrace/dev';
import { describe, expect, test, vi } from 'vitest';
import { failure, THROTTLED } from './stand-in.ts';
import {
  change,
  deaggregate,
  gate,
  insert,
  movableClock,
  parsed,
  range,
  raw,
  rejection,
  setUp,
  update,
  user,
} from './support.ts';

const kinesis = await serverForSuite(startKinesis);
const keysOf = (entries) => entries.map(({ key }) => key);
const versions = (id, ...notes) => notes.map((note) => update(user(id), user(id, 'Oslo', note)));

describe.skipIf(!kinesis)('retries', () => {
  test('of five keys only the two that were throttled are sent again, after a growing pause', async () => {
    const { standIn, open, read } = await setUp(kinesis);
    standIn.refuse = ({ key }) => standIn.requests.length <= 3 && ['2', '4'].includes(key) && THROTTLED;
    await (await open()).write([1, 2, 3, 4, 5].map((id) => insert(user(id))));

    expect(standIn.requests.map((entries) => keysOf(entries).join(''))).toEqual(['12345', '24', '24', '24']);
    const times = standIn.requests.map(([{ at }]) => at);
    expect(times[1] - times[0]).toBeGreaterThan(20);
    expect(times[3] - times[2]).toBeGreaterThan(95);
    expect((await read()).map(({ partitionKey }) => partitionKey).sort()).toEqual(['1', '2', '3', '4', '5']);
  });

  test.each([THROTTLED, 'InternalFailure'])('later versions of a key wait for one that met %s', async (code) => {
    const { standIn, open, read } = await setUp(kinesis);
    standIn.refuse = () => standIn.requests.length === 1 && code;
    await (await open()).write(versions(1, 'v1', 'v2', 'v3'));

    expect((await read()).map((record) => parsed(record).after.note)).toEqual(['v1', 'v2', 'v3']);
    expect(standIn.overlaps).toEqual([]);
  });

  test('other keys go on while one is throttled', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.refuse = ({ key }) => key === '1' && standIn.stored.length < 3 && THROTTLED;
    await (await open()).write([...versions(1, 'a', 'b'), ...versions(2, 'a', 'b', 'c')]);
    expect(keysOf(standIn.stored)).toEqual(['2', '2', '2', '1', '1']);
  });

  test('a request that is throttled whole is sent again, and what was stored is not', async () => {
    const { standIn, open, read } = await setUp(kinesis, { clientOptions: { maxAttempts: 1 } });
    const writer = await open();
    standIn.onRequest = () => (standIn.requests.length === 2 ? failure(400, THROTTLED) : undefined);
    await writer.write(versions(1, 'v1', 'v2', 'v3'));
    expect((await read()).map((record) => parsed(record).after.note)).toEqual(['v1', 'v2', 'v3']);
  });

  test('one 500 costs neither order nor a repeat', async () => {
    const { standIn, open, read } = await setUp(kinesis);
    const writer = await open();
    standIn.onRequest = () => (standIn.requests.length === 2 ? failure(500, 'InternalFailure') : undefined);
    await writer.write(versions(1, 'v1', 'v2', 'v3'));
    expect((await read()).map((record) => parsed(record).after.note)).toEqual(['v1', 'v2', 'v3']);
  });

  test('a lasting 503 is a passing fault, thrown once no request is under way and with no later version sent', async () => {
    const { standIn, open } = await setUp(kinesis, { clientOptions: { maxAttempts: 1 } });
    const writer = await open();
    const slow = gate();
    standIn.onRequest = (_, { Records }) => (Records.length === 500 ? slow.opened : failure(503, 'ServiceUnavailable'));
    const records = ['v1', 'v2'].flatMap((note) => range(501).map((id) => insert(user(id, 'Oslo', note))));
    const send = vi.spyOn(standIn.client, 'send');
    const outcome = rejection(writer.write(records)).then((error) => ({ error, stored: standIn.stored.length }));
    await waitFor('the 503 to reach the sink', () => send.mock.settledResults.some(({ type }) => type === 'rejected'));
    slow.open();

    expect(await outcome).toMatchObject({ error: { kind: 'transient' }, stored: 500 });
    expect(standIn.requests).toHaveLength(2);
  });

  test('a reply without a result for every entry is not taken for success', async () => {
    const { standIn, open } = await setUp(kinesis);
    const writer = await open();
    standIn.onRequest = () => ({ status: 200, body: { FailedRecordCount: 0, Records: [] } });
    expect(await rejection(writer.write([insert(user(1))]))).toMatchObject({ kind: 'transient' });
  });

  test('an entry that can never succeed stops the write', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.refuse = () => 'KMSAccessDeniedException';
    const error = await rejection((await open()).write([insert(user(1))]));
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringContaining('kms:GenerateDataKey') });
  });

  test('throttling that persists gives one warning, and a brief spell none', async () => {
    const { standIn, stream, open } = await setUp(kinesis);
    const logger = { warn: vi.fn() };
    const advance = movableClock();
    const writer = await open({}, { logger });
    standIn.refuse = () => {
      advance(1000);
      return standIn.requests.length % 2 === 1 && THROTTLED;
    };
    await writer.write(versions(1, 'a', 'b'));
    expect(logger.warn).not.toHaveBeenCalled();
    await writer.write(versions(1, 'c', 'd', 'e', 'f'));
    expect(logger.warn.mock.calls).toEqual([
      [expect.stringMatching(`"${stream}" has throttled writes.*Add shards`), { code: THROTTLED, detail: 'scripted' }],
    ]);
  });

  test.each([
    ['backs off', (standIn) => Object.assign(standIn, { refuse: () => THROTTLED })],
    ['waits for a reply', (standIn) => Object.assign(standIn, { onRequest: () => gate().opened })],
  ])('the signal, or closing, ends a write that %s', async (_, script) => {
    const { standIn, open } = await setUp(kinesis);
    const controller = new AbortController();
    const writers = [await open({}, { signal: controller.signal }), await open()];
    script(standIn);
    const outcomes = writers.map((writer, id) => rejection(writer.write([insert(user(id))])));
    await waitFor('both writes', () => new Set(keysOf(standIn.requests.flat())).size === 2);
    controller.abort();
    expect(await outcomes[0]).toMatchObject({ kind: 'transient' });
    await writers[1].close();
    expect(await outcomes[1]).toMatchObject({ kind: 'transient' });
  });
});

describe.skipIf(!kinesis)('order', () => {
  test.each([false, true])(
    'random moves under random refusals keep each row and city in order (aggregate: %s)',
    async (aggregate) => {
      const { standIn, open, read } = await setUp(kinesis);
      const random = seededRandom(7);
      standIn.refuse = () => random.chance(0.08) && random.pick([THROTTLED, 'InternalFailure']);
      const rows = new Map();
      const records = range(150).map((step) => {
        const id = random.int(1, 40);
        const before = rows.get(id);
        const city = before && random.chance(0.6) ? before.city : `city ${random.int(1, 25)}`;
        const after = before && random.chance(0.2) ? null : user(id, city, `step ${step}`);
        rows.set(id, after);
        return before ? change(after ? 'update' : 'delete', before, after) : insert(after);
      });
      await (await open({ partitionKey: 'city', aggregate })).write(records);

      const replica = new Map();
      const newest = new Map();
      for (const record of (await read()).flatMap(deaggregate)) {
        const { key, version, before, after } = parsed(record);
        expect(record.key).toBe((after ?? before).city);
        for (const lane of [key.id, record.key]) {
          expect(version > (newest.get(lane) ?? '')).toBe(true);
          newest.set(lane, version);
        }
        replica.set(key.id, after);
      }
      expect(replica).toEqual(rows);
      expect(standIn.overlaps).toEqual([]);
    },
  );

  test('distinct keys fill eight requests at once, and no more', async () => {
    const { standIn, open } = await setUp(kinesis);
    const writer = await open({ format: raw });
    const full = gate();
    standIn.forward = false;
    standIn.onRequest = () => (standIn.requests.length === 8 ? full.open() : full.opened);
    await writer.write(range(5000).map((key) => ({ key, body: 'x' })));
    expect(standIn.stored).toHaveLength(5000);
    expect(standIn.mostRequestsInFlight).toBe(8);
  });

  test('unordered, one request carries many records of a key', async () => {
    const { standIn, open } = await setUp(kinesis);
    await (await open({ ordered: false })).write([...versions(1, 'a', 'b', 'c'), change('truncate', null, null)]);
    expect(standIn.requests.map(keysOf)).toEqual([['1', '1', '1', 'public.users']]);
  });

  test.each(['truncate', 'ddl'])(
    'a %s is stored after all that precedes it and before all that follows',
    async (op) => {
      const { standIn, open, read } = await setUp(kinesis);
      standIn.refuse = () => [1, 3].includes(standIn.requests.length) && THROTTLED;
      await (await open({ aggregate: true })).write([insert(user(1)), change(op, null, null), insert(user(1))]);
      const stored = (await read()).map((record) => `${record.partitionKey} ${parsed(record).op}`);
      expect(stored).toEqual(['1 insert', `public.users ${op}`, '1 insert']);
    },
  );
});

describe.skipIf(!kinesis)('limits', () => {
  const MIB = 1024 * 1024;
  const sized = (key, bytes) => ({ key, body: Buffer.alloc(bytes) });
  const lengths = (standIn) => standIn.requests.map(({ length }) => length).sort((a, b) => b - a);

  test('501 small records take two requests', async () => {
    const { standIn, open, read } = await setUp(kinesis, { shards: 2 });
    await (await open()).write(range(501).map((id) => insert(user(id))));
    expect(lengths(standIn)).toEqual([500, 1]);
    expect(await read()).toHaveLength(501);
  });

  test('a batch that fits only if keys are ignored is split', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.forward = false;
    await (await open({ format: raw })).write(range(10).map((key) => sized(key, MIB / 2)));
    expect(lengths(standIn)).toEqual([9, 1]);
  });

  test("a record's limit counts the bytes of its key", async () => {
    const { open, standIn } = await setUp(kinesis);
    const writer = await open({ format: raw });
    await writer.write([sized('é', MIB - 2)]);
    expect(standIn.stored).toHaveLength(1);
    expect(await rejection(writer.write([sized('é', MIB - 1)]))).toMatchObject({ kind: 'record' });
  });

  test('a 2 MiB record is named before anything is sent to a 1 MiB stream, and the writer stays usable', async () => {
    const { standIn, open, read } = await setUp(kinesis);
    const writer = await open();
    const large = insert(user(2, 'Oslo', 'x'.repeat(2 * MIB)));
    const error = await rejection(writer.write([insert(user(1)), large, insert(user(3))]));

    expect(error.kind).toBe('record');
    expect(error.record).toBe(large);
    expect(error.message).toMatch(new RegExp(`change ${large.id} of public.users .* limit is 1048576.*deadLetter`));
    expect(standIn.requests).toEqual([]);
    await writer.write([insert(user(1))]);
    expect(await read()).toHaveLength(1);
  });

  test('a 10 MiB stream takes a 2 MiB record, and a 6 MiB one in a request of its own', async () => {
    const { standIn, open } = await setUp(kinesis);
    Object.assign(standIn, { forward: false, summary: { MaxRecordSizeInKiB: 10240 } });
    const writer = await open({ format: raw });
    await writer.write([sized('a', 2 * MIB), sized('b', 1), sized('c', 6 * MIB), sized('d', 1)]);
    expect(standIn.requests.map((entries) => keysOf(entries).join('')).sort()).toEqual(['ab', 'c', 'd']);
    expect(await rejection(writer.write([sized('e', 10 * MIB)]))).toMatchObject({ kind: 'record' });
  });

  test('when the limit is lowered under a writer, the repeat names the record', async () => {
    const { standIn, open } = await setUp(kinesis);
    standIn.summary = { MaxRecordSizeInKiB: 2048 };
    const writer = await open({ format: raw });
    standIn.summary = {};
    standIn.onRequest = (action) => (action === 'PutRecords' ? failure(400, 'ValidationException') : undefined);
    expect(await rejection(writer.write([sized('a', MIB)]))).toMatchObject({ kind: 'transient' });
    expect(await rejection(writer.write([sized('a', MIB)]))).toMatchObject({ kind: 'record' });
    expect(await rejection(writer.write([sized('a', 1)]))).toMatchObject({ kind: 'unexpected' });
  });
});
