import { kafkaSink, kafkaSource } from '@tailrace/kafka';
import { expect, it } from 'vitest';
import { sourceOptions } from '../src/source/options.ts';

const brokers = 'localhost:9092';
const parse = (options) => sourceOptions.parse({ brokers, topics: 'a', ...options });

it('takes brokers as people type them', () => {
  expect(parse({ brokers: ' a:1, b \r\n[::1]:3,' }).brokers).toEqual(['a:1', 'b', '[::1]:3']);
});

it.each([
  '2026-01-31T09:00:00Z',
  ' 2026-01-31 09:00z\n',
  '2026-01-31T10:00:00.000+01:00',
  '2026-01-31 10:00:00 +0100',
  '2026-01-31 04:00:00-05',
  new Date(Date.UTC(2026, 0, 31, 9)),
  Date.UTC(2026, 0, 31, 9),
])('takes %j as a time', (time) => {
  expect(parse({ start: { time } }).start).toEqual({ time: Date.UTC(2026, 0, 31, 9) });
});

it.each(['2026-01-31T09:00:00', '2026-01-31', '01/02/2026', '2026-02-30T00:00:00Z', new Date(Number.NaN)])(
  'refuses %j as a time',
  (time) => {
    expect(() => kafkaSource({ brokers, topics: 'a', start: { time } })).toThrow('with a zone');
  },
);

it.each([
  [{}, 'either topics or assign'],
  [{ topics: 'a', assign: [{ topic: 'a' }] }, 'either topics or assign'],
  [{ topics: 'orders.*' }, 'RegExp'],
  [{ topics: 'a', groupId: 'g' }, 'groupId'],
  [{ assign: [{ topic: 'a', start: { offset: 1 } }] }, 'an offset needs a partition'],
  [{ topics: 'a', sasl: { mechanism: 'gssapi' } }, 'sasl.mechanism'],
])('refuses the source options %j', (options, words) => {
  expect(() => kafkaSource({ brokers, ...options })).toThrow(words);
});

it.each([
  [{ topic: 'a b' }, 'letters, digits'],
  [{ topic: '{schema}' }, 'letters, digits'],
  [{ topic: 'a', partitionBy: 'city' }, '{ columns }'],
  [{ topic: 'a', partitionBy: [{ tables: 'a.b.c', by: 'table' }] }, 'not a table name'],
  [{ topic: 'a', format: 'json' }, 'json()'],
])('refuses the sink options %j', (options, words) => {
  expect(() => kafkaSink({ brokers, ...options })).toThrow(words);
});

it('does not repeat a login that was put in an address', () => {
  const make = () => kafkaSink({ brokers: 'kafka://me:hunter2@host:9092', topic: 'a' });
  expect(make).toThrow('no scheme or login');
  expect(make).not.toThrow('hunter2');
});
