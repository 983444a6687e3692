import { expect, test } from 'vitest';
import * as postgres from '../../../postgres/test/sink/harness.ts';
import { failure, mysqlType, openWriter, range, tableOf, targetOn } from './harness.ts';

export const mysqlEngine = (server) => ({ on: (...args) => targetOn(server, ...args), openWriter });
export const postgresEngine = (server) => ({
  on: (...args) => postgres.targetOn(server, ...args),
  openWriter: postgres.openWriter,
});

const version = (types, key) => tableOf('t', { id: 'int32', ...types }, key);
const text = (length) => ({ kind: 'text', length });
const ALL = 'select * from t order by id';

/** The one policy, which every SQL sink must follow alike. */
export function policyTests(engine) {
  const [both, one] = [version({ a: 'text', b: 'text' }), version({ a: 'text' })];
  const REQUIRED = 'create table t (id int primary key, a text not null, b text not null)';
  const dropping = [both.insert({ id: 2, a: 'a', b: 'b' }), one.ddl(), one.insert({ id: 3, a: 'a' })];

  test('additions and widenings apply in the middle of a batch', async () => {
    const { apply, rows } = await engine.on();
    const [before, after] = [
      version({ n: 'int16', s: text(1) }),
      version({ n: 'int32', s: text(3), 'added?': 'text' }),
    ];
    await apply([
      before.insert({ id: 1, n: 1, s: 'a' }),
      after.ddl(),
      after.insert({ id: 2, n: 70_000, s: 'abc', added: 'x' }),
    ]);
    expect((await rows(ALL)).flat()).toEqual([1, 1, 'a', null, 2, 70_000, 'abc', 'x']);
  });

  test.each([
    ['keep', [1, 'a', 'b', 2, 'a', 'b', 3, 'a', null]],
    ['apply', [1, 'a', 2, 'a', 3, 'a']],
  ])('a dropped column stops the run, until the option says %s', async (onDestructiveChange, expected) => {
    const { url, apply, rows } = await engine.on(REQUIRED);
    await apply([both.insert({ id: 1, a: 'a', b: 'b' })]);
    await expect(apply(dropping)).rejects.toMatchObject(failure('schema', /"b" of t was dropped.*onDestructiveChange/));
    expect(await rows(ALL)).toEqual([[1, 'a', 'b']]);
    await (await engine.openWriter({ url, onDestructiveChange })).apply(dropping);
    expect((await rows(ALL)).flat()).toEqual(expected);
  });

  test('an allowed drop is undone with its transaction, and a column that comes back starts empty', async () => {
    const { apply, rows } = await engine.on('', { onDestructiveChange: 'apply' });
    await apply([both.insert({ id: 1, a: 'a', b: 'b' })]);
    await expect(apply([one.ddl(), one.insert({ id: 0.5, a: 'a' })])).rejects.toMatchObject({ kind: 'record' });
    await apply([both.update({ id: 1, a: 'new' })]);
    expect(await rows(ALL)).toEqual([[1, 'new', 'b']]);
    const back = version({ a: 'text', 'b?': 'text' });
    await apply([one.ddl(), one.insert({ id: 2, a: 'a' }), back.ddl(), back.insert({ id: 3, a: 'a', b: 'c' })]);
    expect((await rows(ALL)).flat()).toEqual([1, 'new', null, 2, 'a', null, 3, 'a', 'c']);
  });

  test('a column that another source table still fills is never dropped', async () => {
    const { apply, rows } = await engine.on('', { table: 't', onDestructiveChange: 'apply' });
    const other = tableOf('other', { id: 'int32', a: 'text', b: 'text' });
    await apply([other.insert({ id: 1, a: 'a', b: 'b' }), ...dropping]);
    expect((await rows('select b from t order by id')).flat()).toEqual(['b', 'b', null]);
  });

  test('two sources may differ in the columns of a table of one name', async () => {
    const { apply, rows } = await engine.on('', {}, { tables: new Map([['t', one.schema]]) });
    await apply([both.insert({ id: 1, a: 'a', b: 'b' }), one.insert({ id: 2, a: 'a' })]);
    expect((await rows(ALL)).flat()).toEqual([1, 'a', 'b', 2, 'a', null]);
  });

  test('another type stops the run, unless the option says apply', async () => {
    const { url, apply, rows } = await engine.on('', { onDestructiveChange: 'keep' });
    const changed = version({ n: { kind: 'decimal', precision: 3, scale: 1 } });
    await apply([version({ n: 'float64' }).insert({ id: 1, n: 0.125 })]);
    await expect(apply([changed.ddl()])).rejects.toMatchObject(failure('schema', /"n" of t changed.*ALTER TABLE/));
    await (await engine.openWriter({ url, onDestructiveChange: 'apply' })).apply([changed.ddl()]);
    expect(await rows(ALL)).toEqual([[1, '0.1']]);
  });

  test('a table that is truncated follows any change', async () => {
    const { apply, rows } = await engine.on();
    const [before, after] = [version({ n: 'date', old: 'text' }), version({ n: 'int16', renamed: 'text' })];
    await apply([before.insert({ id: 1, n: '2024-01-01', old: 'x' })]);
    await apply([
      before.insert({ id: 2, n: '2024-01-02', old: 'x' }),
      after.ddl(),
      after.truncate(),
      after.snapshot({ id: 1, n: 1, renamed: 'x' }),
    ]);
    expect(await rows('select id, n, renamed from t')).toEqual([[1, 1, 'x']]);
  });

  test('a new key stops the run under every option', async () => {
    const { apply } = await engine.on('', { onDestructiveChange: 'apply' });
    await apply([version({ n: 'int32' }).insert({ id: 1, n: 1 })]);
    const rekeyed = version({ n: 'int32' }, ['id', 'n']).ddl();
    await expect(apply([rekeyed])).rejects.toMatchObject(failure('schema', /key of t changed/));
  });
}

