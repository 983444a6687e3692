import { seededRandom } from '@tailrace/testing';
import { describe, expect, it } from 'vitest';
import { brief, decoded, drive, failureOf } from './support/drive.ts';
import { insert, Log, START_TIME, Task, USERS } from './support/task.ts';
import { envelope, envelopes, FORMATS, optionsFor, packEntries, WRITERS } from './support/wire.ts';

const user = (id) => insert(USERS, [id, 'a city with a long name', id]);
const numbered = (values, first = 1) => values.map((value, index) => ({ value, headers: { ps: `${first + index}` } }));
const ids = ({ changes }) => changes.map(({ key }) => key.id);
const problems = ({ faults }) => faults.map(({ position, error }) => `${position}: ${error.problem}`);

/** Messages for the transactions of users 1 to 3, the second of them in four parts. */
function threeUsers() {
  const log = new Log();
  const [first, second, third] = [1, 2, 3].map((id) => packEntries(log.transaction(user(id))));
  return numbered([...envelopes(first), ...envelopes(second, Math.ceil(second.length / 4)), ...envelopes(third)]);
}
const picked = (messages, order) => [order.map((index) => messages[index])];

describe('split messages', () => {
  it.each([
    ['come in order', [0, 1, 2, 3, 4, 5]],
    ['have a part twice', [0, 1, 2, 2, 3, 4, 5]],
    ['have their first part again in between', [0, 1, 2, 1, 3, 4, 5]],
    ['are begun again', [0, 1, 2, 0, 1, 2, 3, 4, 5]],
    ['have stray parts afterwards', [0, 1, 2, 3, 4, 3, 4, 1, 5]],
  ])('give their rows once if they %s', (_, order) => {
    const result = drive(picked(threeUsers(), order), { random: seededRandom(1).next });
    expect([ids(result), problems(result), result.offsets[0].offset]).toEqual([[1, 2, 3], [], order.length]);
  });

  it('are resumed from their first part', () => {
    const messages = threeUsers();
    const half = drive([messages.slice(0, 3)]);
    expect([ids(half), half.offsets[0].offset]).toEqual([[1], 1]);
    expect(ids(drive([messages], { from: half.positions }))).toEqual([2, 3]);
  });

  it('are passed over when a first run starts inside one', () => {
    const result = drive([threeUsers()], { offsets: [2] });
    expect([ids(result), problems(result)]).toEqual([[3], []]);
  });

  it('are undecodable when a part is missing', () => {
    const values = threeUsers().map(({ value }) => value);
    const result = drive([numbered(values.toSpliced(2, 1))]);
    expect(ids(result)).toEqual([1, 3]);
    expect(problems(result)[0]).toBe(
      'topic "subs", partition 0, offset 2: it is part 3 of 4, and the part before it is missing',
    );
  });

  it('are refused at the part that passes the limit, and once', () => {
    const log = new Log();
    const large = envelopes(packEntries(log.transaction(insert(USERS, [1, 'x'.repeat(5000), 1]))), 500);
    const result = drive([numbered([...large, ...WRITERS.protobuf(log.transaction(user(2)))])], {
      maxMessageBytes: 1000,
    });
    expect([ids(result), problems(result)]).toEqual([
      [2],
      [expect.stringMatching(/offset 2: it takes more than 1000 bytes/)],
    ]);
  });

  it('are refused at once for an absurd number of parts', () => {
    const result = drive([numbered([envelope({ total: 2 ** 32 - 1, data: Buffer.of(1) })])]);
    expect(problems(result)).toEqual([expect.stringMatching(/more than 100000 parts/)]);
  });
});

