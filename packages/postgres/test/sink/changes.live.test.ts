import { query, seededRandom, serverForSuite, startPostgres } from '@tailrace/dev';
import { describe, expect, test } from 'vitest';
import { failure, openWriter, plainUser, range, tableOf, targetOn } from './harness.ts';

const postgres = await serverForSuite(startPostgres);
const users = tableOf('public.users', { id: 'int32', 'name?': 'text', 'bio?': 'text' });
const user = (id, name = `n${id}`, bio = `b${id}`) => ({ id, name, bio });
const USERS = 'create table users (id int primary key, name text, bio text)';
const ALL_USERS = 'select id, name, bio from users order by id';

describe.skipIf(!postgres)('applying changes', () => {
  test("one batch ends with each key's last state", async () => {
    const { apply, rows } = await targetOn(postgres, `${USERS}; insert into users values (3, 'old', 'old')`);
    await apply([
      users.insert(user(1)),
      users.insert(user(2)),
      users.delete({ id: 3 }),
      users.update(user(1, 'last')),
      users.delete({ id: 2 }),
      users.insert(user(3)),
    ]);
    expect(await rows(ALL_USERS)).toEqual([
      [1, 'last', 'b1'],
      [3, 'n3', 'b3'],
    ]);
  });

  test('an absent column keeps its value, also when the key changes', async () => {
    const { apply, rows } = await targetOn(postgres);
    await apply([users.insert(user(1)), users.insert(user(2))]);
    await apply([users.update({ id: 1, name: null }), users.move({ id: 2 }, { id: 9, name: 'moved' })]);
    expect(await rows(ALL_USERS)).toEqual([
      [1, null, 'b1'],
      [9, 'moved', 'b2'],
    ]);
  });

  test.each([
    ['citext', 'A', 'a'],
    ['numeric', '1.0', '1.00'],
    ['text collate caseless', 'A', 'a'],
  ])('a %s key that a row leaves can be taken under another spelling', async (type, one, other) => {
    const { apply, rows } = await targetOn(
      postgres,
      `create extension citext; create collation caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
       create table t (id ${type} primary key, n int); insert into t values ('${one}', 0)`,
    );
    const t = tableOf('public.t', { id: 'text', n: 'int32' });
    await apply([t.update({ id: one, n: 1 }), t.move({ id: one }, { id: '5', n: 1 }), t.insert({ id: other, n: 2 })]);
    expect(await rows('select id::text, n from t order by n')).toEqual([
      ['5', 1],
      [other, 2],
    ]);
  });

  test('part of a row that the target lacks waits for the backfill, and is otherwise refused', async () => {
    const { apply, rows } = await targetOn(postgres, USERS);
    const partial = [users.update({ id: 1, name: 'a' }), users.move({ id: 2 }, { id: 3, name: 'a' })];
    await apply(partial, { backfilling: true });
    for (const change of partial) {
      await expect(apply([change])).rejects.toMatchObject(failure('record', /lacks the row .* not carry bio/));
    }
    await apply([users.update(user(4)), users.move({ id: 5 }, user(6))]);
    expect(await rows('select id from users order by id')).toEqual([[4], [6]]);
  });

  test('7,000 rows of 10 columns arrive in one transaction, and replace rows of the same key', async () => {
    const names = range(9).map((i) => `c${i}`);
    const wide = tableOf('wide', { id: 'int32', ...Object.fromEntries(names.map((name) => [name, 'text'])) });
    const rowsOf = (text) => range(7000).map((id) => ({ id, ...Object.fromEntries(names.map((n) => [n, text])) }));
    const { apply, rows } = await targetOn(postgres);
    for (const text of ['first', 'second']) {
      await apply(rowsOf(text).map(wide.snapshot));
      expect(await rows('select c8, count(*)::int from wide group by c8, xmin::text')).toEqual([[text, 7000]]);
    }
  });

  const TRIGGER = `create function pass() returns trigger language plpgsql as 'begin return new; end';
    create trigger pass before insert or update on users for each row execute function pass()`;
  test.each([
    ['a plain table', USERS],
    ['a table with a trigger', `${USERS}; ${TRIGGER}`],
    ['a table without an index', 'create table users (id int, name text, bio text)'],
    ['a deferrable key', 'create table users (id int primary key deferrable, name text, bio text)'],
    ['an identity key', 'create table users (id int generated always as identity primary key, name text, bio text)'],
    [
      'a partitioned table',
      `${USERS} partition by range (id); create table low partition of users for values from (0) to (20);
       create table high partition of users default`,
    ],
  ])('random histories leave %s equal to the source', async (_, setup) => {
    const { apply, rows } = await targetOn(postgres, setup);
    const random = seededRandom(7);
    const source = new Map();
    const change = (keys) => {
      const [id, to, name] = [random.int(0, keys), random.int(0, keys), `v${random.int(0, 1e6)}`];
      const old = source.get(id);
      const sent = !old || random.chance(0.5) ? user(id, name, name) : { id, name };
      if (old && random.chance(0.25)) return source.delete(id) && users.delete({ id });
      const moves = old && !source.has(to) && random.chance(0.3);
      if (moves) source.delete(id);
      const row = { ...sent, id: moves ? to : id };
      source.set(row.id, { ...old, ...row });
      return moves ? users.move({ id }, row) : old ? users.update(row) : users.insert(row);
    };
    for (const size of [1, 30, 30, 30, 100, 900, 900]) {
      await apply(range(size).map(() => change(size > 100 ? 700 : 40)));
      expect(await rows(ALL_USERS)).toEqual([...source.values()].sort((a, b) => a.id - b.id).map(Object.values));
    }
  });

  test('a table without a key changes one of several equal rows', async () => {
    const log = tableOf('log', { 'n?': 'int32', 'doc?': 'json' }, []);
    const [a, b, none] = [
      { n: 1, doc: '{}' },
      { n: 2, doc: '[]' },
      { n: null, doc: null },
    ];
    const { apply, rows } = await targetOn(postgres);
    await apply([...range(500).map(() => a), none, none].map(log.insert));
    await apply([
      ...range(300).map(() => log.delete(a)),
      log.update(b, a),
      log.update(b, a),
      log.delete(none),
      log.update({ n: 3 }, b),
    ]);
    expect(await rows('select n, doc::text, count(*)::int from log group by 1, 2 order by 1')).toEqual([
      [1, '{}', 198],
      [2, '[]', 1],
      [3, '[]', 1],
      [null, null, 1],
    ]);
    await expect(apply([log.delete({ n: 1 })])).rejects.toMatchObject(failure('config', /completeRows/));
  });

  test("a view's key may hold NULL", async () => {
    const view = tableOf('revenue', { 'city?': 'text', 'year?': 'int32', total: 'int32' }, ['city', 'year']);
    const row = (city, year, total) => ({ city, year, total });
    const { apply, rows } = await targetOn(postgres);
    await apply([row(null, 1, 1), row('null', 1, 2), row(null, null, 3), row('a', null, 4)].map(view.insert));
    await apply([
      view.update(row(null, 1, 10)),
      view.insert(row(null, null, 30)),
      view.delete({ city: 'a', year: null }),
    ]);
    expect(await rows('select * from public.revenue order by total')).toEqual([
      ['null', 1, 2],
      [null, 1, 10],
      [null, null, 30],
    ]);
  });

  test('a column that the schema lacks is refused, not dropped', async () => {
    const { apply } = await targetOn(postgres);
    await expect(apply([users.insert({ ...user(1), city: 'Oslo' })])).rejects.toMatchObject(
      failure('record', /"city".*mapRows/),
    );
  });

  test('names and values stay text', async () => {
    const odd = `x"; drop table t; --'\\`;
    const table = tableOf(`"My.Schema"."${odd.replaceAll('"', '""')}"`, { [odd]: 'text', constructor: 'text' }, [odd]);
    const { apply, rows } = await targetOn(postgres);
    await apply([table.insert({ [odd]: odd, constructor: 'kept' })]);
    await apply([table.move({ [odd]: odd }, { [odd]: `${odd}$$` })]);
    expect(await rows(`select * from "My.Schema"."${odd.replaceAll('"', '""')}"`)).toEqual([[`${odd}$$`, 'kept']]);
  });
});