export function migrationTests(server) {
  test('a widened or relaxed column keeps its other attributes', async () => {
    const { apply, rows } = await targetOn(
      server,
      `create table t (id int auto_increment primary key, e enum('a') not null,
         s varchar(2) collate latin1_german1_ci not null default 'x,' comment 'NOT NULL,')`,
    );
    const size = (...labels) => mysqlType('enum', `enum('${labels.join("','")}')`, { labels });
    await apply([version({ e: size('a'), s: text(2) }).insert({ id: 1, e: 'a', s: 'é' })]);
    const after = version({ id: 'int64', e: size('b', 'a'), 's?': text(5) });
    await apply([after.ddl(), after.insert({ id: 2n ** 40n, e: 'b', s: null })]);
    expect(await rows(ALL)).toEqual([
      [1, 'a', 'é'],
      [2 ** 40, 'b', null],
    ]);
    const [[, definition]] = await rows('show create table t');
    expect(definition).toMatch(/`id` bigint\S* NOT NULL AUTO_INCREMENT/);
    expect(definition).toMatch(/`s` varchar\(5\) .*latin1_german1_ci DEFAULT 'x,' COMMENT 'NOT NULL,'/);
  });

  test('a table takes more varchar columns than a row has room for', async () => {
    const { apply, rows } = await targetOn(server);
    const lengths = (count, long) => range(count).map((i) => [`c${i}`, i % 2 ? long : 60]);
    for (const [id, columns] of [lengths(100, 400), lengths(140, 400), lengths(140, 1000)].entries()) {
      const t = version(Object.fromEntries(columns.map(([name, length]) => [`${name}?`, text(length)])));
      const row = Object.fromEntries(columns.map(([name, length]) => [name, '🦆'.repeat(length)]));
      await apply([t.ddl(), t.insert({ id, ...row })]);
      expect(await rows(`select * from t where id = ${id}`)).toEqual([[id, ...Object.values(row)]]);
    }
  });

  test('a key column is widened beside one that has taken the rest of the index', async () => {
    const { apply, rows } = await targetOn(server);
    const [before, after] = [1, 9].map((length) => tableOf('t', { a: 'text', b: text(length) }, ['a', 'b']));
    await apply([before.insert({ a: 'a', b: 'b' }), after.ddl(), after.insert({ a: 'a', b: 'longer' })]);
    expect((await rows('select b from t order by b')).flat()).toEqual(['b', 'longer']);
  });

  test('a transaction is repeated after its table was converted', async () => {
    const { apply, rows } = await targetOn(server);
    const [before, after] = [version({ n: 'date' }), version({ n: 'int16' })];
    await apply([before.insert({ id: 1, n: '2024-01-01' })]);
    const migration = [before.insert({ id: 2, n: '2024-01-02' }), after.truncate(), after.ddl()];
    await expect(apply([...migration, after.snapshot({ id: 1, n: 0.5 })])).rejects.toMatchObject({ kind: 'record' });
    await apply([...migration, after.snapshot({ id: 1, n: 1 })]);
    expect(await rows(ALL)).toEqual([[1, 1]]);
  });

  test('a column that the user drops meanwhile comes back', async () => {
    const { apply, rows } = await targetOn(server);
    const t = version({ n: 'int32' });
    await apply([t.insert({ id: 1, n: 1 })]);
    await rows('alter table t drop column n');
    await apply([t.insert({ id: 2, n: 2 })]);
    expect((await rows(ALL)).flat()).toEqual([1, null, 2, 2]);
  });

  test("a type's name from outside never reaches a statement", async () => {
    const { apply, rows } = await targetOn(server);
    await apply([
      version({ n: mysqlType('int32', 'int, smuggled int'), e: mysqlType('text', "enum('a\\'), b set('b')") }).insert({
        id: 1,
        n: 1,
        e: 'z',
      }),
    ]);
    expect(await rows(ALL)).toEqual([[1, 1, 'z']]);
  });
}
