import { expect, test } from 'vitest';
import { holds, sqlTypeOf } from '../../src/sink/types.ts';

test.each([
  ['bigint', 'int unsigned'],
  ['smallint', 'boolean'],
  ['decimal(20,0)', 'bigint unsigned'],
  ['decimal(7,3)', 'decimal(5,2)'],
  ['double', 'int'],
  ['varchar(3)', 'char(3)'],
  ['text', 'varchar(255)'],
  ['longblob', 'varbinary(9)'],
  ['datetime(6)', 'datetime'],
  ["enum('b','a')", "enum('a')"],
  ["set('a','x','b')", "set('a','b')"],
])('%s holds %s, and not the reverse', (wide, narrow) => {
  expect([holds(wide, narrow), holds(narrow, wide)]).toEqual([true, false]);
});

test.each([
  ['int', 'int unsigned'],
  ['double', 'bigint'],
  ['decimal(5,3)', 'decimal(5,2)'],
  ['tinytext', 'varchar(100)'],
  ['binary(3)', 'binary(2)'],
  ['blob', 'text'],
  ['datetime', 'timestamp'],
  ["set('b','a')", "set('a','b')"],
])('neither of %s and %s holds the other', (one, other) => {
  expect([holds(one, other), holds(other, one)]).toEqual([false, false]);
});

test.each([
  [[{ kind: 'text' }], ['varchar(768)']],
  [[{ kind: 'bytes' }], ['varbinary(3072)']],
  [
    [{ kind: 'text', length: 8 }, { kind: 'int64' }, { kind: 'text' }, { kind: 'json' }],
    ['varchar(8)', 'bigint', 'varchar(376)', 'varchar(376)'],
  ],
])("a key's columns share one index: %j", (types, expected) => {
  const key = types.map((type, i) => ({ name: `c${i}`, type, nullable: false }));
  expect(key.map((column) => sqlTypeOf(column, key))).toEqual(expected);
});