describe.skipIf(!postgres)('choosing the target', () => {
  test.each([
    [{ table: 'Copy.People' }, 'copy.people'],
    [{ tables: { 'public.users': 'people' } }, 'public.people'],
    [{ tables: { USERS: '"People"' } }, 'public."People"'],
    [{ tables: (name) => name.replace('public.', 'copy.') }, 'copy.users'],
  ])('%o', async (options, target) => {
    const { apply, rows } = await targetOn(postgres, '', options);
    await apply([users.insert(user(1))]);
    expect(await rows(`select id from ${target}`)).toEqual([[1]]);
  });

  test('tables that are known at start-up appear even while empty, and a stray mapping is reported', async () => {
    const tables = new Map([['shop.users', users.schema]]);
    const { rows, warnings } = await targetOn(postgres, '', { tables: { usres: 'people' } }, { tables });
    expect(await rows('select count(*)::int from shop.users')).toEqual([[0]]);
    expect(warnings).toEqual([expect.stringContaining('usres')]);
  });

  test('`key` gives changes another key', async () => {
    const log = tableOf('log', { email: 'text', n: 'int32' }, []);
    const { apply, rows } = await targetOn(postgres, '', { table: 'latest', key: 'email' });
    await apply([log.insert({ email: 'a', n: 1 }), log.insert({ email: 'a', n: 2 })]);
    await apply([log.update({ email: 'b', n: 3 }, { email: 'a', n: 2 })]);
    expect(await rows('select * from latest')).toEqual([['b', 3]]);
  });

  test('a truncate does not take the rows of another source table with it', async () => {
    const [east, west] = ['east.users', 'west.users'].map((name) => tableOf(name, { id: 'int32' }));
    const { url, apply, rows } = await targetOn(postgres, '', { table: 'users' });
    await apply([east.insert({ id: 1 }), west.insert({ id: 2 })]);
    const restarted = await openWriter({ url, table: 'users' });
    await expect(restarted.apply([east.truncate()])).rejects.toMatchObject(failure('schema', /rows of west.users/));
    await restarted.apply([east.truncate(), west.truncate(), east.insert({ id: 3 })]);
    expect(await rows('select id from users')).toEqual([[3]]);
  });

  test("a parent's truncate spares an inheriting table that has changes of its own", async () => {
    const admins = tableOf('public.admins', { id: 'int32' });
    const { apply, rows } = await targetOn(postgres, `${USERS}; create table admins () inherits (users)`);
    await apply([admins.insert({ id: 1 }), users.insert(user(1)), users.truncate()]);
    expect(await rows('select tableoid::regclass::text from users')).toEqual([['admins']]);
  });
});

