import { deduplicate, memoryStore, pipeline } from '@tailrace/core';
import { query, serverForSuite, startKafka, startKinesis, startPostgres } from '@tailrace/dev';
import { avro, debeziumAvro, debeziumJson } from '@tailrace/formats';
import { kafkaSink, kafkaSource } from '@tailrace/kafka';
import { kinesisSink, kinesisSource } from '@tailrace/kinesis';
import { postgresSink, postgresSource } from '@tailrace/postgres';
import { createTable, tables } from '@tailrace/table';
import { memorySource, memoryTables } from '@tailrace/testing';
import fc from 'fast-check';
import { describe, it } from 'vitest';
import { errorOf } from './support/messages.ts';
import { standInRegistry } from './support/registry.ts';
import { BEYOND_SCHEMA, DECLARED, histories, MODES, messagesOf } from './support/yugabyte.ts';

const [kafka, kinesis, postgres] = await Promise.all([startKafka, startKinesis, startPostgres].map(serverForSuite));
const logger = { debug() {}, info() {}, warn() {}, error() {} };

let serial = 0;
const define = (build, options = {}) => pipeline(`p${++serial}`, build, { store: memoryStore(), logger, ...options });

/** Runs a pipeline until it has caught up, and gives the rows of its view. */
async function pass(definition) {
  const running = await definition.start();
  try {
    await running.caughtUp();
    return await running.views.view?.rows();
  } finally {
    await running.stop();
  }
}

/** Each makes a topic or stream of three partitions or shards, and gives its two ends. */
const TRANSPORTS = {
  async Kafka() {
    const { brokers } = kafka;
    const topic = `topic-${++serial}`;
    const createTopics = { partitions: 3 };
    return {
      sink: (format, more = {}) =>
        kafkaSink({ brokers, topic, format, createTopics, guarantee: 'at-least-once', ...more }),
      source: (format) => kafkaSource({ brokers, topics: [topic], group: `group-${++serial}`, format }),
      place: new RegExp(`${topic}.*partition \\d.*offset \\d`),
    };
  },
  async Kinesis() {
    const { client } = kinesis;
    const stream = await kinesis.createStream(undefined, 3);
    return {
      sink: (format) => kinesisSink({ client, stream, format }),
      source: (format) => kinesisSource({ client, stream, format, pollInterval: 200 }),
      place: /shardId-\d+/,
    };
  },
};

const writing = (source, sink) => define(({ read, write }) => ({ out: read('in', source).pipe(write(sink)) }));

/** Into a SQL table and into a view. */
function reading(source, url, { create, select, step = (stream) => stream, target = {} }) {
  return define(({ read, write }) => {
    const records = read('in', source).pipe(step);
    return {
      copy: records.pipe(write(postgresSink({ url, ...target }))),
      view: tables(createTable(records, create)).view('view', select),
    };
  });
}

const asBytes = { encode: (bytes) => bytes };
const isReady = kafka && kinesis && postgres;

