/** Each column's type, then its value in an ordinary row and in two rows of extremes. */
export const COLUMNS = {
  flag: ['boolean not null', 'true', 'false', 'true'],
  small: ['smallint not null', '7', '-32768', '32767'],
  medium: ['integer', '70000', '-2147483648', '2147483647'],
  large: ['bigint', '9007199254740993', '-9223372036854775808', '9223372036854775807'],
  single: ['real', '3.14', 'NaN', '3.4028235e38'],
  twice: ['double precision', '0.1', '-Infinity', '5e-324'],
  price: ['numeric(30,4) not null', '12.5', '-99999999999999999999999999.9999', '0.0128'],
  amount: ['numeric', '1.25', '-0.000000000000000000000000000001', '123456789012345678901234567890'],
  cash: ['money', '1234.56', '-0.01', '1234567890123.45'],
  name: ['text not null', 'Zoë "😀"', '', 'a\\b\nc'],
  code: ['varchar(10)', 'abc', '', '1234567890'],
  padded: ['char(4)', 'ab', '', 'abcd'],
  blob: ['bytea', '\\x00ff10', '\\x', '\\x80'],
  day: ['date not null', '2024-02-29', '0001-01-01', '9999-12-31'],
  old_day: ['date', '1969-12-31', '1500-02-28', '12345-06-07'],
  endless_day: ['date', '1970-01-01', 'infinity', '-infinity'],
  clock: ['time', '13:00:00.25', '00:00:00', '23:59:59.999999'],
  clock3: ['time(3)', '13:00:00.25', '00:00:00', '23:59:59.999'],
  zoned_clock: ['timetz', '13:00:00.25+00', '00:00:00+00', '23:59:59.999999+00'],
  at: ['timestamp not null', '2024-02-29 13:00:00.000001', '1969-12-31 23:59:59.999999', 'infinity'],
  at3: ['timestamp(3)', '2024-02-29 13:00:00.12', '-infinity', '9999-12-31 23:59:59.999'],
  instant: ['timestamptz not null', '2024-02-29 13:00:00.1234+02', '1900-01-01 00:00:00+00', 'infinity'],
  instant0: ['timestamptz(0)', '2024-02-29 13:00:00+02', '-infinity', '1970-01-01 00:00:00+00'],
  span: ['interval', '1 year 2 mons 3 days 04:05:06.5', '-1 day -00:00:01.000001', '0'],
  doc: ['jsonb', '{"a": [1, 12345678901234567890.10]}', 'null', '"text"'],
  raw_doc: ['json', '{ "b":1 }', '[]', '1e400'],
  page: ['xml', '<a>b</a>', 'text', '<c/>'],
  token: [
    'uuid not null',
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
    '00000000-0000-0000-0000-000000000000',
    'ffffffff-ffff-ffff-ffff-ffffffffffff',
  ],
  mood: ['mood', 'ok', 'sad', 'ok'],
  bit1: ['bit(1)', '1', '0', '1'],
  bits: ['bit(12)', '101000000011', '000000000000', '000000000001'],
  address: ['inet', '192.168.0.1/24', '::1', '10.0.0.1'],
  spot: ['point', '(1.5,-2)', '(0,0)', '(1e+30,2)'],
  numbers: ['integer[]', '{1,NULL,3}', '{}', '{-2147483648}'],
  words: ['text[]', '{a,"b c",NULL}', '{}', '{""}'],
  prices: ['numeric(6,2)[]', '{1.5,-2}', '{}', '{0}'],
  days: ['date[]', '{2024-02-29}', '{}', '{1969-12-31}'],
};

/** Columns that hold values too large for a page in row 4, so that its updates do not send them. */
export const LARGE_COLUMNS = {
  long_text: ['text', `repeat('x', 9000)`],
  long_blob: ['bytea', `repeat('x', 9000)::bytea`],
  long_doc: ['jsonb', `to_jsonb(repeat('x', 9000))`],
  long_words: ['text[]', `array_fill('x'::text, array[3000])`],
  long_numbers: ['integer[]', 'array_fill(1, array[3000])'],
  long_counts: ['bigint[]', 'array_fill(1::bigint, array[3000])'],
  long_tokens: ['uuid[]', `array_fill('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid, array[1000])`],
};

const definitions = Object.entries({ ...COLUMNS, ...LARGE_COLUMNS }).map(([name, [type]]) => `${name} ${type}`);

export const CREATE = `
  create type mood as enum ('sad', 'ok');
  create table things (id integer primary key, ${definitions});
  alter table things ${Object.keys(LARGE_COLUMNS).map((name) => `alter ${name} set storage external`)};`;

const insert = (id, variant) =>
  `insert into things (id, ${Object.keys(COLUMNS)})
   values (${id}, ${Object.values(COLUMNS).map((column) => `'${column[variant]}'`)})`;

export const SNAPSHOT = [1, 2, 3].map((variant) => insert(variant, variant)).join(';');

export const WORKLOAD = [
  insert(4, 1),
  insert(5, 2),
  insert(6, 3),
  `update things set ${Object.entries(LARGE_COLUMNS).map(([name, [, value]]) => `${name} = ${value}`)} where id = 4`,
  'update things set medium = null where id = 4',
  `${insert(7, 1)}; update things set id = 8 where id = 7`,
  `${insert(9, 1)}; delete from things where id = 9`,
];
