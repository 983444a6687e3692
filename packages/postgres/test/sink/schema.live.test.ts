import { serverForSuite, startPostgres } from '@tailrace/dev';
import { describe, expect, test } from 'vitest';
import { failure, openWriter, tableOf, targetOn } from './harness.ts';

const postgres = await serverForSuite(startPostgres);
const users = tableOf('public.users', { id: 'int32', 'name?': 'text', 'bio?': 'text' });
const user = (id, name = `n${id}`, bio = `b${id}`) => ({ id, name, bio });

describe.skipIf(!postgres)('following the schema', () => {
  const version = (types, key) => tableOf('t', { id: 'int32', ...types }, key);
  const TYPES =
    "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 't'::regclass and attnum > 1";

  test('columns are added and widened, within a batch and across a restart', async () => {
    const { url, apply, rows } = await targetOn(postgres);
    await apply([
      version({ n: 'int32' }).insert({ id: 1, n: 1 }),
      version({ n: 'int32', s: { kind: 'text', length: 1 } }).ddl(),
    ]);
    const restarted = await openWriter({ url });
    await restarted.apply([
      version({ n: 'int64', s: { kind: 'text', length: 3 } }).insert({ id: 2, n: 2n ** 60n, s: 'abc' }),
    ]);
    expect(await rows(TYPES)).toEqual([['bigint'], ['character varying(3)']]);
    expect(await rows('select n, s from t order by id')).toEqual([
      ['1', null],
      [String(2n ** 60n), 'abc'],
    ]);
  });

  test('a type that the rows cannot follow stops the run, unless the table is truncated too', async () => {
    const { apply, rows } = await targetOn(postgres);
    const changed = version({ n: 'date' });
    await apply([version({ n: 'int32' }).insert({ id: 1, n: 1 })]);
    await expect(apply([changed.ddl()])).rejects.toMatchObject(failure('schema', /from integer to date.*ALTER TABLE/));
    await apply([changed.ddl(), changed.truncate(), changed.snapshot({ id: 1, n: '2024-01-01' })]);
    expect(await rows(TYPES)).toEqual([['date']]);
  });

  test('NOT NULL goes when the source drops it or its column', async () => {
    const { apply, rows } = await targetOn(
      postgres,
      'create table t (id int primary key, a text not null, b text not null)',
      { onDestructiveChange: 'keep' },
    );
    await apply([version({ a: 'text', b: 'text' }).insert({ id: 1, a: 'a', b: 'b' })]);
    const relaxed = version({ 'a?': 'text' });
    await apply([relaxed.ddl(), relaxed.insert({ id: 2, a: null })]);
    expect(await rows('select * from t order by id')).toEqual([
      [1, 'a', 'b'],
      [2, null, null],
    ]);
  });

  test('a target that the user made stricter stays so', async () => {
    const { apply } = await targetOn(postgres, 'create table t (id int primary key, s varchar(2) not null)');
    const t = version({ 's?': 'text' });
    await expect(apply([t.insert({ id: 1, s: 'abc' })])).rejects.toMatchObject(failure('record', /too long/));
    await expect(apply([t.insert({ id: 1, s: null })])).rejects.toMatchObject(failure('record', /not-null/));
    await expect(apply([version({}).insert({ id: 1 })])).rejects.toMatchObject(
      failure('schema', /requires column "s"/),
    );
  });

  test('a schema that was learnt from a delete does not count as dropping columns', async () => {
    const { apply, rows } = await targetOn(postgres, 'create table t (id int primary key, a text not null)');
    await apply([version({}).delete({ id: 1 }), version({ a: 'text' }).insert({ id: 1, a: 'a' })]);
    await apply([version({}).delete({ id: 1 })]);
    expect(await rows('select * from t')).toEqual([]);
    await expect(rows('insert into t values (2, null)')).rejects.toThrow(/not-null/);
  });

  test('a delete or truncate creates no table, and a narrower type narrows none', async () => {
    const { apply, rows } = await targetOn(postgres);
    const wide = version({ n: 'float64' });
    await apply([version({}).truncate(), version({}).delete({ id: 1 })]);
    expect(await rows("select to_regclass('t')")).toEqual([[null]]);
    await apply([version({}).delete({ id: 1 }), wide.insert({ id: 1, n: 0.5 }), version({}).delete({ id: 1 })]);
    await apply([version({ n: 'int32' }).insert({ id: 2, n: 1 })]);
    expect(await rows('select * from t')).toEqual([[2, 1]]);
    expect(await rows(TYPES)).toEqual([['double precision']]);
  });

  test('a new key stops the run', async () => {
    const { apply } = await targetOn(postgres);
    await apply([version({ n: 'int32' }).insert({ id: 1, n: 1 })]);
    await expect(apply([version({ n: 'int32' }, ['id', 'n']).ddl()])).rejects.toMatchObject(
      failure('schema', /key of t changed/),
    );
  });

  test('a column that the user drops meanwhile comes back', async () => {
    const { apply, rows } = await targetOn(postgres);
    await apply([users.insert(user(1))]);
    await rows('alter table users drop column bio');
    await apply([users.insert(user(2))]);
    expect(await rows('select bio from users order by id')).toEqual([[null], ['b2']]);
  });
});
