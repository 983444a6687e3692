import { parseOptions } from '@tailrace/core';
import { Feed } from '../../src/feed/feed.ts';
import { offsetsIn, stateIn } from '../../src/feed/position.ts';
import { feedSettingsOf } from '../../src/feed/settings.ts';
import { tencentDtsOptions } from '../../src/options.ts';
import { Log, Task } from './task.ts';
import { optionsFor } from './wire.ts';

export const ACCOUNT = {
  brokers: '127.0.0.1:1',
  topic: 'subs',
  group: 'group',
  username: 'account',
  password: 'secret',
};

const rawMessage = ({ value, headers }, offset) => ({
  offset: BigInt(offset),
  value,
  headers: Object.entries(headers).map(([name, text]) => [name, Buffer.from(text)]),
});

/**
 * Reads partitions that are arrays, as the reader does a broker's. With `random`, fetches come in any order and size,
 * and the feed is often opened anew from a stored position.
 */
export function drive(topic, { random, from, offsets = [], ...options } = {}) {
  const settings = feedSettingsOf(parseOptions('test', tencentDtsOptions, { ...ACCOUNT, ...options }));
  const [chunks, warnings] = [[], []];
  const logger = { warn: (message) => warnings.push(message) };
  const pick = (count) => (random ? Math.floor(random() * count) : 0);
  let [positions, feed, cursors] = [from ?? {}];
  const open = () => {
    const partitions = topic.map((_, partition) => ({ offset: offsets[partition] ?? 0 }));
    const state = stateIn(JSON.parse(JSON.stringify(positions))) ?? { topic: 'subs', topicId: 'id', partitions };
    [feed, cursors] = [new Feed(settings, state, logger), state.partitions.map(({ offset }) => offset)];
  };

  for (open(); ; ) {
    const chunk = feed.take();
    if (chunk) {
      chunks.push(chunk);
      positions = chunk.positions;
      if (random?.() < (chunk.records.length > 0 ? 0.3 : 0.02)) open();
      continue;
    }
    const unread = feed.wanted().filter((partition) => cursors[partition] < topic[partition].length);
    if (unread.length === 0) break;
    const partition = unread[pick(unread.length)];
    const first = cursors[partition];
    const fetched = topic[partition].slice(first, first + 1 + pick(6));
    cursors[partition] += fetched.length;
    const messages = fetched.map((message, index) => rawMessage(message, first + index));
    feed.accept(partition, messages, BigInt(cursors[partition]));
  }
  return {
    chunks,
    warnings,
    positions,
    feed,
    offsets: offsetsIn(positions),
    changes: chunks.flatMap(({ records }) => records),
    faults: chunks.flatMap(({ undecodable }) => undecodable),
  };
}

/** What comes of one transaction. */
export function decoded(format, statements, options = {}, common = {}) {
  const { topic } = new Task({ format }).send(new Log(common).transaction(...statements));
  return drive(topic, { ...optionsFor(format), ...options });
}

export const brief = ({ op, table, key }) => `${op} ${table.replace('shop.', '')}${key ? ` ${key.id}` : ''}`;

export function failureOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error('It should have failed');
}
