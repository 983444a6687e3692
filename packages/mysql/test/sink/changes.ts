import { seededRandom } from '@tailrace/dev';
import { expect, test } from 'vitest';
import { failure, openWriter, range, tableOf, targetOn } from './harness.ts';

const users = tableOf('public.users', { id: 'int32', 'name?': 'text', 'bio?': 'text' });
const user = (id, name = `n${id}`, bio = `b${id}`) => ({ id, name, bio });
const USERS = 'create table users (id int primary key, name varchar(20), bio text)';
const ALL_USERS = 'select id, name, bio from users order by id';

const parents = tableOf('parents', { id: 'int32' });
const children = tableOf('children', { id: 'int32', parent: 'int32' });
const catalog = { tables: new Map(Object.entries({ parents: parents.schema, children: children.schema })) };
const family = (how = '') => `create table parents (id int primary key);
  create table children (id int primary key, parent int, constraint kin foreign key (parent) references parents (id) ${how});
  insert into parents values (1); insert into children values (10, 1)`;

function historyOf(source, random) {
  return (keys) => {
    const [id, to, name] = [random.int(0, keys), random.int(0, keys), `v${random.int(0, 1e9)}`];
    const old = source.get(id);
    const sent = !old || random.chance(0.5) ? user(id, name, name) : { id, name };
    if (old && random.chance(0.25)) return source.delete(id) && users.delete({ id });
    const moves = old && !source.has(to) && random.chance(0.3);
    if (moves) source.delete(id);
    const row = { ...sent, id: moves ? to : id };
    source.set(row.id, { ...old, ...row });
    return moves ? users.move({ id }, row) : old ? users.update(row) : users.insert(row);
  };
}

