import { startProxy, waitFor } from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { formatLsn } from '../../src/source/lsn.ts';
import { brief, database, suiteServer } from './tap.ts';

const server = await suiteServer();

const T = 'create table t (id int primary key, body text)';
const fill = (from, to) => `insert into t select i, repeat('x', 500) from generate_series(${from}, ${to}) i`;

async function started(options = {}) {
  const db = await database(server, T);
  const tap = await db.tap({ tables: ['t'], ...options }).open();
  await tap.drain();
  return { db, tap };
}

describe.skipIf(!server)('resuming', () => {
  it('confirms exactly the end of a commit, and so keeps the commit right behind it', async () => {
    const { db, tap } = await started();
    const { name } = await tap.slot();
    await db.sql(`select pg_create_logical_replication_slot('witness', 'pgoutput')`);
    const [a, b] = [await db.session(), await db.session()];
    await a('begin; insert into t values (1)');
    await b('begin; insert into t values (2)');
    await a('commit');
    await b('commit');
    const commits = await db.sql(
      `select lsn::text from pg_logical_slot_peek_binary_changes('witness', null, null, 'proto_version', '1',
       'publication_names', $1) where get_byte(data, 0) = ascii('C')`,
      [name],
    );
    await db.sql(`select pg_drop_replication_slot('witness')`);

    expect(brief(await tap.next())).toEqual(['insert 1']);
    const afterA = tap.positions;
    const [first] = await tap.next();
    tap.acknowledge(afterA);
    await tap.close();
    expect((await tap.slot()).confirmed).toBe(commits[0].lsn);

    tap.positions = afterA;
    expect(await (await tap.open()).drain()).toEqual([first]);
  });

  it('goes on inside a large transaction with the same ids', async () => {
    const { db, tap } = await started();
    await db.sql(fill(1, 3000));
    const from = tap.chunks.length;
    const whole = await tap.drain();
    const parts = tap.chunks.slice(from).filter((chunk) => chunk.records.length > 0);
    expect(parts.length).toBeGreaterThan(3);
    expect(parts.map(({ partial, transactions }) => [partial, transactions])).toEqual(
      parts.map((part) => (part === parts.at(-1) ? [false, 1] : [true, 0])),
    );
    expect(whole.map(({ version }) => version)).toEqual(whole.map(({ version }) => version).sort());

    tap.acknowledge(parts[1].positions);
    tap.positions = parts[1].positions;
    const rest = await (await tap.open()).drain();
    const ids = (changes) => changes.map(({ id, key }) => `${id} ${key.id}`);
    expect(ids(rest)).toEqual(ids(parts.slice(2).flatMap(({ records }) => records)));
  });

  it('keeps the changes since a first start that saved no position', async () => {
    const db = await database(server, T);
    const tap = await db.tap({ tables: ['t'], backfill: false }).open();
    await tap.close();
    await db.sql('insert into t values (1)');
    expect(brief(await (await tap.open()).drain())).toEqual(['insert 1']);
  });

  it('repeats nothing after the server crashed and forgot what was confirmed', async () => {
    const { db, tap } = await started();
    await db.sql('insert into t values (1)');
    await tap.drain();
    tap.acknowledge();
    await server.crash();
    await expect(tap.next()).rejects.toMatchObject({ kind: 'transient' });
    await expect(tap.open()).rejects.toMatchObject({ kind: 'transient' });
    await server.start();
    await (await db.session())('insert into t values (2)');
    expect(brief(await (await tap.open()).drain())).toEqual(['insert 2']);
  });

  it('treats a cut connection as a passing fault, and settles a read when aborted', async () => {
    const db = await database(server, T);
    const proxy = await startProxy(db.url);
    onTestFinished(() => proxy.stop());
    const abort = new AbortController();
    const tap = await db.tap({ url: proxy.url, tables: ['t'] }, { signal: abort.signal }).open();
    await tap.drain();
    proxy.cut();
    await expect(tap.next()).rejects.toMatchObject({ kind: 'transient' });

    await (await tap.open()).drain();
    const waiting = tap.next();
    abort.abort();
    await expect(waiting).rejects.toMatchObject({ kind: 'transient' });
    await waitFor('the slot to be free', async () => (await tap.slot()).pid === null);
  });

  it('hands over an idle position, and confirms it only once it is acknowledged', async () => {
    const { db, tap } = await started();
    const before = (await tap.slot()).confirmed;
    await db.sql('create table unpublished as select 1');
    expect(await tap.drain()).toEqual([]);
    expect((await tap.slot()).confirmed).toBe(before);
    tap.acknowledge();
    const idle = formatLsn(tap.positions.slot.lsn);
    expect(idle).not.toBe(before);
    await waitFor('the slot to move', async () => (await tap.slot()).confirmed === idle);
  });

  it('has a head beyond a commit that is not flushed yet', async () => {
    const { db, tap } = await started();
    await db.sql('set synchronous_commit = off');
    await db.sql('insert into t values (1)');
    expect(brief(await tap.drain())).toEqual(['insert 1']);
  });
});

describe.skipIf(!server)('a position that the server no longer has', () => {
  const invalidate = async (db) => {
    await db.sql('alter system set max_slot_wal_keep_size = 0');
    await db.sql('select pg_reload_conf()');
    await waitFor('the slot to be lost', async () => {
      await db.sql('select pg_switch_wal(); checkpoint');
      return (
        await db.sql(`select from pg_replication_slots where wal_status = 'lost' and database = current_database()`)
      ).length;
    });
    await db.sql('alter system reset max_slot_wal_keep_size');
    await db.sql('select pg_reload_conf()');
  };
  const drop = (db, name) => db.sql('select pg_drop_replication_slot($1)', [name]);
  const recreate = async (db, name) => {
    await drop(db, name);
    await db.sql(`select pg_create_logical_replication_slot($1, 'pgoutput')`, [name]);
  };
  const advance = (db, name) => db.sql('select pg_replication_slot_advance($1, pg_current_wal_lsn())', [name]);

  it.each([
    ['the slot was dropped', drop, 'is gone'],
    ['the slot was recreated', recreate, 'was recreated'],
    ['something else read the slot', advance, 'read by something else'],
    ['the publication was dropped', (db, name) => db.sql(`drop publication ${name}`), 'is gone'],
    ['the slot was invalidated', invalidate, 'invalidated'],
  ])('stops the run when %s, until a reset', async (_, damage, cause) => {
    const { db, tap } = await started();
    await tap.close();
    await db.sql('insert into t values (1)');
    await damage(db, (await tap.slot()).name);
    const error = await tap.open().catch((failure) => failure);
    expect(error.kind).toBe('position');
    expect(error.message).toMatch(new RegExp(`${cause}.*changes since the checkpoint are lost.*new backfill`));

    const again = await db.tap({ tables: ['t'] }, { afterReset: true }).open();
    expect(brief(await again.drain())).toEqual(['truncate', 'snapshot 1']);
  });

  it('refuses a checkpoint of another slot, server or format', async () => {
    const { tap } = await started();
    const { slot } = tap.positions;
    for (const [edit, message] of [
      [{ slot: 'other' }, 'belongs to the replication slot "other"'],
      [{ system: '1' }, 'another server'],
      [{ lsn: '7'.repeat(16) }, 'restored to an earlier state'],
      [{ format: 99 }, 'newer release'],
    ]) {
      tap.positions = { slot: { ...slot, ...edit } };
      await expect(tap.open()).rejects.toMatchObject({ kind: 'position', message: expect.stringContaining(message) });
    }
  });
});
