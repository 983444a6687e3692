import { seededRandom } from '@tailrace/dev';
import { expect, test } from 'vitest';
import { failure, range, targetOn } from './harness.ts';

/** Each type, values with what is then stored, and values that it must refuse. */
const TYPES = [
  [
    'tinyint',
    [
      [true, '1'],
      ['1.0', '1'],
      [' 1e2 ', '100'],
    ],
    [1.5, '1.5', 128, '1x', '', '1 or 1', Number.NaN],
  ],
  ['bigint unsigned', [['18446744073709551615', '18446744073709551615']], [-1, 2n ** 64n]],
  [
    'decimal(30,2)',
    [
      ['1.500', '1.50'],
      [1e21, '1000000000000000000000.00'],
      ['-5e-2', '-0.05'],
    ],
    ['1.005', 1e-7, 'NaN', '1e999999999'],
  ],
  [
    'float',
    [
      [0.1, '0.1'],
      [3.4028235e38, '3.40282e38'],
    ],
    [0.1234567891, 16_777_217, 1e39, 1e-60, Infinity],
  ],
  [
    'double',
    [
      [0.1 + 0.2, '0.30000000000000004'],
      [5e-324, '5e-324'],
    ],
    [2n ** 53n + 1n, '0.12345678901234567891'],
  ],
  ['double(6,2)', [[1.25, '1.25']], [1.255]],
  [
    'varchar(3)',
    [
      ['🦆🦆 ', '🦆🦆 '],
      [12, '12'],
    ],
    ['abcd', 'abc ', 'abc\n', '\ud800', new Uint8Array(1)],
  ],
  ['char(3)', [['a', 'a']], ['a ']],
  ['tinytext', [["\0\\'", "\0\\'"]], [`${'é'.repeat(127)}  `, 'é'.repeat(128)]],
  ['varchar(3) character set latin1', [['é€', 'é€']], ['ж']],
  ['varchar(3) character set utf8mb3', [['ж', 'ж']], ['🦆']],
  ['binary(2)', [[Buffer.from('ab'), 'ab']], [Buffer.from('a'), Buffer.from('abc')]],
  ['varbinary(2)', [[new Uint8Array(), '']], [Buffer.from('ab ')]],
  [
    "enum('2','a','it''s')",
    [
      ['2', '2'],
      [2, '2'],
      ["it's", "it's"],
    ],
    ['A', 'a ', '1', ''],
  ],
  [
    "set('r','w')",
    [
      ['r,w', 'r,w'],
      ['', ''],
    ],
    ['w,r', 'r,r', 'R', '1'],
  ],
  [
    'year',
    [
      [2024, '2024'],
      [0, '0000'],
    ],
    [24, 2156],
  ],
  [
    'date',
    [
      ['2024-02-29T00:00:00Z', '2024-02-29'],
      ['2019-00-07', '2019-00-07'],
    ],
    ['2023-02-29', '2024-02-29T00:00:01', 'infinity', '+010000-01-01', '24-02-03'],
  ],
  [
    'datetime(3)',
    [['2024-02-29t13:00:00.120000z', '2024-02-29 13:00:00.120']],
    ['2024-02-29T13:00:00.1234', '2024-02-29T13:00:00+02:00', '-000001-01-01T00:00:00'],
  ],
  [
    'timestamp null',
    [['2024-03-01 01:00:00+02', '2024-02-29 23:00:00']],
    ['1969-01-01T00:00:00Z', '2024-01-01T00:00:00.5Z', '2023-02-30T00:00:00+01:00'],
  ],
  [
    'time',
    [
      ['-838:59:59', '-838:59:59'],
      ['9:30', '09:30:00'],
    ],
    ['839:00:00', '12:00:00.5', '12:00:00+02:00', 1200],
  ],
  ['json', [[{ n: 2n ** 63n }, /^{"n": ?9223372036854775808}$/]], ['{', 'word']],
];

export function valueTests(server, name) {
  test('a value is stored as it is, or refused', async () => {
    const columns = TYPES.map(([type], i) => `c${i} ${type}`).join(', ');
    const { apply, rows } = await targetOn(server, `create table t (id int primary key, ${columns})`, {
      table: 't',
      key: 'id',
    });
    let id = 0;
    for (const [i, [type, kept, refused]] of TYPES.entries()) {
      const first = id;
      await apply(kept.map(([value]) => ({ id: id++, [`c${i}`]: value })));
      const stored = await rows(`select cast(c${i} as char) from t where id >= ${first} order by id`);
      const expected = kept.map(([, text]) => (text instanceof RegExp ? expect.stringMatching(text) : text));
      expect.soft(stored.flat(), type).toEqual(expected);
      for (const value of refused) {
        for (const at of [first, -1]) {
          const outcome = await apply([{ id: at, [`c${i}`]: value }]).catch((error) => error);
          expect.soft(outcome?.kind, `${type} given ${value}: ${outcome}`).toBe('record');
        }
      }
    }
  });

  test('a row beyond max_allowed_packet is a bad record, not a lost connection', async () => {
    const { apply, rows } = await targetOn(server, '', { table: 't' });
    const tooLarge = apply([{ text: 'é'.repeat(2 ** 21) }]);
    await expect(tooLarge).rejects.toMatchObject(failure('record', /max_allowed_packet/));
    await apply([{ text: 'a' }, { text: 'é'.repeat(2 ** 21 - 100) }, { text: 'b' }]);
    expect((await rows('select char_length(text) from t')).flat()).toEqual([1, 2 ** 21 - 100, 1]);
  });

  test('numbers in JSON keep every digit', async () => {
    const { apply, rows } = await targetOn(server, 'create table t (id serial, doc json)', { table: 't' });
    const random = seededRandom(3);
    const number = () =>
      Number((random.int(1, 1e9) / 7).toPrecision(random.int(1, 17))) * 10 ** random.pick([0, 0, -9, -30, 25]);
    const short = () => Number(`${random.int(1, 1e9)}e${random.int(-30, 30)}`);
    const docs = [...range(300).map(() => ({ 'a "b\\.': [1, { c: number() }, short()], d: '1e999' })), 0.1 + 0.2];
    await apply(docs.map((doc) => ({ doc })));
    expect((await rows('select doc from t order by id')).map(([doc]) => JSON.parse(doc))).toEqual(docs);
    for (const doc of name === 'MySQL' ? ['[0.12345678901234567891]', '{"a":1,"a":2}', '1e999'] : []) {
      await expect(apply([{ doc }])).rejects.toMatchObject(failure('record', /rounded|two members/));
    }
  });
}
