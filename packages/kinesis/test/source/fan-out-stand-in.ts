import { createServer as createHttp2Server } from 'node:http2';
import { connect, createServer } from 'node:net';
import { json as readJson } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { GetRecordsCommand, GetShardIteratorCommand, KinesisClient } from '@aws-sdk/client-kinesis';
import { listenOnLoopback } from '@tailrace/dev';
import { onTestFinished } from 'vitest';

const uint32 = (number) => Buffer.from(number.toString(16).padStart(8, '0'), 'hex');
const withChecksum = (...parts) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);

/** One message of the `application/vnd.amazon.eventstream` encoding. */
function frame(kind, type, payload) {
  const fields = { ':message-type': kind, [`:${kind}-type`]: type, ':content-type': 'application/x-amz-json-1.1' };
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) => [
      Buffer.of(name.length),
      Buffer.from(name),
      Buffer.of(7, 0, value.length),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  return withChecksum(withChecksum(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
}

/**
 * Neither emulator has SubscribeToShard, so this serves it over HTTP/2 from an emulator's records, and passes on all else.
 * Assign `onSubscribe(subscription)` to script one: it may return a reply, or true if it sends the events itself.
 */
export async function startFanOut(kinesis, clientOptions) {
  const standIn = { onSubscribe: () => undefined, subscriptions: [], calls: [] };

  async function relay({ input, send, stream }) {
    const { Type, SequenceNumber, Timestamp } = input.StartingPosition;
    let { ShardIterator: iterator } = await kinesis.client.send(
      new GetShardIteratorCommand({
        StreamName: input.ConsumerARN.split('/')[1],
        ShardId: input.ShardId,
        ShardIteratorType: Type,
        StartingSequenceNumber: SequenceNumber,
        Timestamp: Timestamp && new Date(Timestamp * 1000),
      }),
    );
    for (let last = SequenceNumber ?? '0', sentAt = 0; iterator && !stream.closed; await sleep(100)) {
      const page = await kinesis.client.send(new GetRecordsCommand({ ShardIterator: iterator }));
      iterator = page.NextShardIterator;
      last = page.Records.at(-1)?.SequenceNumber ?? last;
      if (iterator && page.Records.length === 0 && Date.now() - sentAt < 1100) continue;
      sentAt = Date.now();
      send({
        Records: page.Records.map((record) => ({
          ...record,
          Data: Buffer.from(record.Data).toString('base64'),
          ApproximateArrivalTimestamp: record.ApproximateArrivalTimestamp / 1000,
        })),
        ContinuationSequenceNumber: iterator ? last : null,
        ChildShards: page.ChildShards,
      });
    }
    stream.end();
  }

  async function answer(stream, headers) {
    const action = headers['x-amz-target'].split('.')[1];
    const input = await readJson(stream.iterator({ destroyOnReturn: false }));
    standIn.calls.push({ action, input });
    const reply = ({ status, body }) => {
      stream.respond({ ':status': status, 'content-type': 'application/x-amz-json-1.1' });
      stream.end(typeof body === 'string' ? body : JSON.stringify(body));
    };
    if (action !== 'SubscribeToShard') {
      const passed = Object.entries(headers).filter(([name]) => /^(x-amz|authorization|content-type)/.test(name));
      const response = await fetch(kinesis.endpoint, { method: 'POST', headers: passed, body: JSON.stringify(input) });
      return reply({ status: response.status, body: await response.text() });
    }
    const write = (message) => {
      if (!stream.writable) return false;
      if (!stream.headersSent) {
        stream.respond({ ':status': 200, 'content-type': 'application/vnd.amazon.eventstream' });
        stream.write(frame('event', 'initial-response', {}));
      }
      return stream.write(message);
    };
    const subscription = {
      input,
      stream,
      send: (event) => write(frame('event', 'SubscribeToShardEvent', { Records: [], MillisBehindLatest: 0, ...event })),
      fail: (type) => write(frame('exception', type, { message: 'scripted' })),
    };
    standIn.subscriptions.push(subscription);
    const scripted = await standIn.onSubscribe(subscription);
    if (!scripted) await relay(subscription);
    else if (scripted !== true) reply(scripted);
  }

  const http2 = createHttp2Server().on('stream', (stream, headers) => {
    stream.on('error', () => {});
    answer(stream, headers).catch(() => stream.destroy());
  });
  const http2Port = await listenOnLoopback(http2);
  // Like the service, one port takes both versions of HTTP.
  const sockets = new Set();
  const front = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    socket.once('data', (first) => {
      const upstream = connect(first.toString('latin1', 0, 3) === 'PRI' ? http2Port : kinesis.port, '127.0.0.1');
      upstream.on('error', () => socket.destroy()).write(first);
      socket.on('close', () => upstream.destroy());
      socket.pipe(upstream).pipe(socket);
    });
  });
  const endpoint = `http://127.0.0.1:${await listenOnLoopback(front)}`;
  const client = new KinesisClient({ ...kinesis.clientConfig, requestHandler: undefined, endpoint, ...clientOptions });
  onTestFinished(() => {
    client.destroy();
    for (const socket of sockets) socket.destroy();
    front.close();
    http2.close();
  });
  return Object.assign(standIn, { endpoint, client });
}
