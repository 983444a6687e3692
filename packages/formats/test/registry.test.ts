import { inspect } from 'node:util';
import { freePort } from '@tailrace/dev';
import { avro } from '@tailrace/formats';
import { describe, expect, it } from 'vitest';
import { errorOf, feed } from './support/messages.ts';
import { framed, standInRegistry } from './support/registry.ts';

const user = (...more) => ({
  type: 'record',
  name: 'User',
  namespace: 'crm',
  fields: [{ name: 'id', type: 'long' }, ...more],
});
const USERS = { topic: 'users' };
const linesOf = (registry) => registry.requests.map(({ line }) => line);
const answering = (status, body) => (_, response) =>
  response.writeHead(status, { location: '/elsewhere' }).end(JSON.stringify(body));

describe('the Confluent wire format', () => {
  it('registers a schema once for each topic, and fetches it once', async () => {
    const registry = await standInRegistry();
    const writer = avro({ registry: registry.url, schema: user(), key: { schema: 'long', of: ({ id }) => id } });
    const messages = await Promise.all([1n, 2n].map((id) => writer.encode({ id }, USERS)));
    expect(messages[0]).toEqual(Buffer.of(0, 0, 0, 0, 1, 2));
    expect(await writer.encodeKey({ id: 1n }, { topic: 'a/b' })).toEqual(Buffer.of(0, 0, 0, 0, 2, 2));

    const send = feed(avro({ registry: `${registry.url}/` }));
    expect(await Promise.all(messages.map((message) => send(message)))).toEqual([[{ id: 1n }], [{ id: 2n }]]);
    expect(linesOf(registry)).toEqual([
      'POST /subjects/users-value/versions',
      'POST /subjects/a%2Fb-key/versions',
      'GET /schemas/ids/1',
    ]);
    // With the schema at hand, there is nothing to wait for.
    expect(send(writer.encode({ id: 3n }, USERS))).toEqual([{ id: 3n }]);
  });

  it("reads each writer's version as the reader's schema, and refuses one that does not resolve", async () => {
    const registry = await standInRegistry();
    const city = { name: 'city', type: 'string', default: 'unknown' };
    const ids = [user(), user(city), 'string'].map((schema) => registry.add(JSON.stringify(schema)));
    const send = feed(avro({ registry: registry.url, schema: user(city) }));
    expect(await send(framed(ids[0], [2]))).toEqual([{ id: 1n, city: 'unknown' }]);
    expect(await send(framed(ids[1], [4, 2, 120]))).toEqual([{ id: 2n, city: 'x' }]);
    expect(await errorOf(() => send(framed(ids[2], [0])))).toMatchObject({
      kind: 'record',
      problem: expect.stringContaining('cannot be read as'),
    });
  });

  it('follows references, finds a schema by its GUID, and ignores a wrong default of the writer', async () => {
    const registry = await standInRegistry();
    registry.add(user({ name: 'age', type: ['null', 'int'], default: 5 }), { subject: 'user' });
    const references = [{ name: 'crm.User', subject: 'user', version: 1 }];
    registry.add(
      { type: 'array', items: 'crm.User' },
      { id: '11111111-1111-1111-1111-111111111111', references: [...references, ...references] },
    );
    const message = Buffer.from([1, ...Array(16).fill(0x11), 2, 14, 0, 0]);
    expect(await feed(avro({ registry: registry.url }))(message)).toEqual([[{ id: 7n, age: null }]]);
  });

  it.each([
    ['record', 'crm.User'],
    ['topic-record', 'users-crm.User'],
  ])('names subjects by %s', async (subjects, subject) => {
    const registry = await standInRegistry();
    await avro({ registry: { url: registry.url, subjects }, schema: user() }).encode({ id: 1n }, USERS);
    expect([...registry.subjects.keys()]).toEqual([subject]);
  });

  it('only looks a schema up with register: false', async () => {
    const registry = await standInRegistry();
    const format = avro({ registry: { url: registry.url, register: false }, schema: user() });
    expect(await errorOf(() => format.encode({ id: 1n }, USERS))).toMatchObject({
      kind: 'schema',
      message: expect.stringContaining('"users-value"'),
    });
    registry.add(user(), { id: 9, subject: 'users-value' });
    expect(await format.encode({ id: 1n }, USERS)).toEqual(framed(9, [2]));
  });

  it.each([
    ['JSON', Buffer.from('{}'), 'does not begin with a schema id'],
    ['half a header', Buffer.of(0, 0), 'ends inside its schema id'],
    ['an unknown id', framed(99, []), 'has no schema 99'],
    ['a Protobuf schema', framed(1, []), 'is of type "PROTOBUF"'],
    ['a schema that is not Avro', framed(2, []), 'not valid Avro'],
  ])('blames the message for %s', async (_, message, problem) => {
    const registry = await standInRegistry();
    registry.add('message A {}', { schemaType: 'PROTOBUF' });
    registry.add({ type: 'nonsense' });
    const error = await errorOf(() => feed(avro({ registry: registry.url }))(message));
    expect(error).toMatchObject({ kind: 'record', problem: expect.stringContaining(problem) });
  });
});

