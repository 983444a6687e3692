import { waitFor } from '@tailrace/dev';
import { expect, it } from 'vitest';
import { HEARTBEAT, SECOND } from '../support/messages.ts';
import { at, FILLER, newGroup, newInstance, reading, transaction } from '../support/service.ts';

const FEED = [...at(0, transaction(1)), ...at(1, transaction(2), transaction(3))];
const subscribing = ({ options }, more) => ({ ...options, mode: 'subscribe', ...more });

it('logs in as the account and group joined, and names that login but no password when refused', async (t) => {
  const { options } = await newInstance(FEED);
  expect(await reading(t, { ...options, username: `reader-${options.group}` }).passed()).toEqual([1, 2, 3]);
  const error = await reading(t, { ...options, password: 'wrong-secret' }).failure();
  expect(error.kind).toBe('auth');
  expect(error.message).toContain(`The login was "reader-${options.group}"`);
  expect(error.message).not.toContain('wrong-secret');
});

it.for([
  ['assign', `${SECOND + 1}`, [2, 3, 4]],
  ['subscribe', expect.stringMatching(`^${SECOND + 1}\\|`), [4]],
])('keeps a checkpoint in seconds for each group, in %s mode', async ([mode, metadata, rest], t) => {
  const instance = await newInstance(FEED);
  const [first, second] = [instance.options, { ...instance.options, group: newGroup() }];
  expect(await reading(t, { ...first, mode }).passed()).toEqual([1, 2, 3]);
  expect(await instance.checkpoint()).toEqual({ offset: 9, metadata });

  // With nothing of its own, a process goes on where the metadata says.
  await instance.send(at(1, transaction(4)), FILLER, { value: null }, at(60, HEARTBEAT));
  expect(await reading(t, { ...first, mode }).passed()).toEqual(rest);
  expect(await instance.checkpoint()).toEqual({ offset: 15, metadata: `${SECOND + 60}` });
  expect(await reading(t, { ...second, mode }).passed()).toEqual([1, 2, 3, 4]);
});

it("takes over from the vendor's SDK at the start of its checkpoint's second, whatever start says", async (t) => {
  const instance = await newInstance(FEED);
  await instance.commit(7, `${SECOND + 1}`);
  expect(await reading(t, subscribing(instance, { start: SECOND })).passed()).toEqual([2, 3]);
});

it('takes empty metadata for no checkpoint, and refuses any other that is no time', async (t) => {
  const instance = await newInstance(FEED);
  await instance.commit(7, 'somewhere');
  const error = await reading(t, subscribing(instance)).failure();
  expect(error).toMatchObject({ kind: 'position', problem: expect.stringContaining('"somewhere" is not a time') });
  await instance.commit(7, '');
  expect(await reading(t, subscribing(instance)).passed()).toEqual([1, 2, 3]);
});

it('has one member read while another stands by, and hands over with no repeat', async (t) => {
  const instance = await newInstance(FEED);
  const members = [reading(t, subscribing(instance)), reading(t, subscribing(instance))];
  const runs = [];
  for (const member of members) {
    runs.push(await member.start());
    await runs.at(-1).caughtUp();
  }
  await instance.send(at(1, transaction(4)));
  await Promise.all(runs.map((running) => running.caughtUp()));
  const active = members.findIndex((member) => member.ids().includes(4));
  await runs[active].stop();
  await instance.send(at(1, transaction(5)));
  await waitFor('the standby to read', () => members[1 - active].ids().includes(5));
  expect(members.flatMap((member) => member.ids()).sort()).toEqual([1, 2, 3, 4, 5]);
});

it('forgets the checkpoint on a reset, and leaves one that the service can read', async (t) => {
  const instance = await newInstance(FEED);
  const run = reading(t, subscribing(instance));
  await run.pass();
  await run.reset();
  expect((await instance.checkpoint()).metadata).toMatch(/^\d{10}\|/);
  expect(await run.passed()).toEqual([1, 2, 3, 1, 2, 3]);
  expect(await run.passed()).toEqual([1, 2, 3, 1, 2, 3]);
});