describe.skipIf(!isReady).concurrent.each(Object.keys(TRANSPORTS))('through %s', (transport) => {
  const ORDERS = `create table orders (id bigint primary key, total numeric(30,2), at timestamptz, note text, scan bytea)`;
  const SELECT = 'select id::text, total::text, at::text, note, length(scan) as scan from orders order by id';
  // Kinesis carries no Debezium key.
  const keys = transport === 'Kinesis' ? { tables: { '*': { key: 'id' } } } : {};

  it.for(['debeziumJson', 'debeziumAvro'])('%s carries a table to a SQL target and a view', async (name, context) => {
    const registry = await standInRegistry(undefined, context);
    const formatOf = () =>
      name === 'debeziumJson' ? debeziumJson(keys) : debeziumAvro({ ...keys, registry: registry.url });
    const [origin, target, ends] = [
      await postgres.createDatabase(),
      await postgres.createDatabase(),
      await TRANSPORTS[transport](),
    ];
    await query(
      origin,
      `${ORDERS}; alter table orders alter note set storage external;
       insert into orders select 9007199254740990 + n, n + 12345678901234567890.05, to_timestamp(n / 7.0), repeat('é', 3000), '\\x00ff'
       from generate_series(1, 12) n`,
    );
    const writer = writing(postgresSource({ url: origin, tables: ['public.orders'] }), ends.sink(formatOf()));
    const running = await writer.start();
    await running.caughtUp();
    await query(
      origin,
      `update orders set total = -total, at = null where id % 2 = 0; delete from orders where id % 3 = 0;
       insert into orders values (1, 0, 'infinity', '', null), (2, null, null, null, ''); update orders set id = 3 where id = 1`,
    );
    await running.caughtUp().finally(() => running.stop());

    const view = await pass(reading(ends.source(formatOf()), target, { create: ORDERS, select: SELECT }));
    const expected = await query(`${origin}?options=-c%20timezone%3DUTC`, SELECT);
    context.expect(expected).toHaveLength(10);
    context.expect(await query(`${target}?options=-c%20timezone%3DUTC`, SELECT)).toEqual(expected);
    context.expect(view).toEqual(expected);
  });

  it('avro carries events to a SQL target and a view, in a later schema', async (context) => {
    const { url: registry } = await standInRegistry(undefined, context);
    const fields = [
      { name: 'id', type: 'long' },
      { name: 'price', type: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 } },
    ];
    const schema = { type: 'record', name: 'Sale', fields };
    const later = { ...schema, fields: [...fields, { name: 'shop', type: 'string', default: 'web' }] };
    const sales = Array.from({ length: 20 }, (_, n) => ({ id: 2n ** 62n + BigInt(n), price: '0.10' }));
    const [url, ends] = [await postgres.createDatabase(), await TRANSPORTS[transport]()];
    await pass(writing(memorySource(sales), ends.sink(avro({ registry, schema }))));

    const view = await pass(
      reading(ends.source(avro({ registry, schema: later })), url, {
        create: 'create table sales (id bigint primary key, price numeric, shop text)',
        select: 'select shop, max(id) as last, sum(price) as total from sales group by shop',
        target: { table: 'sales' },
      }),
    );
    context.expect(view).toEqual([{ shop: 'web', last: 2n ** 62n + 19n, total: '2.00' }]);
    context
      .expect(await query(url, 'select id::text, price, shop from sales order by id'))
      .toEqual(sales.map(({ id, price }) => ({ id: String(id), price, shop: 'web' })));
  });

  it('a message that was cut short stops the run at its place, or becomes a dead letter', async ({ expect }) => {
    const [url, ends] = [await postgres.createDatabase(), await TRANSPORTS[transport]()];
    await pass(writing(memorySource([Uint8Array.of(2, 97), Uint8Array.of(10, 97)]), ends.sink(asBytes)));
    const build = ({ read, write }) => ({
      out: read(
        'in',
        ends.source(avro({ schema: { type: 'record', name: 'Word', fields: [{ name: 'text', type: 'string' }] } })),
      ).pipe(write(postgresSink({ url, table: 'words' }))),
    });
    await pass(define(build, { deadLetter: postgresSink({ url, table: 'dead' }) }));
    expect(await query(url, 'select text, (select count(*)::int from dead) as dead from words')).toEqual([
      { text: 'a', dead: 1 },
    ]);
    const { message } = await errorOf(() => pass(define(build)));
    expect(message).toMatch(ends.place);
    expect(message).toContain('its Avro ends too early');
  });

  it('a truncate does not wipe the newer rows of another partition', async ({ expect }) => {
    const [url, ends] = [await postgres.createDatabase(), await TRANSPORTS[transport]()];
    const db = memoryTables({ 'public.orders': { key: ['id'], columns: { id: 'int32' } } });
    const writer = writing(db, ends.sink(debeziumJson()));
    await pass(writer);
    db.truncate('public.orders');
    db.insert('public.orders', { id: 1 });
    await pass(writer);
    const copy = (options) => pass(writing(ends.source(debeziumJson({ ...keys, ...options })), postgresSink({ url })));
    expect((await errorOf(copy)).message).toMatch(/truncates "public.orders", but has no order/);
    await copy({ truncates: 'ignore' });
    expect(await query(url, 'select id from orders')).toEqual([{ id: 1 }]);
  });
});

describe.skipIf(!isReady).concurrent("YugabyteDB's messages in Kafka, some of them sent again", () => {
  const CREATE =
    'create table users (id int primary key, name text, value bigint, price numeric, photo bytea, seen timestamp)';
  const SELECT = `select id, name, value::text, price::text, encode(photo, 'hex') as photo, seen::text from users order by id`;

  it.for(MODES)('leave a SQL target and a view exact in mode %s', async (yugabyte, { expect }) => {
    const seed = MODES.indexOf(yugabyte);
    const [{ edits, rows }] = fc.sample(histories(80), { seed, numRuns: 1 });
    const schemas = seed % 2 === 0;
    const messages = messagesOf(yugabyte, edits, { schemas });
    const [url, ends, topic] = [await postgres.createDatabase(), await TRANSPORTS.Kafka(), memorySource()];
    const producer = writing(topic, ends.sink(asBytes, { envelope: true }));
    const options = { yugabyte, tables: { 'public.users': { columns: schemas ? BEYOND_SCHEMA : DECLARED } } };
    // A new format for each run, as after a restart.
    let format = debeziumJson(options);
    const source = ends.source({
      decode: (bytes, origin) => format.decode(bytes, origin),
      decodeTombstone: (origin) => format.decodeTombstone(origin),
    });
    const consumer = reading(source, url, { create: CREATE, select: SELECT, step: deduplicate({ id: 'resent' }) });

    // A row that is updated, deleted and later inserted again.
    const ofRow = (id) => messages.filter(({ key }) => key.includes(`"value":${id},`));
    const [update, tombstone] = rows
      .flatMap(({ id }) => ofRow(id).map((message, at, all) => [message, all[at + 2]]))
      .find(([first, third]) => first.value?.includes('"op":"u"') && third?.value === null)
      .map((message) => messages.indexOf(message));
    // The connector goes back to the update twice: while the row is gone, and once it is there again.
    const runs = [
      [0, tombstone],
      [update, update + 1],
      [update + 1, Infinity],
      [update, tombstone],
      [tombstone, Infinity],
    ];
    let view = [];
    for (const [from, to] of runs) {
      topic.push(...messages.slice(from, to));
      await pass(producer);
      format = debeziumJson(options);
      view = await pass(consumer);
    }

    const expected = rows.map(({ id, name, value, price, photo, seen }) => ({
      id,
      name,
      value: value === null ? null : String(value),
      price,
      photo: photo && Buffer.from(photo).toString('hex'),
      seen: seen?.replace('T', ' ') ?? null,
    }));
    expect(expected.length).toBeGreaterThan(1);
    expect(await query(url, SELECT)).toEqual(expected);
    expect(view).toEqual(expected);
  });
});
