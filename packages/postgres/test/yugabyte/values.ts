// Random values of every type, each as the model spells it and as SQL takes it.

const pad = (number, length = 2) => String(number).padStart(length, '0');

export function generators(random) {
  const { int } = random;
  const pick = (...items) => random.pick(items);
  const many = (most, make) => Array.from({ length: int(0, most) }, make);
  const digits = (length) => Array.from({ length }, () => int(0, 9)).join('');
  const hex = (length) => Array.from({ length }, () => int(0, 15).toString(16)).join('');
  const text = () =>
    many(12, () => pick('a', ' ', '\t', '\n', '\\', '"', "'", ',', '{', 'é', '漢', '😀', 'NULL')).join('');
  const date = () => `${pad(int(1, 9999), 4)}-${pad(int(1, 12))}-${pad(int(1, 28))}`;
  const time = () => `${pad(int(0, 23))}:${pad(int(0, 59))}:${pad(int(0, 59))}${pick('', `.${digits(5)}${int(1, 9)}`)}`;
  const same = (make) => () => {
    const value = make();
    return [value, Object.is(value, -0) ? '-0' : String(value)];
  };
  const int64 = () => pick(2n ** 63n - 1n, -(2n ** 63n), BigInt.asIntN(64, BigInt(`0x${hex(int(1, 16))}`)));
  const instant = () => pick('infinity', `${date()}T${time()}Z`, `${date()}T${time()}Z`);
  const arrayOf = (make) => () => {
    const items = many(3, () => pick(make(), make(), null));
    return [items, items.map((item) => (item === null ? null : String(item)))];
  };
  return {
    boolean: same(() => pick(true, false)),
    smallint: same(() => int(-32768, 32767)),
    integer: same(() => int(-(2 ** 31), 2 ** 31 - 1)),
    bigint: same(int64),
    real: same(() => pick(Number.NaN, -Infinity, int(-4000, 4000) / 8)),
    'double precision': same(() => pick(Infinity, -0, 5e-324, (random.next() - 0.5) * 10 ** int(-300, 300))),
    numeric: same(() => pick('NaN', `${pick('', '-')}${int(1, 9)}${digits(int(0, 40))}.${digits(int(1, 20))}`)),
    text: same(text),
    'varchar(60)': same(text),
    date: () => pick(same(date)(), same(date)(), ['-000043-03-15', '0044-03-15 BC'], ['+012000-01-01', '12000-01-01']),
    time: same(time),
    timetz: same(() => `${time()}${pick('+02:00', '-09:30')}`),
    timestamp: same(() => pick('-infinity', `${date()}T${time()}`)),
    timestamptz: same(instant),
    interval: same(() => pick('PT0S', `P${int(1, 99)}Y${int(1, 11)}M-${int(1, 40)}DT${int(1, 59)}.${int(1, 9)}S`)),
    bytea: () => {
      const bytes = Uint8Array.from(many(20, () => int(0, 255)));
      return [bytes, Buffer.from(bytes)];
    },
    json: same(() => `{"n":  ${int(1, 9)}${digits(25)}, "s": ${JSON.stringify(text())}}`),
    jsonb: same(() => `[${int(1, 9)}${digits(25)}, null]`),
    uuid: same(() => [8, 4, 4, 4, 12].map(hex).join('-')),
    mood: same(() => pick('calm', 'very cross')),
    positive: same(() => int(1, 1000)),
    inet: same(() => `10.${int(0, 255)}.0.1/24`),
    'bigint[]': arrayOf(int64),
    'text[]': arrayOf(text),
    'timestamptz[]': arrayOf(instant),
    'mood[]': arrayOf(() => pick('calm', 'very cross')),
  };
}
