import { alibabaDtsAvro, alibabaDtsCheckpoint, alibabaDtsSource } from '@tailrace/alibaba-dts';
import { expect, it } from 'vitest';
import { errorOf } from './support/messages.ts';

const OPTIONS = { brokers: '127.0.0.1:1', topic: 't', group: 'dts1', username: 'reader', password: 'a-secret' };

it.each([
  [{ start: 1_696_984_408_000 }, 'seconds, not milliseconds'],
  [{ start: '1200@1696984408' }, 'the time comes first'],
  [{ start: '2023-10-11 08:33:28' }, "expected 'earliest', { time }, or a checkpoint"],
  [{ start: { time: '2023-10-11 08:33:28' } }, 'start'],
  [{ start: 0 }, 'start'],
  [{ mode: 'poll' }, 'mode'],
  [{ group: ' ' }, 'group'],
  [{ sid: 'dts1' }, '"sid"'],
  [{ include: 'users' }, 'such as shop.orders'],
  [{ include: 'shop.*' }, 'a RegExp for a pattern'],
  [{ include: 'shop.users,shop.orders' }, 'such as shop.orders'],
  [{ tables: { 'a.b': { columns: { c: { kind: 'array', element: 'text' } } } } }, 'DTS sends no arrays'],
])('refuses %j, and shows no secret', (options, cause) => {
  const { kind, message } = errorOf(() => alibabaDtsSource({ ...OPTIONS, ...options }));
  expect(kind).toBe('config');
  expect(message).toContain(cause);
  expect(message).not.toContain('a-secret');
});

it("takes the modes as the vendor's SDK spells them", () => {
  expect(alibabaDtsSource({ ...OPTIONS, mode: 'SUBSCRIBE', start: 'Earliest' }).name).toBe('alibaba-dts');
});

it('says that the decoder wants a message, when it is given bytes', () => {
  expect(errorOf(() => alibabaDtsAvro().read(Buffer.of(1, 2, 3))).message).toContain('its value and offset');
});

it('has no checkpoint before anything was read', () => {
  expect([alibabaDtsCheckpoint(), alibabaDtsCheckpoint({ other: { offset: '1' } })]).toEqual([undefined, undefined]);
});
