import { expect, it } from 'vitest';
import { judge } from '../src/demo/verdict.ts';

const user = (id, revision, status = 'active') => ({ id, revision, status });
const change = (id, op, after, key = after.id) => JSON.stringify({ id, op, key: { id: key }, after });

const source = [user(1, 2), user(2, 2, 'suspended')];
const stream = [
  change('a', 'snapshot', user(1, 1)),
  change('b', 'snapshot', user(2, 1)),
  change('c', 'update', user(1, 2)),
  change('d', 'delete', null, 2),
];
const lisbon = { city: 'Lisbon', users: '1', balance: '2.50' };
const sound = {
  written: [user(1, 1), user(2, 1), ...source],
  source: source.map((row) => ({ ...row, password: 'secret-1' })),
  replica: source,
  stream,
  view: [lisbon],
  answer: [lisbon],
};

it.each([
  ['matching outputs', {}, []],
  ['an old change repeated on the stream', { stream: [...stream, stream[0]] }, []],
  ['a row missing from the replica', { replica: [source[0]] }, [/replica equals.*1 differ/]],
  ['a stale row in the replica', { replica: [user(1, 1), source[1]] }, [/replica equals.*1 differ/]],
  ['a row twice in the replica', { replica: [...source, source[0]] }, [/replica equals.*1 differ/]],
  ['a wrong total in the view', { view: [{ ...lisbon, balance: '5.00' }] }, [/live view.*1 differ/]],
  ['a group left over in the view', { view: [lisbon, { ...lisbon, city: null }] }, [/live view.*1 differ/]],
  ['a lost delete', { stream: stream.slice(0, 3) }, [/Replaying.*1 differ/]],
  ['changes out of order', { stream: [...stream.slice(1), stream[0]] }, [/Replaying.*1 differ/]],
  ['a lost change that a later one hides', { stream: stream.slice(1) }, [/1 missing/]],
  [
    'a password on the stream',
    { stream: [change('a', 'snapshot', { ...user(1, 1), pw: 'secret-1' }), ...stream.slice(1)] },
    [/1 leaked/],
  ],
])("the demo's verdict on %s", (_scenario, fault, failures) => {
  const failed = judge({ ...sound, ...fault }).filter(({ passed }) => !passed);
  expect(failed.map(({ text }) => text)).toEqual(failures.map((pattern) => expect.stringMatching(pattern)));
});
