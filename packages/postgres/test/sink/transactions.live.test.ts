import { setTimeout as sleep } from 'node:timers/promises';
import { query, serverForSuite, startPostgres, startProxy, waitFor } from '@tailrace/dev';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgresSink } from '../../src/sink/sink.ts';
import { checkpointAt, failure, openWriter, plainUser, range, targetOn } from './harness.ts';

const postgres = await serverForSuite(() => startPostgres({ settings: { synchronous_commit: 'off' } }));
const WHOLE = { backfilling: false, partial: false };

test.each([
  [{ url: undefined }, /url: is missing/],
  [{ url: 'postgres://h/d', key: 'id' }, /key: needs `table`/],
  [{ url: 'postgres://h/d', table: 't', tables: {} }, /cannot be combined/],
  [{ url: 'postgres://h/d', tabel: 't' }, /tabel/],
  [{ url: 'postgres://h/d', table: 'a.b.c' }, /not a table name/],
])('bad options are refused at once: %o', (options, message) => {
  expect(() => postgresSink(options)).toThrow(message);
});

describe.skipIf(!postgres)('transactions', () => {
  test('the checkpoint commits and rolls back with the rows', async () => {
    const { writer, rows } = await targetOn(postgres, '', { table: 't' });
    expect(await writer.begin()).toBeUndefined();
    await writer.write([{ n: 1 }], WHOLE);
    await writer.rollback();
    expect(await writer.begin()).toBeUndefined();
    await writer.write([{ n: 2 }], WHOLE);
    await writer.commit(checkpointAt(5));
    expect(await writer.begin()).toEqual(checkpointAt(5));
    await writer.commit(null);
    expect(await writer.begin()).toBeUndefined();
    expect(await rows('select n from t')).toEqual([[2]]);
  });

  test('a failed write leaves no trace, and the writes around it stay', async () => {
    const { writer, rows } = await targetOn(postgres, 'create table t (n int check (n >= 0))', { table: 't' });
    await writer.begin();
    await writer.write([{ n: 1 }], WHOLE);
    for (const bad of [{ n: -1 }, { n: '\0' }]) {
      const records = [{ n: 7, added: 'x' }, ...range(300).map((n) => ({ n })), bad];
      await expect(writer.write(records, WHOLE)).rejects.toMatchObject({ kind: 'record' });
    }
    await writer.write([{ n: 2 }], WHOLE);
    await writer.commit(checkpointAt(1));
    expect(await rows('select * from t order by n')).toEqual([[1], [2]]);
  });

  test('a commit waits for the disk even where the server would not', async () => {
    const setup = "create table t (n int, mode text default current_setting('synchronous_commit'))";
    const { apply, rows } = await targetOn(postgres, setup, { table: 't' });
    await apply([{ n: 1 }]);
    expect(await rows("select mode, current_setting('synchronous_commit') from t")).toEqual([['on', 'off']]);
  });

  test('a second writer waits for a live one, however slow, and then sees its first checkpoint', async () => {
    const options = { table: 't', freezeTimeout: 1000 };
    const first = await targetOn(postgres, '', options);
    const second = await openWriter({ url: first.url, ...options });
    await first.writer.begin();
    const waiting = second.writer.begin();
    await sleep(2 * options.freezeTimeout);
    await first.writer.commit(checkpointAt(1));
    expect(await waiting).toEqual(checkpointAt(1));
  });

  test.each(['between writes', 'in the middle of a COPY'])('a writer that freezes %s loses its lock', async (when) => {
    const options = { table: 't', freezeTimeout: 1000 };
    const second = await targetOn(postgres, 'create table t (n int)', options);
    const proxy = await startProxy(second.url);
    onTestFinished(() => proxy.stop());
    const { writer } = await openWriter({ url: proxy.url, ...options });
    await writer.begin();
    await writer.write([{ n: 1 }], WHOLE);
    // A COPY's rows are turned into text only once the server asks for them.
    const freezer = { toJSON: () => proxy.freeze() ?? 1 };
    if (when === 'between writes') proxy.freeze();
    const stuck = writer.write([...range(300).map((n) => ({ n })), { n: freezer }], WHOLE).catch((error) => error);
    const state =
      when === 'between writes' ? "state = 'idle in transaction'" : "state = 'active' and query like '%stdin%'";
    const frozen = `select from pg_stat_activity where wait_event = 'ClientRead' and ${state}`;
    await waitFor('the server to wait for its client', async () => (await second.rows(frozen)).length);

    await second.apply([{ n: 2 }]);
    proxy.resume();
    expect(await stuck).toMatchObject({ kind: 'transient' });
    expect(await second.rows('select n from t')).toEqual([[2]]);
  });

  test('a user with no right to temporary tables can still write in bulk', async () => {
    const url = await postgres.createDatabase('no_temp');
    await query(url, 'revoke temp on database no_temp from public');
    const { apply } = await openWriter({ url: await plainUser(url), table: 't', key: 'n' });
    await apply(range(500).map((n) => ({ n })));
    expect(await query(url, 'select count(*)::int from t')).toEqual([{ count: 500 }]);
  });

  test('a missing privilege is named', async () => {
    const url = await postgres.createDatabase('locked');
    const user = await plainUser(url);
    await query(url, 'create table t (n int)');
    const { apply } = await openWriter({ url: user, table: 't' });
    await expect(apply([{ n: 1 }])).rejects.toMatchObject(failure('auth', /permission denied for table t/));
    await expect(openWriter({ url: await plainUser(url) })).rejects.toMatchObject(failure('auth', /GRANT/));
  });

  test('outputs that start together share the schemas that they create', async () => {
    const url = await postgres.createDatabase();
    const open = (id) => openWriter({ url, table: `fresh.${id}` }, { id }).catch((error) => error);
    const opened = await Promise.all(['a', 'b', 'c', 'd'].map(open));
    expect(opened.filter(({ writer, kind }) => !writer && kind !== 'transient')).toEqual([]);
    expect(opened.some(({ writer }) => writer)).toBe(true);
  });
});
