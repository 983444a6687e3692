import { callbackSink, completeRows, memoryStore, pipeline } from '@tailrace/core';
import { serverForSuite, startKinesis, waitFor } from '@tailrace/dev';
import { kinesisSink } from '@tailrace/kinesis';
import { describe, expect, test } from 'vitest';
import { failure, THROTTLED } from './stand-in.ts';
import { change, insert, KEY_ONLY_USERS, parsed, rejection, setUp, USERS, update, user } from './support.ts';

const kinesis = await serverForSuite(startKinesis);
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const idsOf = (records) => records.map((record) => parsed(record).key.id);
const withOversized = () => [insert(user(1)), insert(user(2, 'Oslo', 'x'.repeat(2 ** 21))), insert(user(3))];

/** A pipeline whose source holds one transaction, and the positions acknowledged to that source. */
function feed(records, sinkOptions, { schema = USERS, step = (stream) => stream, ...options } = {}) {
  const acknowledged = [];
  const source = {
    name: 'list',
    inspect: async () => ({ tables: new Map([['public.users', schema]]) }),
    async open({ positions }) {
      const chunks = positions.list ? [] : [{ records, positions: { list: 'end' }, bytes: 100, transactions: 1 }];
      return {
        read: async () => chunks.shift() ?? null,
        acknowledge: ({ list }) => void (list && acknowledged.push(list)),
        head: async () => (reached) => reached.list === 'end',
        close: async () => {},
      };
    },
  };
  const define = ({ read, write }) => ({ feed: read('crm', source).pipe(step, write(kinesisSink(sinkOptions))) });
  return { acknowledged, shop: pipeline('shop', define, { store: memoryStore(), logger, ...options }) };
}

describe.skipIf(!kinesis)('in a pipeline', () => {
  test('the checkpoint waits until every entry is stored', async () => {
    const { stream, standIn, read } = await setUp(kinesis);
    const records = [1, 2, 3, 4, 5].map((id) => insert(user(id)));
    const { shop, acknowledged } = feed(records, { stream, client: standIn.client });
    standIn.refuse = ({ key }) => ['2', '4'].includes(key) && THROTTLED;
    const done = shop.run();

    await waitFor('two retries', () => standIn.requests.length >= 3);
    expect(idsOf(await read()).sort()).toEqual([1, 3, 5]);
    expect(acknowledged).toEqual([]);
    standIn.refuse = () => undefined;
    await done;
    expect(idsOf(await read()).sort()).toEqual([1, 2, 3, 4, 5]);
    expect(acknowledged).toContain('end');
  });

  test('a stop during throttling leaves the position where it was, and the next run delivers', async () => {
    const { stream, standIn, read } = await setUp(kinesis);
    const { shop, acknowledged } = feed([insert(user(1))], { stream, client: standIn.client });
    standIn.refuse = () => THROTTLED;
    const running = await shop.start();
    await waitFor('a retry', () => standIn.requests.length >= 2);
    await running.stop({ timeout: 0 });
    expect(acknowledged).toEqual([]);

    standIn.refuse = () => undefined;
    await shop.run();
    expect(idsOf(await read())).toEqual([1]);
  });

  test('after a server fault the batch is repeated, in order and with the same ids and versions', async () => {
    const { stream, standIn, read } = await setUp(kinesis, { clientOptions: { maxAttempts: 1 } });
    const records = ['v1', 'v2', 'v3'].map((note) => insert(user(1, 'Oslo', note)));
    standIn.onRequest = (action) =>
      action === 'PutRecords' && standIn.requests.length === 2 ? failure(500, 'InternalFailure') : undefined;
    await feed(records, { stream, client: standIn.client }).shop.run();

    const identity = ({ id, version }) => [id, version];
    expect((await read()).map(parsed).map(identity)).toEqual([records[0], ...records].map(identity));
  });

  test('an oversized record stops the run, and arrives with its neighbours once the limit is raised', async () => {
    const { stream, standIn } = await setUp(kinesis);
    const records = withOversized();
    const { shop, acknowledged } = feed(records, { stream, client: standIn.client });
    expect(await rejection(shop.run())).toMatchObject({
      kind: 'record',
      message: expect.stringMatching(`output "feed".*change ${records[1].id} .*limit is 1048576`),
    });
    expect(acknowledged).toEqual([]);

    Object.assign(standIn, { forward: false, summary: { MaxRecordSizeInKiB: 10240 } });
    await shop.run();
    expect(idsOf(standIn.stored).sort()).toEqual([1, 2, 3]);
  });

  test('with a dead letter sink it goes there, and its neighbours arrive once', async () => {
    const { stream, standIn, read } = await setUp(kinesis);
    const records = withOversized();
    const letters = [];
    const deadLetter = callbackSink((batch) => letters.push(...batch));
    const { shop, acknowledged } = feed(records, { stream, client: standIn.client }, { deadLetter });
    await shop.run();

    expect(letters.map(({ step, record }) => [step, record.id])).toEqual([['output "feed"', records[1].id]]);
    expect(idsOf(await read()).sort()).toEqual([1, 3]);
    expect(acknowledged).toContain('end');
  });

  test('a partition column without full images is refused at start-up', async () => {
    const { stream, standIn } = await setUp(kinesis);
    const { shop } = feed([], { stream, client: standIn.client, partitionKey: 'city' }, { schema: KEY_ONLY_USERS });
    await expect(shop.start()).rejects.toThrow(/output "feed".*\(city\).*REPLICA IDENTITY FULL/);
  });
});

describe.skipIf(!kinesis)('keyed by city after completeRows()', () => {
  const keyOnly = { schema: KEY_ONLY_USERS };
  const partitionKey = (row) => row.city ?? `user-${row.id}`;
  const byCity = ({ stream, standIn }, records) =>
    feed(records, { stream, client: standIn.client, partitionKey }, { ...keyOnly, step: completeRows() }).shop;

  test("partial updates and deletes travel under their row's city, or its fallback", async () => {
    const rig = await setUp(kinesis);
    await byCity(rig, [
      insert(user(1, null), keyOnly),
      update(null, { id: 1, note: 'a' }, keyOnly),
      update(null, { id: 1, city: 'Lima' }, keyOnly),
      update(null, { id: 1, note: 'b' }, keyOnly),
      change('delete', { id: 1 }, null, keyOnly),
    ]).run();

    const sent = (await rig.read()).map((record) => [record.partitionKey, parsed(record).op, parsed(record).after]);
    expect(sent).toEqual([
      ['user-1', 'insert', user(1, null)],
      ['user-1', 'update', user(1, null, 'a')],
      ['user-1', 'delete', null],
      ['Lima', 'insert', user(1, 'Lima', 'a')],
      ['Lima', 'update', user(1, 'Lima', 'b')],
      ['Lima', 'delete', null],
    ]);
  });

  test('the delete of a row that was never seen is not sent to a guessed shard', async () => {
    const rig = await setUp(kinesis);
    const unknown = change('delete', { id: 1 }, null, keyOnly);
    expect(await rejection(byCity(rig, [unknown]).run())).toMatchObject({
      kind: 'record',
      message: expect.stringMatching(`${unknown.id} .*old row is not known.*backfill the table`),
    });
    expect(await rig.read()).toEqual([]);
  });
});