describe.skipIf(!postgres)('constraints and triggers', () => {
  const parents = tableOf('public.parents', { id: 'int32' });
  const children = tableOf('public.children', { id: 'int32', parent: 'int32', 'note?': 'text' });
  const child = (id, parent) => ({ id, parent, note: 'kept' });
  const family = (how = '') => `create table parents (id int primary key);
    create table children (id int primary key, parent int references parents ${how}, note text);
    insert into parents values (1); insert into children values (10, 1, 'kept')`;
  const catalog = {
    tables: new Map([
      ['public.parents', parents.schema],
      ['public.children', children.schema],
    ]),
  };

  test.each(['', 'on delete cascade on update cascade'])('a foreign key %s holds through a batch', async (how) => {
    const { apply, rows } = await targetOn(postgres, family(how));
    await apply([
      parents.insert({ id: 2 }),
      children.insert(child(20, 2)),
      children.update({ id: 10, parent: 2 }),
      parents.delete({ id: 1 }),
    ]);
    expect(await rows('select * from children order by id')).toEqual([
      [10, 2, 'kept'],
      [20, 2, 'kept'],
    ]);
    expect(await rows('select * from parents')).toEqual([[2]]);
  });

  test('two rows swap a unique value by way of a third', async () => {
    const { apply, rows } = await targetOn(postgres, `${USERS}; create unique index on users (name)`);
    await apply([users.insert(user(1, 'a')), users.insert(user(2, 'b'))]);
    await apply([user(1, 'spare'), user(2, 'a'), user(1, 'b')].map((row) => users.update(row)));
    expect(await rows('select name from users order by id')).toEqual([['b'], ['a']]);
  });

  test.each(['', 'deferrable initially deferred'])('an orphan is refused by its write (%s)', async (how) => {
    const { apply } = await targetOn(postgres, family(how), {}, catalog);
    await expect(apply([children.insert(child(20, 2))])).rejects.toMatchObject(failure('record', /foreign key/));
  });

  test('a deferred foreign key may be broken until a large transaction ends', async () => {
    const { writer, rows } = await targetOn(postgres, family('deferrable'));
    await writer.begin();
    await writer.write([children.insert(child(20, 2))], { backfilling: false, partial: true });
    await writer.write([parents.insert({ id: 2 })], { backfilling: false, partial: false });
    await writer.commit(null);
    expect(await rows('select count(*)::int from children')).toEqual([[2]]);
  });

  test('a backfill may bring children before their parents', async () => {
    const { apply, rows, warnings } = await targetOn(postgres, family(), {}, catalog);
    await apply([children.snapshot(child(20, 2))], { backfilling: true });
    await apply([parents.snapshot({ id: 2 })], { backfilling: true });
    expect(await rows('select count(*)::int from children join parents on parents.id = parent')).toEqual([[2]]);
    expect(warnings).toEqual([expect.stringContaining('children_parent_fkey')]);
  });

  test('a user who cannot suspend foreign keys for a backfill is told what to grant', async () => {
    const url = await postgres.createDatabase();
    await query(url, family());
    const { apply } = await openWriter({ url: await plainUser(url) }, catalog);
    await expect(apply([children.snapshot(child(20, 2))], { backfilling: true })).rejects.toMatchObject(
      failure('config', /children_parent_fkey.*GRANT SET ON PARAMETER/),
    );
  });

  test('tables tied by a foreign key are truncated together, in their turn', async () => {
    const { apply, rows } = await targetOn(postgres, family('deferrable'));
    await apply([children.insert(child(11, 1)), parents.truncate(), children.truncate(), parents.insert({ id: 2 })]);
    expect(await rows('select id from parents union all select id from children')).toEqual([[2]]);
  });

  test("a parent's truncate never cascades to its children", async () => {
    const fed = await targetOn(postgres, family('on delete cascade'), {}, catalog);
    await fed.apply([parents.truncate()], { backfilling: true });
    expect(await fed.rows('select id from parents union all select id from children')).toEqual([[10]]);

    const foreign = await targetOn(postgres, family('on delete cascade'));
    await expect(foreign.apply([parents.truncate()])).rejects.toMatchObject(failure('schema', /children still refers/));
  });

  test('a trigger sees every change once, in order', async () => {
    const { apply, rows } = await targetOn(
      postgres,
      `${USERS}; create table seen (n serial, what text);
       create function see() returns trigger language plpgsql as $$ begin
         insert into seen (what) values (tg_op || ' ' || coalesce(new.id, old.id)); return coalesce(new, old); end $$;
       create trigger see before insert or update or delete on users for each row execute function see()`,
    );
    await apply([
      users.insert(user(1)),
      users.update(user(1)),
      users.move({ id: 1 }, user(2)),
      users.delete({ id: 2 }),
    ]);
    expect((await rows('select what from seen order by n')).flat()).toEqual([
      'INSERT 1',
      'UPDATE 1',
      'UPDATE 2',
      'DELETE 2',
    ]);
  });

  test("generated columns are computed, identities are copied, and the target's own columns are kept", async () => {
    const items = tableOf('items', { id: 'int32', serial: 'int32', twice: 'int32' });
    const { apply, rows } = await targetOn(
      postgres,
      `create table items (id int primary key, serial int generated always as identity,
         twice int generated always as (id * 2) stored, own text not null default 'default')`,
    );
    await apply([items.insert({ id: 1, serial: 50, twice: 2 })]);
    await rows("update items set own = 'edited'");
    await apply([items.update({ id: 1, serial: 51, twice: 2 })]);
    expect(await rows('select * from items')).toEqual([[1, 51, 2, 'edited']]);
    await apply([items.move({ id: 1 }, { id: 4, serial: 51, twice: 8 })]);
    expect(await rows('select * from items')).toEqual([[4, 51, 8, 'edited']]);
  });
});
