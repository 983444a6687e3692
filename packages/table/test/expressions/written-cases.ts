const lines = (text: string) => text.trim().split(/\s*\n\s*/);
const list = (text: string) => text.trim().split(/\s*[;\n]\s*/);

const DATES =
  list(`2024-02-29; 2023-02-29; 2024-2-3; 2024/02/03; 2024.02.03; 20240203; 2024-13-01; 2024-00-10; 0000-01-01
  02/03/2024; 13/03/2024; 2/3/24; 2/3/70; January 8, 1999; jan 8 1999; 8 Jan 1999; 08-JAN-1999; 1999-Jan-08; 8-jan-99; Sept 3 2020
  Tue, 15 Nov 1994 08:12:31 GMT; Friday, March 1, 2024 3:04 PM; 2024-02-29T13:14:15; 2024-02-29t13:14:15z; 2024-02-29 13:14
  2024-02-29T13:14:15.1234565Z; 2024-02-29 13:14:15.9999999; 2024-02-29 13:14:15+02; 2024-02-29 13:14:15 -0330; 2024-02-29 01:00+05:45
  2024-02-29 13:14:15+16; 2024-02-29 24:00:00; 2024-02-29 24:00:01; 2024-02-29 23:59:60; 2024-02-29 10:60; 2024-02-29 12:00 am
  2024-02-29 13:00 pm; 20240229T131415Z; 2024-03-10 02:30 America/New_York; 2024-11-03 01:30 America/New_York; 2024-06-01 10:00 PST
  2024-06-01 10:00 utc; 2024-06-01 10:00 Mars/Base; 2024-06-01 10:00 nowhere; 1800-01-01 00:00 Europe/Paris; 0044-03-15 BC
  0044-03-15 10:00:00+00 BC; 4714-11-24 BC; 4714-11-23 BC; 294276-12-31 23:59:59; 294277-01-01; 5874897-12-31; 5874898-01-01
  epoch; INFINITY; -infinity; soon; 2024; 2024-02; 2024-02-29 10`);

/** Texts as people write them, good and bad, by type. */
export const SPELLINGS: Record<string, readonly string[]> = {
  bool: ['', ' TRUE ', ...list('t; y; YES; on; 1; 0; of; o; n; fa; 2; truee')],
  int2: list('32767; 32768; -32768; -32769'),
  int4: ['', ' 12 ', ...list('+5; -0; 007; 1.0; 1e3; 1 2; 2147483648; --1; abc')],
  int8: list('9223372036854775807; 9223372036854775808; -9223372036854775809; 999999999999999999999999999'),
  numeric: [
    '',
    ' 1.50 ',
    ...list('.5; 5.; .; -0.00; +1; 007.10; 1e3; 1.5E-3; 1.50e1; 0e5; 1e; nan; -inf; 1,5; 1e131072; 1e-16384'),
  ],
  float4: list('1e39; 1e-46; 1e-40; 0.1; 16777217; 7.038531e-26'),
  float8: ['', ' 1.5 ', ...list('.5; 5.; -0; 1e309; 1e-400; 0e999; NAN; +inf; -Infinity; 1.5x')],
  uuid: list(`A0EEBC999C0B4EF8BB6D6BB9BD380A11; {a0eebc99-9c0b4ef8-bb6d6bb9-bd380a11}; a0eebc99-9c0b-4ef8-bb6d; g`),
  bytea: list(String.raw`abc; é; a\000b; a\\b; a\b; \xAB cd; \xa; \xzz`),
  date: ['', ' 2024-02-29 ', ...DATES],
  timestamp: DATES,
  timestamptz: DATES,
  time: list(
    '4:05; 04:05:06.789; 040506; 4:05 PM; 12:00 AM; 24:00; 24:01; 23:59:60; 04:05:06+02; 2024-02-29 04:05:06; noon; 4',
  ),
  timetz: list('04:05; 04:05:06-08; 04:05+05:30; 04:05 PST; 04:05z; 2024-07-01 04:05 America/New_York'),
  interval:
    list(`1; 1.5; 1 day; 1day; 2 DAYS 3 Hours; 1.5 days; 1.5 months; 1.55 years; 1.5 weeks; -1.25 hours; 1 day ago; @ 1 min
    1 day, 2 hours; 1h 30m; 500ms; 1 day 2 days; 1 2:03:04; -1 2:03:04; -1 day -02:03; 2:03; 2:03.5; 100:00:00; 1:60; 1-2; -1-2; 1-12
    1-2 3 4:05:06; 3 decades 1 century; 1 fortnight; day; 2147483648 days; 0.0000005 sec; 0.0000015 sec; P1Y2M3DT4H5M6.5S; P2W; PT36H
    P-1Y2M; P1.5D; PT-0.5S; P; 2562047788:00:54.775807`),
  json: ['', ...list(String.raw` {"a" : 1} ; {a:1}; [1,]; 01; 1.; "a; tru; NaN; [1] 2; "\x"`)],
  jsonb: list(
    String.raw`-0; -0.0; 1E+2; 1e-2; "\ud83d\ude00"; "\ud83d"; "\/\b\u001f"; {"bb":1,"a":2,"é":3,"":4}; [1 2]`,
  ),
  'int4[]': [
    '',
    ...list('{ 1 , 2 }; {1,}; {,}; {1; 1; {1}}; {a}; {"1"}; {null}; {{1},{2,3}}; {{1},2}; {{}}; {{{{{{{1}}}}}}}'),
  ],
  'text[]': list(String.raw`{ a b , c }; {"a\"b"}; {a\,b}; {"null",nULL}; {a"b"}; {""}`),
};