describe('the numbers of messages', () => {
  it('show a gap as loss, also right after a restart', () => {
    const messages = threeUsers();
    const { positions } = drive([messages.slice(0, 1)]);
    for (const from of [undefined, positions]) {
      const { kind, problem } = failureOf(() => drive(picked(messages, [0, 5]), { from }));
      expect(kind).toBe('position');
      expect(problem).toMatch(/lost before topic "subs", partition 0, offset 1: .* numbered 2 to 5 are missing/);
    }
  });

  it('show a gap inside a unit that is sent again', () => {
    const log = new Log();
    const [one, , three] = [1, 2, 3].flatMap((id) => WRITERS.protobuf(log.transaction(user(id))));
    const beat = WRITERS.protobuf([{ type: 'heartbeat' }])[0];
    const topic = [[...numbered([one, beat, beat]), ...numbered([one]), ...numbered([three], 3)]];
    expect(failureOf(() => drive(topic)).message).toMatch(/may be lost before .* offset 4/);
  });

  it('may start anywhere, and pass 2^53', () => {
    const messages = threeUsers().map(({ value }, index) => ({
      value,
      headers: { ps: `${2n ** 63n + BigInt(index)}` },
    }));
    const { positions } = drive([messages.slice(0, 1)]);
    expect(ids(drive([messages], { from: positions }))).toEqual([2, 3]);
  });

  it('are asked for, unless the options say that there are none', () => {
    const bare = [threeUsers().map(({ value }) => ({ value, headers: {} }))];
    expect(failureOf(() => drive(bare))).toMatchObject({
      kind: 'config',
      remedy: expect.stringContaining("numbering: 'none'"),
    });
    expect(ids(drive([[...bare[0], ...bare[0]]], { numbering: 'none' }))).toEqual([1, 2, 3]);
  });

  it('make one message undecodable if they are damaged in it', () => {
    const messages = threeUsers();
    messages[5].headers.ps = 'six';
    expect(problems(drive([messages]))).toEqual([expect.stringMatching(/offset 5: its header "ps"/)]);
  });
});

describe('repeats', () => {
  it('lose nothing when the same numbers hold other entries', () => {
    const log = new Log();
    const [other, one, two] = [9, 1, 2].flatMap((id) => WRITERS.protobuf(log.transaction(user(id))));
    expect(ids(drive([[...numbered([other, one]), ...numbered([one, two])]]))).toEqual([9, 1, 2]);
  });

  it.each([
    ['a later time', { time: START_TIME + 1 }],
    ['another server', { server: 8, gtid: 'other:1', sequence: 9 }],
    ['a later GTID', { gtid: 'uuid:2' }],
  ])('are not seen in a log that starts anew with %s', (_, common) => {
    const before = new Log({ gtid: 'uuid:1', sequence: 1 }).transaction(user(1)).slice(1, 2);
    const after = new Log({ file: 'mysql-bin.000002', ...common }).transaction(user(2)).slice(1, 2);
    expect(ids(drive([numbered([before, after].flatMap((events) => WRITERS.protobuf(events)))]))).toEqual([1, 2]);
  });

  it.each(FORMATS)('are not seen in equal rows of a table without a key, in %s', (format) => {
    const table = { name: 'log', columns: [{ name: 'line', type: 'text' }] };
    const task = new Task({ format })
      .send(new Log().transaction(insert(table, ['a'], ['a'], ['a'])))
      .restart({ unsent: [2] });
    expect(drive(task.topic, optionsFor(format)).changes.map(({ after }) => after.line)).toEqual(['a', 'a', 'a']);
  });

  it('are found in a compressed transaction, whose events share one position', () => {
    const events = new Log({ position: 500 }).transaction(user(1), user(2), user(3));
    const task = new Task({ resends: 'new numbers', pack: 1 })
      .send(events)
      .restart({ unsent: [2] })
      .restart();
    const result = drive(task.topic);
    expect([ids(result), result.chunks.at(-1).partial]).toEqual([[1, 2, 3], false]);
  });
});

describe('checkpoints', () => {
  it('are the only places to commit', () => {
    const log = new Log();
    const task = new Task().send(log.transaction(user(1)));
    expect(drive(task.topic).offsets).toMatchObject([{ offset: 1 }]);
    expect(drive(task.topic).offsets[0].checkpoint).toBeUndefined();
    task.checkpoint().send(log.transaction(user(2)));
    expect(drive(task.topic).offsets).toMatchObject([{ offset: 3, checkpoint: 2 }]);
  });
});