describe('a schema registry in trouble', () => {
  const SECRET = 'hunter2/@';
  const withSecret = (url) => url.replace('//', `//me:${encodeURIComponent(SECRET)}@`);
  const expectNoSecret = (value) =>
    expect(inspect(value, { depth: 9, showHidden: true })).not.toMatch(/hunter2|bWU6aHVudGVy/);

  it.each([
    ['transient', 'is overloaded', answering(503, {})],
    ['transient', 'throttles', answering(429, {})],
    ['transient', 'drops the connection', (request) => request.socket.destroy()],
    [
      'transient',
      'cuts its reply short',
      (request, response) =>
        response.writeHead(200, { 'content-length': 99 }).write('{', () => request.socket.destroy()) || true,
    ],
    ['auth', 'refuses the credentials', answering(401, { message: `no such password: ${SECRET}` })],
    ['config', 'is not a registry', answering(404, { error_code: 404 })],
    ['config', 'answers with a page', answering(200, '<html>')],
    ['config', 'redirects', answering(307, {})],
    ['config', 'never stops answering', (_, response) => response.write(Buffer.alloc(17 * 2 ** 20)) || true],
  ])('gives kind %s when it %s, never a bad record, and recovers', async (kind, _, intercept) => {
    const registry = await standInRegistry();
    const format = avro({ registry: withSecret(registry.url), schema: user() });
    const message = framed(registry.add(user()), [2]);
    registry.intercept = intercept;
    for (const error of [
      await errorOf(() => feed(format)(message)),
      await errorOf(() => format.encode({ id: 1n }, USERS)),
    ]) {
      expect(error).toMatchObject({ kind, message: expect.stringContaining(`schema registry at ${registry.url} `) });
      expectNoSecret([error, format]);
    }
    registry.intercept = undefined;
    expect(await feed(format)(await format.encode({ id: 1n }, USERS))).toEqual([{ id: 1n }]);
  });

  it('is transient when nothing listens, or nothing answers in time', async () => {
    const closed = await errorOf(async () =>
      feed(avro({ registry: withSecret(`http://127.0.0.1:${await freePort()}`) }))(framed(1, [])),
    );
    expect(closed).toMatchObject({ kind: 'transient', message: expect.stringContaining('ECONNREFUSED') });
    expectNoSecret(closed);
    const registry = await standInRegistry();
    registry.intercept = () => true;
    const silent = await errorOf(() => feed(avro({ registry: { url: registry.url, timeout: 20 } }))(framed(1, [])));
    expect(silent).toMatchObject({ kind: 'transient', message: expect.stringContaining('within 20 ms') });
  });

  it('stops the run when a schema is incompatible with its subject', async () => {
    const registry = await standInRegistry();
    registry.intercept = answering(409, { error_code: 409, message: 'READER_FIELD_MISSING_DEFAULT_VALUE' });
    const error = await errorOf(() => avro({ registry: registry.url, schema: user() }).encode({ id: 1n }, USERS));
    expect(error).toMatchObject({ kind: 'schema', message: expect.stringMatching(/"users-value": READER_FIELD/) });
  });

  it('sends credentials from the URL or the options, and a fresh token each time', async () => {
    const registry = await standInRegistry();
    let tokens = 0;
    const renewing = {
      url: registry.url,
      auth: { token: async () => `t${++tokens}\n` },
      headers: { 'target-sr-cluster': 'lsrc-1' },
    };
    for (const options of [
      withSecret(registry.url),
      { url: registry.url, auth: { username: 'me', password: SECRET } },
      renewing,
      renewing,
    ]) {
      await avro({ registry: options, schema: 'int' }).encode(1, USERS);
    }
    const basic = `Basic ${btoa(`me:${SECRET}`)}`;
    expect(registry.requests.map(({ headers }) => headers.authorization)).toEqual([
      basic,
      basic,
      'Bearer t1',
      'Bearer t2',
    ]);
    expect(registry.requests[3].headers['target-sr-cluster']).toBe('lsrc-1');
  });

  it("shows no secret from a bad URL or a token function's error", async () => {
    for (const registry of [
      'me:hunter2@127.0.0.1',
      'http://me:1/hunter2@127.0.0.1',
      'http://127.0.0.1?token=hunter2',
    ]) {
      const error = await errorOf(() => avro({ registry }));
      expect(error.kind).toBe('config');
      expectNoSecret(error);
    }
    const { url } = await standInRegistry();
    const token = () => Promise.reject(new Error(SECRET));
    const error = await errorOf(() => feed(avro({ registry: { url, auth: { token } } }))(framed(1, [])));
    expect(error.kind).toBe('transient');
    expectNoSecret(error);
  });
});
