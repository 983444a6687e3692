const words = (text: string) => text.trim().split(/\s+/);
const list = (text: string) => text.split(/\s*;\s*/);

const TEXT = [
  ...['', ' ', 'a', 'b', 'ab', 'abc', 'ABC', 'abcabc', 'a ', '  a b  ', 'a,b,,c', ',', 'hello wORLD-foo_bar 1st'],
  ...['é', 'Éa', 'ßΣ', '😀', 'a😀b', '\uffee', 'a\nb', '\x01', "it's", 'a\\b', '"q"', '%', '1', '-1', '0', 'NULL'],
];

const TIMESTAMPS =
  list(`2024-02-29 13:14:15.123456; 2024-01-31 00:00:00; 2023-12-31 23:59:59.999999; 2021-01-03 12:00:00.5;
  1970-01-01; 1969-12-31 23:59:59.25; 2000-01-01 00:00:00; 1999-12-31 23:59:59.5; 2024-03-10 02:30:00; 2024-03-10 07:00:00;
  2024-11-03 01:30:00; 2024-11-03 06:30:00; 2024-10-27 01:00:00; 0001-01-01; 0001-12-31 10:00 BC; 0044-03-15 09:05:01 BC;
  1900-03-01 00:00:01; 9999-12-31 23:00; 10000-01-01 01:00; infinity; -infinity`);

const JSON_TEXTS = [
  ...words(
    'null true false 0 1 1.0 1.50 -2.5 1e3 12345678901234567890 "" "a" "b" "1" "é\\n\\u00e9\\"" [] {} [1] ["a"]',
  ),
  ...[
    '[1, 2.0, "a", null]',
    '[[1, 2], [3], {"a": 1}]',
    ' [ 1 , [ ] ] ',
    '{"a": 1}',
    '{"a":1.0}',
    '{"a": null}',
    '[[1]]',
  ],
  ...['{"b": 2, "a": {"b": [1, {"c": null}], "a": "x"}}', '{"a": 1, "a": 2, "ab": true, "é": [], "__proto__": 3}'],
];

/** Edge values by type, as text. */
export const SAMPLES: Record<string, readonly string[]> = {
  bool: ['t', 'f'],
  int2: words('0 1 -1 2 3 7 -7 100 181 182 32767 -32768'),
  int4: words('0 1 -1 2 -2 3 4 5 7 -7 12 31 33 59 255 256 -257 2024 46341 65536 2147483647 -2147483648'),
  int8: words(`0 1 -1 2 7 -7 1000 2147483648 -2147483649 3037000500 4294967296 1099511627776 -281474976710657
    9007199254740991 9007199254740992 9007199254740993 -9007199254740993 9223372036854775807 -9223372036854775808`),
  numeric: words(`0 0.00 1 1.0 1.00 -1 2 3 0.5 -0.5 1.5 2.5 -2.5 0.1 0.05 0.95 1.05 10 100 9999 10000 0.0001 0.00009999
    123.456 -123.456 99.995 32767.5 2147483647.5 999999999999999 99999999.9999999 9007199254740993 1e-20 1e20
    123456789012345678901234567890.123456789 -0.000000000000000000000000000001 NaN Infinity -Infinity`),
  float4: words(
    '0 -0 1 -1 0.1 0.5 1.5 2.5 -2.5 3.1415927 123456 1234567 16777216 33554448 1e-5 3e38 1e-45 NaN Infinity -Infinity',
  ),
  float8:
    words(`0 -0 1 -1 2 3 0.1 0.5 -0.5 1.5 2.5 -2.5 0.30000000000000004 59.9999999 1e-4 1e-5 123456.789 1e14 1e15 1e23
    2147483647.5 1700000000.123456 9223372036854775808 1.7976931348623157e308 5e-324 NaN Infinity -Infinity`),
  text: TEXT,
  varchar: TEXT,
  bpchar: ['', ' ', 'a', 'a  ', 'ab ', 'abc', ' a', 'é ', 'a\t'],
  bytea: words(
    String.raw`\x \x00 \x0001 \x01 \x0100 \x61 \x6162 \xff \xc3a9 \x5c27 \x${'ab'.repeat(57)} \x${'cd'.repeat(56)}`,
  ),
  uuid: words(
    '00000000-0000-0000-0000-000000000000 A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11 9fffffff-ffff-ffff-ffff-ffffffffffff',
  ),
  date: list(`2024-02-29; 2024-01-31; 2023-03-31; 2021-01-03; 2020-12-31; 2000-01-01; 2001-01-01; 1970-01-01; 1969-12-31;
    0001-01-01; 0001-12-31 BC; 0101-06-01 BC; 9999-12-31; 10000-01-01; infinity; -infinity`),
  time: words('00:00 00:00:00.000001 01:02:03 12:00:00.5 12:00:00.55 13:14:15.123456 23:59:59.999999 24:00'),
  timetz: words('00:00+00 01:00+01 12:00:00.5-03:30 23:59:59+14 13:00+05:45:10'),
  timestamp: TIMESTAMPS,
  timestamptz: TIMESTAMPS,
  interval:
    list(`0; 1 day; 24 hours; 1 mon; 30 days; -1 mon; 1 year; 14 mons; 15 min; 1 us; -1.5 sec; 36:00:00.25; 1 week;
    1 year 2 mons 3 days 04:05:06.789; -1 year -2 mons +3 days -04:05:06; 1 mon -1 day; 1 day -1 sec; 100 days 100 hours; 2500 years`),
  json: JSON_TEXTS,
  jsonb: JSON_TEXTS,
  mood: ['sad', 'ok', 'happy'],
  'int4[]': words('{} {1} {2} {1,2} {1,2,3} {3,1,1} {1,NULL} {NULL} {{1,2},{3,4}} {1,2,3,4} {{1},{2}} {{1,2}}'),
  'numeric[]': words('{} {1} {1.0} {1.00,2.5} {NaN,NULL}'),
  'text[]': [
    ...words('{} {a} {b} {a,b} {a,b,1} {0} {-1} {2,a} {a,NULL} {"",NULL,"NULL"} {a,a} {9}'),
    '{"a b","c,\\"d\\\\"}',
  ],
};

