import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '@tailrace/dev';
import protobuf from 'protobufjs';
import { describe, expect, test } from 'vitest';
import { packAggregate } from '../src/service/kpl.ts';
import { plan } from '../src/sink/plan.ts';
import { deaggregate, range } from './support.ts';

const samples = process.env.SAMPLES_DIR;

test("AWS's de-aggregator reads back bodies of every length, and the planned size is never too small", () => {
  const random = seededRandom(11);
  const lengths = [0, 1, 123, 124, 127, 128, 16_379, 16_383, 16_384, 70_000];
  for (const key of ['a', '東'.repeat(256), ...range(20).map(String)]) {
    const bodies = range(random.int(2, 3)).map(() => Buffer.alloc(random.pick(lengths), random.int(0, 255)));
    const messages = bodies.map((body) => ({ key, body, bytes: body.length + Buffer.byteLength(key), order: 'key' }));
    const [[entry]] = plan(messages, true);
    const data = packAggregate(key, entry.bodies);

    const unpacked = deaggregate({ partitionKey: 'outer', data }).map((part) => [part.key, part.data.toString('hex')]);
    expect(unpacked).toEqual(bodies.map((body) => [key, body.toString('hex')]));
    expect(entry.bytes).toBeGreaterThanOrEqual(data.length + Buffer.byteLength(key));
  }
});

describe.skipIf(!samples)('public KPL samples (needs SAMPLES_DIR)', () => {
  const sample = (name) => readFileSync(join(samples, 'kinesis-kpl', name));
  // The samples' schema without their explicit hash keys, which the sink never writes.
  const Aggregate = protobuf
    .parse(`syntax = "proto2";
      message Aggregate { repeated string keys = 1; repeated Part parts = 3; }
      message Part { required uint64 key = 1; required bytes data = 3; }`)
    .root.lookupType('Aggregate');
  const messageOf = (data) => data.subarray(4, -16);

  test("a sample's 100 records of one key pack to the sample's bytes, less its explicit hash keys", () => {
    const data = Buffer.from(JSON.parse(sample('SampleLambdaEvent.json')).Records[0].kinesis.data, 'base64');
    const { keys, parts } = Aggregate.toObject(Aggregate.decode(messageOf(data)));
    expect([keys, parts.length]).toEqual([['abc'], 100]);

    const packed = packAggregate(
      'abc',
      parts.map((part) => part.data),
    );
    expect(messageOf(packed)).toEqual(Buffer.from(Aggregate.encode({ keys, parts }).finish()));
  });

  test("an aggregate is framed like the real KPL's", () => {
    const real = sample('explicit-hash-keys.bin');
    const { userRecords } = JSON.parse(sample('explicit-hash-keys.expected.json'));
    const packed = packAggregate(
      userRecords[0].partitionKey,
      userRecords.map(({ data }) => Buffer.from(data)),
    );

    // The magic number and the first key.
    expect(packed.subarray(0, 42)).toEqual(real.subarray(0, 42));
    for (const data of [real, packed]) {
      expect(data.subarray(-16)).toEqual(createHash('md5').update(messageOf(data)).digest());
      expect(deaggregate({ data }).map((part) => String(part.data))).toEqual(userRecords.map((part) => part.data));
    }
  });
});
