import { seededRandom } from '@tailrace/dev';
import { describe, expect, it } from 'vitest';
import { database } from './rig.ts';

const bytes = (hex) => new Uint8Array(Buffer.from(hex, 'hex'));
const POINT = '000000000101000000000000000000f03f0000000000000040';
const MANY_LABELS = Array.from({ length: 300 }, (_, i) => `'l${i}'`);

/** A declaration, its kind, then each literal with its value. */
const COMMON = [
  ['year', 'int16', ['0', 0], ['1901', 1901], ['2155', 2155]],
  ['tinyint', 'int16', ['-128', -128], ['127', 127]],
  ['bit(1)', 'boolean', ['1', true], ['0', false]],
  ['tinyint unsigned', 'int16', ['255', 255]],
  ['bool', 'int16', ['2', 2]],
  ['smallint', 'int16', ['-32768', -32768]],
  ['smallint unsigned', 'int32', ['65535', 65535]],
  ['mediumint', 'int32', ['-1', -1], ['-8388608', -8388608]],
  ['mediumint unsigned', 'int32', ['16777215', 16777215]],
  ['int', 'int32', ['-2147483648', -2147483648]],
  ['int(12) zerofill', 'int64', ['4294967295', 4294967295n], ['7', 7n]],
  ['bigint', 'int64', ['-9223372036854775808', -(2n ** 63n)], ['9007199254740993', 9007199254740993n]],
  ['bigint zerofill', 'decimal', ['18446744073709551615', '18446744073709551615'], ['0', '0']],
  ['decimal(65,30)', 'decimal', [`-${'9'.repeat(35)}.${'0'.repeat(29)}1`, `-${'9'.repeat(35)}.${'0'.repeat(29)}1`]],
  ['decimal(12,2)', 'decimal', ['1000000000.5', '1000000000.50'], ['-0.01', '-0.01'], ['0', '0.00']],
  ['decimal(6,0) zerofill', 'decimal', ['12', '12']],
  ['decimal(4,4)', 'decimal', ['0.0012', '0.0012']],
  ['float', 'float32', ['0.1', 0.1], ['16777216', 16777216], ['1.2345678', 1.2345678], ['1e-45', 1.4013e-45]],
  ['float(7,2) unsigned', 'float32', ['12.34', 12.34]],
  ['double', 'float64', ['0.30000000000000004', 0.30000000000000004], ['-1.7976931348623157e308', -Number.MAX_VALUE]],
  ['bit(10)', 'other', ["b'0100000001'", '0100000001']],
  ['bit(64)', 'other', ['18446744073709551615', '1'.repeat(64)]],
  ['date', 'date', ["'9999-12-31'", '9999-12-31'], ["'0000-00-00'", '0000-00-00'], ["'2019-00-07'", '2019-00-07']],
  ['time', 'time', ["'-838:59:59'", '-838:59:59'], ["'00:00:00'", '00:00:00'], ["'10:00:00'", '10:00:00']],
  ['time(1)', 'time', ["'-00:00:00.5'", '-00:00:00.5'], ["'-01:02:03'", '-01:02:03']],
  ['time(4)', 'time', ["'-100:00:01.0001'", '-100:00:01.0001']],
  ['time(6)', 'time', ["'-23:59:59.999999'", '-23:59:59.999999'], ["'13:00:00.25'", '13:00:00.25']],
  ['datetime', 'timestamp', ["'0000-00-00 00:00:00'", '0000-00-00T00:00:00'], ["'1970-01-01'", '1970-01-01T00:00:00']],
  ['datetime(3)', 'timestamp', ["'0001-02-03 04:05:06.070'", '0001-02-03T04:05:06.07']],
  ['datetime(6)', 'timestamp', ["'9999-12-31 23:59:59.000001'", '9999-12-31T23:59:59.000001']],
  ['timestamp null', 'timestamptz', ["'2024-03-01 05:30:00'", '2024-03-01T00:00:00Z'], ['0', '0000-00-00T00:00:00Z']],
  ['timestamp(5) null', 'timestamptz', ["'2038-01-19 08:44:07.12345'", '2038-01-19T03:14:07.12345Z']],
  ['point', 'bytes', ['point(1, 2)', bytes(POINT)]],
  ['char(5)', 'text', ["' a  '", ' a'], ["''", '']],
  ['char(255) charset utf8mb4', 'text', ["repeat('😀', 255)", '😀'.repeat(255)]],
  ['varchar(20) charset latin1', 'text', ["'é€ '", 'é€ '], ["x'81'", '\u0081']],
  ['geometrycollection', 'bytes'],
  ['varchar(300) charset utf8mb4', 'text', ["'😀\\0\ufffd'", '😀\0\ufffd']],
  ['tinytext charset armscii8', 'text', ["'Հայ'", 'Հայ']],
  ['text charset gbk', 'text', ["'中文'", '中文']],
  ['mediumtext charset sjis', 'text', ["'日本語'", '日本語'], ["'〜−‖ｱa¢'", '〜−‖ｱa¢'], ["x'8740'", '①']],
  ['varchar(9) charset ujis', 'text', ["'〜ｱ丂a'", '〜ｱ丂a']],
  ['varchar(9) charset gb2312', 'text', ["'中・―'", '中・―']],
  ['longtext charset utf16', 'text', ["'a😀'", 'a😀']],
  ['char(4) charset utf32', 'text', ["'é '", 'é']],
  ['varchar(4) charset utf8mb3', 'text', ["'ü'", 'ü']],
  ['binary(4)', 'bytes', ["x'ff00'", bytes('ff000000')], ["''", bytes('00000000')]],
  ['varbinary(4)', 'bytes', ["x'ff00'", bytes('ff00')]],
  ['longblob', 'bytes', ["x'00fe'", bytes('00fe')], ["''", bytes('')]],
  ["enum('s','m','l')", 'enum', ["'m'", 'm'], ["'nonsense'", '']],
  ["enum('é','it''s, \\\\ ok','2') charset latin1", 'enum', ['1', 'é'], ['2', "it's, \\ ok"], ['3', '2']],
  ["enum('😀','b')", 'text', ['1', '😀']],
  [`enum(${MANY_LABELS})`, 'enum', ['300', 'l299']],
  ["set('r','w','x')", 'text', ["'x,r'", 'r,x'], ["''", '']],
  ["set('','a')", 'text', ['3', 'a']],
  [`set(${MANY_LABELS.slice(0, 64)})`, 'text', ["'l0,l63'", 'l0,l63']],
];