/** Over the columns a int4, b numeric, c text, d date, e int4[] and f jsonb. */
export const EXPRESSIONS = lines(`
  2147483647 + 1
  -2147483648
  2147483648
  9223372036854775808
  1e3
  .50
  null
  'a'
  null + 1
  '1' + '2'
  'a' || 'b'
  'a' < 'B'
  null is null
  - '1'
  a + 'x'
  a and true
  not c
  'yes' and a > 1
  a > 1 or null
  (a > 1) is true
  (a > 1) is not false
  (a > 1) is unknown
  a is true
  a is distinct from b
  a is not distinct from null
  a between 1 and b
  a not between b and 3
  a between symmetric 7 and b
  a not between symmetric 7 and null
  a in (1, 2, 7)
  a in (1, 2.0, null)
  a not in (1, 3)
  a not in (1, null)
  a in (b, 1 + 1, '7')
  a in (1, 'x')
  a in (1, true)
  b in (1.5, 2)
  c in ('a', 'abc')
  c::char(5) in ('abc  ', 'x')
  d in ('2024-02-29', '2024-01-01')
  a = any (e)
  a <> all (e)
  a < any ('{1,5}')
  a > all (array[]::int[])
  b = any (e)
  a = any (null)
  a = any (a)
  c like any (array['a%', '_'])
  (a, c) = (2, 'abc')
  (a, c) <> (2, null)
  (a, b) < (2, 2)
  (a, b, c) >= (2, 1.5, 'abc')
  (a, c) in ((2, 'abc'), (7, 'x'))
  (a, c) is distinct from (2, null)
  (a, c) is null
  (a, c) is not null
  (a, c) = (1, 2, 3)
  case when a > 2 then b when a > 1 then 1 end
  case a when 2 then 'two' when 7 then c else 'many' end
  case when a > 0 then 1 else c end
  case when a then 1 end
  case when a = 0 then 0 else 10 / a end
  case when false then 1 / 0 else a end
  case when a > 100 then 1 / 0 else a end
  coalesce(a, b, 0)
  coalesce(1, 1 / 0)
  coalesce(null, null)
  coalesce(a, 10 / (a - a))
  nullif(a, 2)
  nullif(c, '')
  greatest(a, b, null)
  least(c, 'b')
  greatest(d, timestamp '2024-01-01 10:00')
  c like 'a!%%' escape '!'
  c not ilike 'A_C'
  c similar to '(a|x)%[b-d]'
  c not similar to 'a.c'
  c collate "C" < 'b'
  trim(both 'ac' from c)
  trim(leading from c)
  substring(c from 2 for 1)
  substring(c for 2)
  substring(c from 'b.')
  substring('abc', '2')
  position('b' in c)
  overlay(c placing 'XY' from 2)
  length(a)
  length('abc')
  lower(null)
  round(a)
  round(b, 1)
  round(a, 1)
  round(a::float8, 1)
  round('1.5')
  2 ^ a
  b ^ 2
  a % 2.5
  text(a)
  date('2024-02-29 10:00'::timestamp)
  pg_catalog.abs(a)
  concat(a, b, c, d, e, f, true, null)
  d - interval '90' day
  d + interval '3' month
  d + interval '1' year
  d + '1 day'
  d - '2024-01-01'
  interval '1 2' day to hour
  interval '1.7' hour
  interval '1.2345' second(2)
  extract(year from d)
  extract('dow' from d)
  date_trunc('month', d)
  date_trunc('day', '2024-01-01')
  date_bin('15 minutes', d + time '10:20', '2001-01-01')
  d at time zone 'Asia/Tokyo'
  timestamp '2024-07-01 12:00' at time zone 'Europe/Berlin' at time zone 'America/Sao_Paulo'
  timestamptz '200000-07-01 12:00Z' at time zone 'Europe/Berlin'
  make_interval(1, days => a, secs => b)
  to_char(d, 'YYYY-MM')
  to_date('05 Dec 2000', 'DD Mon YYYY')
  to_date('20240229', 'YYYYMMDD')
  to_date('2023/2/29', 'YYYY-MM-DD')
  to_date('2024-03', 'YYYY-MM-DD')
  to_date('x', 'YYYY')
  to_timestamp('29.02.2024 13:14:15.25', 'DD.MM.YYYY HH24:MI:SS.MS')
  to_timestamp('2024-02-29T13:14:15', 'YYYY-MM-DD"T"HH24:MI:SS')
  b * (1 - 0.05) * (1 + 0.08)
  100.00 * b / 7.0
  b between 0.06 - 0.01 and 0.06 + 0.01
  array[a, b]
  array[[a, 1], [2, 3]]
  array[e, e]
  array[e, array[1]]
  array['1', a]
  array[]
  array[c, 1]
  array['1', 2.5]::int[]
  e[1]
  e[a]
  e[0]
  e[2:]
  e[:a]
  e[3:1]
  (array[[1, 2], [3, 4]])[a][1]
  (array[[1, 2], [3, 4]])[1]
  (array[[1, 2], [3, 4]])[1:2][2]
  e || 1
  e || '{4}'
  e || b
  e @> '{1}'
  f -> 'a' ->> 0
  f['a'][1]
  (f ->> 'n')::numeric + 1
  (f -> 'n')::int
  f #>> '{a,-1}'
  f @> '{"a": [1]}'
  f - 'a'
  f ? 'n'
  f = '{}'
  f::json = '{}'
  jsonb_build_object('k', a, 'd', d, 'e', e, 'n', null)
  json_build_array(c, b, f)
  c::varchar(2)
  cast(b as decimal(3, 1))
  c::char
  a::float(10)
`);