export function changeTests(server) {
  test("one batch ends with each key's last state", async () => {
    const { apply, rows } = await targetOn(server, `${USERS}; insert into users values (3, 'old', 'old')`);
    await apply([
      ...[users.insert(user(1)), users.insert(user(2)), users.delete({ id: 3 })],
      ...[users.update(user(1, 'last')), users.delete({ id: 2 }), users.insert(user(3))],
    ]);
    expect(await rows(ALL_USERS)).toEqual([user(1, 'last'), user(3)].map(Object.values));
  });

  test.each([
    ['a created table', ''],
    ['a second unique index', `${USERS}; create unique index by_name on users (name)`],
    ['a trigger', `${USERS}; create trigger pass before update on users for each row set @seen = 1`],
    ['no index, and other letter case', 'create table users (ID int, Name text, BIO text)'],
  ])('random histories leave the target equal to the source, with %s', async (_, setup) => {
    const { apply, rows } = await targetOn(server, setup);
    const source = new Map();
    const change = historyOf(source, seededRandom(7));
    for (const size of [1, 30, 30, 100, 600]) {
      await apply(range(size).map(() => change(size > 100 ? 400 : 40)));
      expect(await rows(ALL_USERS)).toEqual([...source.values()].sort((a, b) => a.id - b.id).map(Object.values));
    }
  });

  test('7,000 rows of 10 columns go past the packet limit, replace rows of the same key, and can be deleted', async () => {
    const names = range(9).map((i) => `c${i}`);
    const wide = tableOf('wide', { id: 'int32', ...Object.fromEntries(names.map((name) => [name, 'text'])) });
    const rowsOf = (text) => range(7000).map((id) => ({ id, ...Object.fromEntries(names.map((n) => [n, text])) }));
    const { apply, rows } = await targetOn(server);
    for (const text of ['first', 'second'.repeat(12)]) {
      await apply(rowsOf(text).map(wide.snapshot));
      expect(await rows('select c8, count(*) from wide group by c8')).toEqual([[text, 7000]]);
    }
    await apply(range(6999).map((id) => wide.delete({ id })));
    expect(await rows('select id from wide')).toEqual([[6999]]);
  });

  test('part of a row that the target lacks waits for the backfill, and is otherwise refused', async () => {
    const { apply, rows } = await targetOn(server, USERS);
    const partial = [users.update({ id: 1, name: 'a' }), users.move({ id: 2 }, { id: 3, name: 'a' })];
    await apply(partial, { backfilling: true });
    for (const change of partial) {
      await expect(apply([change])).rejects.toMatchObject(failure('record', /lacks the row .* not carry bio/));
    }
    await apply([users.update(user(4)), users.move({ id: 5 }, user(6))]);
    await apply([users.update({ id: 4, name: 'n4' })]);
    expect(await rows('select id from users order by id')).toEqual([[4], [6]]);
  });

  const words = tableOf('words', { id: 'text', n: 'int32' });
  test('a created table tells apart keys that differ in case, accents or trailing spaces', async () => {
    const { apply, rows } = await targetOn(server);
    await apply(['a', 'A', 'á', 'a ', '🦆', '🦉'].map((id, n) => words.insert({ id, n })));
    await apply([words.delete({ id: 'A' }), words.update({ id: 'a ', n: 9 })]);
    expect((await rows('select id from words order by n')).flat()).toEqual(['a', 'á', '🦆', '🦉', 'a ']);
  });

  test.each(['utf8mb4_general_ci', 'latin1_swedish_ci'])(
    'under %s one key never takes the row of another',
    async (rules) => {
      const { apply, rows } = await targetOn(
        server,
        `create table words (id varchar(9) collate ${rules} primary key, n int)`,
      );
      await apply([words.insert({ id: 'é', n: 1 })]);
      for (const change of [words.insert({ id: 'É', n: 2 }), words.update({ id: 'é ', n: 2 })]) {
        await expect(apply([change])).rejects.toMatchObject(failure('record', /Duplicate entry.*binary collation/));
      }
      await apply([words.delete({ id: 'É' })]);
      expect(await rows('select * from words')).toEqual([['é', 1]]);
      await apply([words.move({ id: 'é' }, { id: 'É', n: 3 })]);
      expect(await rows('select * from words')).toEqual([['É', 3]]);
      await apply([words.delete({ id: 'É' }), words.insert({ id: 'é', n: 4 })]);
      expect(await rows('select * from words')).toEqual([['é', 4]]);
    },
  );

  test('two rows swap a unique value by way of a third, and a clash overwrites no row', async () => {
    const { url, apply, rows } = await targetOn(server, `${USERS}; create unique index by_name on users (name)`);
    await apply([users.insert(user(1, 'a')), users.insert(user(2, 'b'))]);
    await apply([user(1, 'spare'), user(2, 'a'), user(1, 'b')].map((row) => users.update(row)));
    const restarted = await openWriter({ url });
    await expect(restarted.apply([users.update(user(3, 'a'))])).rejects.toMatchObject(failure('record', /by_name/));
    expect(await rows(ALL_USERS)).toEqual([user(1, 'b'), user(2, 'a')].map(Object.values));
  });

  test('a table without a key changes one of several equal rows', async () => {
    const log = tableOf('log', { 'n?': 'float32', 'doc?': 'json' }, []);
    const [a, b, none] = [
      { n: 0.1, doc: '{"a": 1}' },
      { n: 2, doc: '[]' },
      { n: null, doc: null },
    ];
    const { apply, rows } = await targetOn(server);
    await apply([a, a, a, a, none, none].map(log.insert));
    await apply([log.delete(a), log.update(b, a), log.delete(none)]);
    expect(await rows('select n, doc from log order by n')).toEqual([none, a, a, b].map(Object.values));
  });

  test("a view's key may hold NULL", async () => {
    const view = tableOf('revenue', { 'city?': 'text', 'land?': 'text', total: 'int32' }, ['city', 'land']);
    const row = (city, land, total) => ({ city, land, total });
    const { apply, rows } = await targetOn(server);
    await apply([row(null, 'x', 1), row('null', 'x', 2), row(null, null, 3), row('a', null, 4)].map(view.insert));
    await apply([view.update(row(null, 'x', 10)), view.insert(row(null, null, 30)), view.delete(row('a', null, 4))]);
    expect((await rows('select total from revenue order by total')).flat()).toEqual([2, 10, 30]);
  });

  test('names and values stay text', async () => {
    const odd = "x`; drop table t; --'?\\";
    const table = tableOf(`"${odd}"`, { [odd]: 'text', constructor: 'text' }, [odd]);
    const { apply, rows } = await targetOn(server);
    await apply([table.insert({ [odd]: odd, constructor: 'kept' })]);
    await apply([table.move({ [odd]: odd }, { [odd]: `${odd}\0` })]);
    expect(await rows(`select * from \`${odd.replace('`', '``')}\``)).toEqual([[`${odd}\0`, 'kept']]);
  });

  test('tables go where the options say, and two of one name do not meet by chance', async () => {
    const [east, west] = ['east.users', 'west.users'].map((name) => tableOf(name, { id: 'int32' }));
    const { url, apply, rows } = await targetOn(server);
    await apply([east.insert({ id: 1 })]);
    await expect(apply([west.insert({ id: 1 })])).rejects.toMatchObject(failure('config', /both be written to users/));
    await (await openWriter({ url, tables: { 'west.users': 'Elsewhere.People' } })).apply([west.insert({ id: 2 })]);
    expect(await rows('select * from Elsewhere.People')).toEqual([[2]]);
    const merged = await openWriter({ url, table: 'USERS' });
    await merged.apply([west.insert({ id: 3 })]);
    await expect(merged.apply([east.truncate()])).rejects.toMatchObject(failure('schema', /rows of west.users/));
    expect(await rows('select * from users')).toEqual([[1], [3]]);
  });

  test.each(['', 'on delete cascade on update cascade'])('a foreign key %s holds through a batch', async (how) => {
    const { url, apply, rows } = await targetOn(server, family(how));
    await apply([
      ...[parents.insert({ id: 2 }), children.insert({ id: 20, parent: 2 })],
      ...[children.update({ id: 10, parent: 2 }), parents.delete({ id: 1 })],
    ]);
    expect((await rows('select * from children order by id')).flat()).toEqual([10, 2, 20, 2]);
    expect(await rows('select * from parents')).toEqual([[2]]);
    const stranger = await openWriter({ url }, { id: 'parents_only' });
    await expect(stranger.apply([parents.truncate()])).rejects.toMatchObject(
      failure('schema', /children still refers/),
    );
    await apply([parents.truncate(), children.truncate(), parents.insert({ id: 3 })]);
    expect(await rows('select id from parents union all select id from children')).toEqual([[3]]);
  });

  test('only a backfill may bring a child without its parent, and its truncate never cascades', async () => {
    const { apply, rows, warnings } = await targetOn(server, family('on delete cascade'), {}, catalog);
    await apply([parents.truncate(), children.snapshot({ id: 20, parent: 2 })], { backfilling: true });
    await apply([children.snapshot({ id: 30, parent: 2 })], { backfilling: true });
    await expect(apply([children.insert({ id: 40, parent: 4 })])).rejects.toMatchObject(failure('record', /kin/));
    expect((await rows('select id from children order by id')).flat()).toEqual([10, 20, 30]);
    expect(warnings).toContainEqual(expect.stringContaining('"kin"'));
  });

  test('a trigger sees every change once, in order', async () => {
    const triggers = ['insert', 'update', 'delete'].map(
      (op) => `create trigger on_${op} before ${op} on users for each row insert into seen (what) values ('${op}')`,
    );
    const { apply, rows } = await targetOn(
      server,
      [USERS, 'create table seen (n serial, what text)', ...triggers].join(';'),
    );
    await apply([
      users.insert(user(1)),
      users.update(user(1)),
      users.move({ id: 1 }, user(2)),
      users.delete({ id: 2 }),
    ]);
    expect((await rows('select what from seen order by n')).flat()).toEqual(['insert', 'update', 'update', 'delete']);
  });

  test('the server computes generated columns, and makes up no other value', async () => {
    const items = tableOf('items', { id: 'int32', n: 'int32', twice: 'int32', at: 'timestamp' });
    const { apply, rows } = await targetOn(
      server,
      `create table items (id int auto_increment primary key, n int, twice int as (n * 2) stored,
         at datetime on update current_timestamp, own varchar(9) not null default 'default')`,
    );
    await apply([items.insert({ id: 0, n: 1, twice: 2, at: '2020-01-01T00:00:00' })]);
    await apply([items.update({ id: 0, n: 4 })]);
    await expect(apply([items.insert({ id: null, n: 1 })])).rejects.toMatchObject(failure('record', /"id".*NULL/));
    expect(await rows('select * from items')).toEqual([[0, 4, 8, '2020-01-01 00:00:00', 'default']]);
  });

  test('plain rows are upserted or appended, and their columns created', async () => {
    const { url, apply, rows } = await targetOn(server, '', { table: 'totals', key: 'city' });
    await apply([{ city: 'Oslo', n: 1, note: null }]);
    await apply([
      { city: 'Oslo', at: new Date(1500), tags: ['a'] },
      { city: 'oslo', n: 2.5 },
    ]);
    await expect(apply([{ city: 'x', a: 1, A: 2 }])).rejects.toMatchObject(failure('record', /cannot tell/));
    expect(await rows('select * from totals order by n')).toEqual([
      ['Oslo', 1, '1970-01-01 00:00:01.500000', '["a"]'],
      ['oslo', 2.5, null, null],
    ]);
    await (await openWriter({ url, table: 'log' }, { id: 'log' })).apply([{ n: 1n }, { n: 1n }, {}]);
    expect(await rows('select * from log')).toEqual([[1], [1], [null]]);
  });
}