const MYSQL = [
  ['varchar(9) charset gb18030', 'text', ["'中😀a'", '中😀a']],
  ['vector(2)', 'bytes', ["string_to_vector('[1,2]')", bytes('0000803f00000040')]],
  ['varchar(3) charset koi8r', 'text', ["'я'", 'я']],
  [
    'json',
    'json',
    [`'{"bb":[1,-70000,1.0,null,true],"a":"é\\\\n"}'`, '{"a": "é\\n", "bb": [1, -70000, 1.0, null, true]}'],
    [`'[18446744073709551615,-9223372036854775808]'`, '[18446744073709551615, -9223372036854775808]'],
    ["'null'", 'null'],
    [
      "json_array(1.50, date '2020-01-02', time '-01:02:03.5', timestamp '2020-01-02 03:04:05', x'ff')",
      '[1.50, "2020-01-02", "-01:02:03.500000", "2020-01-02 03:04:05.000000", "base64:type15:/w=="]',
    ],
  ],
];

const MARIADB = [
  [`longtext check (json_valid(c${COMMON.length}) or true)`, 'text', ["'{'", '{']],
  ['json', 'json', [`'{"b":1,  "a":2}'`, '{"b":1,  "a":2}']],
  [
    'uuid',
    'uuid',
    ...['123e4567-e89b-12d3-a456-426655440000', '123e4567-e89b-72d3-0456-426655440001'].map((id) => [`'${id}'`, id]),
  ],
  ['inet4', 'other', ["'10.0.0.0'", '10.0.0.0']],
  ['inet6', 'other', ["'2001:DB8::'", '2001:db8::'], ["'::ffff:1.2.3.4'", '::ffff:1.2.3.4']],
  ['text compressed', 'text', ["repeat('é', 500)", 'é'.repeat(500)], ["'a'", 'a'], ["''", '']],
  ['varchar(255) compressed charset latin1', 'text', ["repeat('é', 255)", 'é'.repeat(255)]],
];

