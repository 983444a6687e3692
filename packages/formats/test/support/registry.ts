import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { listenOnLoopback } from '@tailrace/dev';
import { onTestFinished } from 'vitest';

/** Stands in for the Confluent Schema Registry. `intercept` may answer a request in its place, by returning true. */
export async function standInRegistry(serverOf = createServer, test = { onTestFinished }) {
  const registry = {
    url: '',
    requests: [],
    /** By id or GUID. */
    schemas: new Map(),
    /** Each subject's ids, in the order of their versions. */
    subjects: new Map(),
    intercept: undefined,
    add(schema, { id = registry.schemas.size + 1, subject = undefined, ...more } = {}) {
      registry.schemas.set(id, { schema: typeof schema === 'string' ? schema : JSON.stringify(schema), ...more });
      if (subject) registry.subjects.set(subject, [...(registry.subjects.get(subject) ?? []), id]);
      return id;
    },
    schemaOf: (message) => registry.schemas.get(Buffer.from(message).readUInt32BE(1)).schema,
  };

  function answer(method, url, body) {
    const [collection, name, part, version] = url.split('?')[0].split('/').slice(1).map(decodeURIComponent);
    const found = (id) => (registry.schemas.has(id) ? [200, registry.schemas.get(id)] : [404, { error_code: 40403 }]);
    if (collection === 'schemas') return found(name === 'ids' ? Number(part) : part);
    if (collection !== 'subjects') return [404, { error_code: 404, message: 'HTTP 404 Not Found' }];
    const ids = registry.subjects.get(name) ?? [];
    if (method === 'GET') return found(ids[version - 1]);
    const { schema } = JSON.parse(body);
    const id = ids.find((known) => registry.schemas.get(known).schema === schema);
    if (id || part === 'versions') return [200, { id: id ?? registry.add(schema, { subject: name }) }];
    return [404, { error_code: ids.length > 0 ? 40403 : 40401 }];
  }

  const server = serverOf(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    registry.requests.push({ line: `${method} ${url}`, headers });
    if (registry.intercept?.(request, response)) return;
    const [status, reply] = answer(method, url, body);
    response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(reply));
  });
  registry.url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  test.onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return registry;
}

export function framed(id, datum) {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(id, 1);
  return Buffer.concat([header, Buffer.from(datum)]);
}