const UNITS = words(`microseconds milliseconds second minute hour day week month quarter year decade century millennium
  YEARS mon fortnight`);
const FIELDS = [...UNITS, ...words('epoch dow isodow doy isoyear timezone')];
const ZONES = words(
  `UTC America/New_York europe/london Asia/Kolkata Australia/Lord_Howe EST CET PDT UTC+3 -05:30 Mars/Base`,
);
const LIKE_PATTERNS = [
  '',
  ...words(String.raw`% %% _ a a% %a %b% a_c %a%b%c _%_ a%a A% É% \% a\\b _😀_ %c%c a.c %_ a_`),
];
const REGEXES = [
  '',
  ...words(String.raw`a ^a c$ a|ab (a)(x)?(b) b* . ^.$ a.b [a-c]+ [^a] \w+ \s+ \d \W [[:upper:]]+ []a] (ab){2} a{1,2}
    a.*?c (?i)É (?:a|b)+ \. , \Aa b\Z ( [a a{300} \q * [\w-]+ \u00e9`),
];
const FLAGS = ['', 'i', 'g', 'gi', 'n', 'c', 'z'];
const DATE_FORMATS =
  list(`YYYY-MM-DD HH24:MI:SS.US; FMDay, FMDDth FMMonth YYYY BC; Dy DD Mon YY hh12:mi am; IYYY-"W"IW-ID;
  DAY MONTH month dy; Q W WW DDD D SSSS; MS FF2 TZ OF TZH:TZM; YYYYMMDD"T"HH24; FMHH12 FMMM/FMDD DDTH; `);
const NUMBER_FORMATS = words(
  '999 000 990.00 999.99 FM999.99 FM990.00 FM0000 9,999,999.99 FM9G999D00 FM$999,990.00 990.9% 9909',
);

/** Texts that mean something to a function, by its name and the position of the argument. */
const MEANINGFUL: [name: RegExp, position: number, texts: readonly string[]][] = [
  [/^(extract|date_part)/, 0, FIELDS],
  [/^date_trunc/, 0, UNITS],
  [/^date_trunc/, 2, ZONES],
  [/^timezone/, 0, ZONES],
  [/~~/, 1, LIKE_PATTERNS],
  [/^(!?~|regexp_|substring)/, 1, REGEXES],
  [/^regexp_replace/, 2, ['', 'x', '[\\&]', '\\2\\1', '\\\\', '\\x', '$1']],
  [/^regexp_replace/, 3, FLAGS],
  [/^regexp_/, 2, FLAGS],
  [/^(like_escape|similar_to_escape)/, 1, ['', 'a', '\\', 'ab', '%']],
  [/^to_char\(time/, 1, DATE_FORMATS],
  [/^to_char/, 1, NUMBER_FORMATS],
  [/^(en|de)code/, 1, ['hex', 'BASE64', 'escape', 'rot13']],
  [/^decode/, 0, ['', '61', 'YWI=', 'YWJj', 'a\\000\\\\', '6 1', 'zz']],
  [/^convert_/, 1, ['UTF8', 'utf-8']],
  [/^format/, 0, ['%s', '%s and %L', '%2$s %1$s %s', '100%%', '%5s|%-5s|', '%d', '%', '']],
  [/^(->|\?|-\(jsonb|jsonb?_extract)/, 1, ['a', 'b', 'é', '0', '__proto__', 'constructor']],
];

export function meaningfulTexts(signature: string, position: number): readonly string[] | undefined {
  return MEANINGFUL.find(([name, at]) => at === position && name.test(signature))?.[2];
}
