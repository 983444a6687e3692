import { expect, it, vi } from 'vitest';
import { afterTest, brief, expectReplica, itWaits } from '../source/tap.ts';
import { BIG, refused, service, T } from './support.ts';

export function snapshotSuite(postgres) {
  itWaits("keeps to the slot's time through restarts and writes, and streams from the start", async () => {
    const yb = await service(
      postgres,
      `${BIG}; create table a (t int references t on delete cascade, "K" text, pad text, primary key ("K", t));
       insert into a select id, 'it''s\t' || id % 3, name from t`,
    );
    const tap = await yb.tap({ tables: ['a', 't'] }).open();
    expect(yb.slot().streams).toBe(1);
    for (let round = 1; round <= 5; round++) {
      await tap.next();
      tap.acknowledge();
      await yb.sql(`update t set name = 'r${round}' where id % 7 = ${round}; delete from t where id = ${70 * round};
        insert into t values (${-round}, 'new')`);
      await tap.open();
    }
    await tap.drain();
    const snapshots = tap.changes.slice(0, 800);
    expect(snapshots.every(({ op, after }) => op === 'snapshot' && (after.name ?? after.pad).length === 1000)).toBe(
      true,
    );
    expect(snapshots.findLastIndex(({ table }) => table === 'public.t')).toBe(399);
    expect(tap.chunks.find(({ backfilling }) => !backfilling).records.at(-1)).toBe(snapshots.at(-1));
    for (const table of ['t', 'a']) await expectReplica(tap.changes, yb.sql, table);
  });

  itWaits('is the same after a run that died before its first checkpoint, and sorts later after a reset', async () => {
    const yb = await service(postgres, T);
    const lost = await yb.follow();
    await lost.close();
    await yb.sql('delete from t; insert into t values (2)');
    const again = await yb.follow();
    await again.close();
    expect(again.changes[0]).toEqual(lost.changes[0]);
    expect(brief(again.changes)).toEqual(['snapshot 1001', 'delete 1001', 'insert 2']);
    const reset = await yb.follow({}, { afterReset: true });
    expect(brief(reset.changes)).toEqual(['truncate', 'snapshot 2']);
    const versions = [...again.changes, ...reset.changes].map(({ version }) => version);
    expect(versions).toEqual([...new Set(versions)].sort());
    await refused(again.open(), 'position', /was recreated/);
  });

  const setsTime = (sql) => sql.startsWith('SET LOCAL yb_read_time');
  const hasNoProcedure = (sql) => sql.startsWith('CALL') && ['42883', 'procedure does not exist'];
  const once = (refusal) => vi.fn().mockReturnValueOnce(refusal).mockReturnValueOnce(refusal);
  const ahead = once(['22023', 'read time cannot be in the future']);
  const servers = {
    'an early release': { isEarly: true },
    'a server that exports no snapshots': {
      refuse: (sql) => /^CREATE_REPLICATION_SLOT.*yboutput$/.test(sql) && ['0A000', 'cannot export snapshot'],
    },
    'a node whose clock is behind': { refuse: (sql) => (setsTime(sql) && ahead()) || hasNoProcedure(sql) },
    'a server that wants its catalog check off': {
      refuse: (sql, previous) =>
        (setsTime(sql) && !previous.includes('catalog') && ['0A000', 'not in a transaction']) || hasNoProcedure(sql),
    },
    'a user who must call the procedure': { refuse: (sql) => sql.startsWith('SET LOCAL') && ['42501', 'denied'] },
  };
  for (const [name, script] of Object.entries(servers)) {
    itWaits(`is read from ${name}`, async () => {
      const yb = await service(postgres, T, script);
      const tap = await yb.tap().open();
      await yb.sql('insert into t values (2)');
      expect(brief(await tap.drain())).toEqual(['snapshot 1001', 'insert 2']);
    });
  }

  itWaits('says why it cannot be read', async () => {
    const yb = await service(postgres, T);
    const tap = await yb.tap().open();
    yb.refuse = (sql) => (sql.startsWith('SET LOCAL') && ['42501', 'permission denied']) || hasNoProcedure(sql);
    await refused(tap.next(), 'auth', /permission denied.*set_yb_read_time/);
    yb.refuse = (sql) => sql.startsWith('copy') && ['72000', 'Snapshot too old'];
    await refused((await tap.open()).next(), 'position', /timestamp_history_retention_interval_sec/);
    await yb.sql('alter table t drop dept');
    await refused((await tap.open()).next(), 'schema', /changed before its snapshot was read/);
  });

  it('polls the slot again when it takes hours', async () => {
    const yb = await service(postgres, BIG);
    const tap = await yb.tap().open();
    await tap.next();
    await yb.sql('delete from t where id = 400');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 3_600_000 });
    afterTest(() => vi.useRealTimers());
    await tap.drain();
    expect(yb.slot().streams).toBe(2);
    await expectReplica(tap.changes, yb.sql, 't');
  });
}