export function valueTests(server, isMariadb) {
  /** Inserts rows, and reads them from the log and then from the table. */
  async function bothWays(columns, rows, options = {}) {
    const { sql, started } = await database(
      server,
      `set sql_mode = '', time_zone = '+05:30'; create table t (id int primary key, ${columns})`,
    );
    const log = await started(options);
    await sql(`insert into t values ${rows.map((row, i) => `(${i}, ${row})`)}`);
    const logged = await log.drain();
    const table = await started(options);
    return { logged, selected: table.changes, log, table, sql };
  }

  describe('values', () => {
    it('are exact in every type, and the same from the log as from a backfill', async () => {
      const cases = [...COMMON, ...(isMariadb ? MARIADB : MYSQL)];
      const rows = [0, 1, 2, 3, 4].map((row) => cases.map(([, , ...pairs]) => pairs[row] ?? ['null', null]));
      const { logged, selected, log, sql } = await bothWays(
        cases.map(([declaration], i) => `c${i} ${declaration}`),
        rows.map((row) => row.map(([literal]) => literal)),
      );
      const expected = rows.map((row, id) => ({
        id,
        ...Object.fromEntries(row.map(([, value], i) => [`c${i}`, value])),
      }));
      expect(logged.map(({ after }) => after)).toEqual(expected);
      expect(selected.map(({ after }) => after)).toEqual(expected);
      expect(logged[0].schema).toEqual(selected[0].schema);
      expect(logged[0].schema.columns.slice(1).map(({ type }) => type.kind)).toEqual(cases.map(([, kind]) => kind));
      await sql('delete from t');
      expect((await log.drain()).map(({ before }) => before)).toEqual(expected);
    });

    it('are read by the character set that they were written in, after a conversion', async () => {
      const { sql, started } = await database(server, 'create table t (id varchar(3) primary key) charset sjis');
      const tap = await started();
      await tap.close();
      await sql("insert into t values ('〜'); alter table t convert to charset utf8mb4");
      expect((await (await tap.open()).drain()).map(({ key }) => key)).toEqual([{ id: '〜' }]);
    });

    it('have NULL for a zero date, if asked', async () => {
      const { logged, selected } = await bothWays(
        'd date not null, s datetime not null',
        ["'2019-00-07', '2019-01-07'"],
        { zeroDates: 'null' },
      );
      for (const [{ after, schema }] of [logged, selected]) {
        expect(after).toEqual({ id: 0, d: null, s: '2019-01-07T00:00:00' });
        expect(schema.columns.map(({ nullable }) => nullable)).toEqual([false, true, true]);
      }
    });

    it('include generated and invisible columns, and none that an index adds', async () => {
      const index = isMariadb ? 'unique (__proto__)' : 'index ((id + 7))';
      const { logged, selected, log, sql } = await bothWays(
        `__proto__ text, v int as (id + 1) virtual, s int as (id + 2) stored, h int invisible default 4, ${index}`,
        ["'x', default, default"],
      );
      const row = [
        ['id', 0],
        ['__proto__', 'x'],
        ['v', 1],
        ['s', 2],
        ['h', 4],
      ];
      expect([...logged, ...selected].map(({ after }) => Object.entries(after))).toEqual([row, row]);
      await sql('update t set h = 5');
      const [{ before, after }] = await log.drain();
      expect([before.v, after.v, after.s]).toEqual([1, 1, 2]);
    });

    it('that are no text in their charset are reported by column, and their neighbours go on', async () => {
      const { logged, selected, log, table } = await bothWays('a varchar(5) charset cp1251', ["x'98'", "'я'"]);
      expect([...logged, ...selected].map(({ after }) => after.a)).toEqual(['я', 'я']);
      for (const { chunks } of [log, table]) {
        const errors = chunks.flatMap(({ undecodable }) => undecodable).map(({ error }) => error.message);
        expect(errors).toEqual([expect.stringMatching(/column a of .*not text in charset cp1251/)]);
      }
    });

    it('may be larger than a packet', async () => {
      const { logged, selected } = await bothWays('a longblob, b longblob', [
        "repeat('a', 9e6), repeat('b', 9e6)",
        "'c', 'd'",
      ]);
      for (const changes of [logged, selected]) {
        expect(changes.map(({ after: { a, b } }) => [a.length, b.length, b.at(-1)])).toEqual([
          [9e6, 9e6, 98],
          [1, 1, 100],
        ]);
      }
    });

    if (isMariadb) return;
    it('in JSON are spelled as the server spells them', async () => {
      const random = seededRandom(5);
      const doubles = Array.from({ length: 3000 }, (_, i) =>
        Number(((random.next() - 0.5) * 10 ** ((i % 60) - 30)).toPrecision(1 + (i % 17))).toExponential(),
      );
      const wide = Object.fromEntries(
        Array.from({ length: 6000 }, (_, i) => [`k${i}`, [i * 999 - 5e4, {}, 2 ** 32 - 1]]),
      );
      const { logged, selected } = await bothWays('j json', [
        `'[${doubles}, -0.0, 5e-324]'`,
        `'${JSON.stringify(wide)}'`,
        "json_array(char(1, 8, 12, 31, 34, 47, 92, 127 using utf8mb4), repeat('é', 9000), cast(repeat('a', 57) as binary), cast(repeat('a', 200) as binary))",
      ]);
      const pieces = (changes) => changes.map(({ after }) => after.j.split(', '));
      expect(pieces(logged)).toEqual(pieces(selected));
    });
  });
}
