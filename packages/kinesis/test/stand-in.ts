import { createServer } from 'node:http';
import { json as readJson } from 'node:stream/consumers';
import { KinesisClient } from '@aws-sdk/client-kinesis';
import { listenOnLoopback } from '@tailrace/dev';
import { afterTest } from './after-test.ts';

export const THROTTLED = 'ProvisionedThroughputExceededException';

export const failure = (status, type, message = 'scripted') => ({ status, body: { __type: type, message } });

/**
 * Stands in front of an emulator to script what it cannot do. Assign to the result:
 * - `summary`: fields to add to the stream's description.
 * - `onRequest(action, input)`: may wait, and may return a reply in place of the emulator's.
 * - `onReply(action, body, input)`: may change a successful reply to anything but PutRecords.
 * - `clockShift`: milliseconds to add to the date of replies.
 * - `refuse(entry)`: an error code for one entry of PutRecords.
 * - `forward = false`: accepts entries without the emulator, which knows only records up to 1 MiB.
 */
export async function startStandIn(kinesis, clientOptions = {}) {
  const flying = new Set();
  const standIn = {
    summary: {},
    onRequest: () => undefined,
    onReply: () => undefined,
    clockShift: 0,
    /** Each request but PutRecords, as `{ action, input, at }`. */
    calls: [],
    refuse: () => undefined,
    forward: true,
    /** The entries of each PutRecords request. */
    requests: [],
    /** Accepted entries, in the order that they were stored. */
    stored: [],
    mostRequestsInFlight: 0,
    /** Keys that had two entries in flight at once. */
    overlaps: [],
  };

  async function emulator(request, input) {
    const headers = Object.entries(request.headers).filter(([name]) =>
      /^(x-amz|authorization|content-type)/.test(name),
    );
    const reply = await fetch(kinesis.endpoint, { method: 'POST', headers, body: JSON.stringify(input) });
    return { status: reply.status, body: await reply.json() };
  }

  async function put(request, input, entries) {
    const codes = entries.map((entry) => standIn.refuse(entry));
    // PutRecords promises no order, so store a request's entries backwards.
    const accepted = (list) => list.filter((_, index) => !codes[index]).reverse();
    const Records = accepted(input.Records);
    if (standIn.forward && Records.length > 0) {
      const reply = await emulator(request, { ...input, Records });
      if (reply.status !== 200) return reply;
    }
    standIn.stored.push(...accepted(entries));
    const results = codes.map((code) =>
      code ? { ErrorCode: code, ErrorMessage: 'scripted' } : { SequenceNumber: '1', ShardId: 'shardId-000000000000' },
    );
    return { status: 200, body: { FailedRecordCount: entries.length - Records.length, Records: results } };
  }

  async function answer(request) {
    const action = request.headers['x-amz-target'].split('.')[1];
    const input = await readJson(request);
    if (action !== 'PutRecords') {
      standIn.calls.push({ action, input, at: performance.now() });
      const reply = (await standIn.onRequest(action, input, request.headers)) ?? (await emulator(request, input));
      Object.assign(reply.body.StreamDescriptionSummary ?? {}, standIn.summary);
      if (reply.status === 200) await standIn.onReply(action, reply.body, input);
      return reply;
    }
    const at = performance.now();
    const entries = input.Records.map(({ PartitionKey, Data }) => ({
      key: PartitionKey,
      data: Buffer.from(Data, 'base64'),
      at,
    }));
    standIn.requests.push(entries);
    flying.add(entries);
    standIn.mostRequestsInFlight = Math.max(standIn.mostRequestsInFlight, flying.size);
    const keys = new Set();
    for (const { key } of [...flying].flat()) {
      if (keys.has(key)) standIn.overlaps.push(key);
      keys.add(key);
    }
    try {
      return (await standIn.onRequest(action, input, request.headers)) ?? (await put(request, input, entries));
    } finally {
      flying.delete(entries);
    }
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    answer(request).then(
      ({ status, body }) =>
        response
          .writeHead(status, {
            'content-type': 'application/x-amz-json-1.1',
            date: new Date(Date.now() + standIn.clockShift).toUTCString(),
          })
          .end(JSON.stringify(body)),
      () => response.destroy(),
    );
  });
  const endpoint = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  const client = new KinesisClient({ ...kinesis.clientConfig, endpoint, ...clientOptions });
  afterTest(() => {
    client.destroy();
    server.closeAllConnections();
    server.close();
  });
  return Object.assign(standIn, { endpoint, client });
}