describe('damaged messages', () => {
  it.each([
    [null, /no value/],
    [Buffer.from('{"id":1}'), /cannot be read as Protobuf/],
    [envelope({ version: 2, data: Buffer.of(1) }), /version 2/],
    [envelope({ index: 1, data: Buffer.of(1) }), /part 2 of 1/],
    [envelope({}), /empty/],
    [envelope({ data: Buffer.of(0x0a, 0) }), /no header/],
    [envelope({ data: Buffer.of(0x0a, 4, 0x0a, 2, 0x18, 2) }), /event of another type/],
    [envelope({ data: Buffer.alloc(4 * 250_001, Buffer.of(0x0a, 2, 0x0a, 0)) }), /more than 250000 entries/],
    [WRITERS.protobuf([{ type: 'dml', ...user(1), op: 7 }])[0], /DML type 7/],
    [WRITERS.protobuf([{ type: 'dml', ...insert(USERS, [1]) }])[0], /1 values for 3 columns/],
    [WRITERS.protobuf([{ type: 'dml', ...insert(USERS, [1, 'a', 1, 1]) }])[0], /more values than/],
  ])('are undecodable, and the next is read (%#)', (value, problem) => {
    const result = drive([numbered([value, ...WRITERS.protobuf(new Log().transaction(user(2)))])]);
    expect([ids(result), problems(result)]).toEqual([[2], [expect.stringMatching(problem)]]);
    expect(result.faults[0].position).toBe('topic "subs", partition 0, offset 0');
  });

  it('cost only their bad rows, and never quote a value', () => {
    const result = decoded('protobuf', [
      insert(USERS, [1, 'a', 1], [2, 'b', 'secret'], [3, 'c', 3], [4, 'd', 'secret']),
    ]);
    expect(result.changes.map(brief)).toEqual(['insert users 1', 'insert users 3']);
    expect(result.faults.map(({ error }) => error.message)).toEqual([
      'row 2 (and 1 more) of "shop.users": column "score": it is not an integer',
    ]);
  });

  it('do not include an entry of a later type, which is passed over with a warning', () => {
    const later = envelope({ data: Buffer.of(0x0a, 4, 0x0a, 2, 0x18, 42) });
    const { faults, warnings } = drive([numbered([later, later])]);
    expect([faults, warnings]).toEqual([[], [expect.stringMatching(/unknown type.*offset 0/)]]);
  });

  it.each(FORMATS)('in %s give rows or a fault with a position, whatever bytes change', (format) => {
    const random = seededRandom(3);
    const [value] = WRITERS[format](new Log().transaction(user(1)).slice(1, 2));
    const outcomes = new Set();
    for (let run = 0; run < (format === 'avro' ? 100 : 400); run++) {
      const damaged = Buffer.from(random.chance(0.2) ? value.subarray(0, random.int(0, value.length - 1)) : value);
      damaged[random.int(0, damaged.length - 1)] = random.int(0, 255);
      try {
        const { faults, changes } = drive([numbered([damaged])], optionsFor(format));
        outcomes.add(faults[0] ? `${faults[0].error.kind} at ${faults[0].position}` : `${changes.length} changes`);
      } catch (error) {
        expect(error.message).toMatch(/offset 0.*its type .* is unknown/s);
      }
    }
    outcomes.delete('0 changes');
    expect([...outcomes].sort()).toEqual(['1 changes', 'record at topic "subs", partition 0, offset 0']);
  });

  it.each([
    [{ version: 2 }, /version is above 1/],
    [{ total: 2 }, /split record/],
    [{ messageType: 'MERGE' }, /"MERGE" is unknown/],
    [{ timestamp: START_TIME * 1000 }, /count of seconds/],
    [{ newColumns: { id: '1' } }, /newColumns is not a list/],
    [{ columns: ['id'] }, /columns are not/],
  ])('include a JSON record with %j', (fields, problem) => {
    const record = JSON.parse(WRITERS.json([{ type: 'dml', ...user(1) }])[0]);
    const result = drive([numbered([Buffer.from(JSON.stringify({ ...record, ...fields }))])], { format: 'json' });
    expect(problems(result)).toEqual([expect.stringMatching(problem)]);
  });
});
