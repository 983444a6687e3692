import { callbackSink, memoryStore, pipeline } from '@tailrace/core';
import { query, waitFor } from '@tailrace/dev';
import { yugabyteSource } from '@tailrace/postgres';
import { expect, it } from 'vitest';
import { afterTest, brief, itWaits } from '../source/tap.ts';
import { failure, refused, service, T } from './support.ts';

export function refusalsSuite(postgres) {
  it('names a bad option', () => {
    const options = { url: 'postgres://127.0.0.1:1/x', tables: ['t'] };
    expect(() => yugabyteSource({ ...options, lsnType: 'time' })).toThrow(/yugabyteSource.*lsnType/s);
    expect(() => yugabyteSource({ ...options, onRewrite: 'backfill' })).toThrow(/onRewrite/);
  });

  itWaits('reports every unfit table at once, and a server that is unfit', async () => {
    const yb = await service(
      postgres,
      `${T}; create table u (id int); create table v (id int primary key); alter table v replica identity nothing;
       create table w (id int primary key) partition by range (id)`,
      { isEarly: true },
    );
    const all = /u has no primary key.*v has REPLICA IDENTITY NOTHING.*w is partitioned/s;
    await refused(yb.tap({ tables: ['public.*'] }).open(), 'config', all);
    await refused(yb.tap({ url: yb.direct }).inspect(), 'config', /does not lead to YugabyteDB/);
    await refused(yb.tap({ lsnType: 'HYBRID_TIME' }).open(), 'config', /Leave lsnType out/);
    expect(yb.slots.size).toBe(0);
  });

  itWaits('gives a user who owns nothing the statements for an owner, which then suffice', async () => {
    const yb = await service(
      postgres,
      `${T}; create role reader login replication password 'pw'; grant select on t to reader`,
    );
    const tap = yb.tap({ url: Object.assign(new URL(yb.url), { username: 'reader', password: 'pw' }).href });
    const error = await tap.inspect().catch((error) => error);
    expect(error).toMatchObject(failure('auth', /needs ownership of public.t/));
    await yb.sql(error.remedy.slice('Have an owner run '.length, -1));
    expect(brief(await (await tap.open()).drain())).toEqual(['snapshot 1001']);
    await tap.close();
    await tap.source.retire(tap.context);
    expect(yb.slots.size).toBe(0);
    expect(await query(yb.direct, 'select from pg_publication')).toHaveLength(1);
  });

  itWaits("needs no more than the documented rights, and says so if the marks' schema is another's", async () => {
    const yb = await service(
      postgres,
      `${T}; create role app login replication password 'pw'; alter table t owner to app; create schema tailrace`,
    );
    await yb.sql(`grant create on database "${new URL(yb.url).pathname.slice(1)}" to app`);
    const tap = yb.tap({ url: Object.assign(new URL(yb.url), { username: 'app', password: 'pw' }).href });
    await refused(tap.open(), 'auth', /needs CREATE on the schema tailrace.*Have an owner run/s);
    await tap.source.retire(tap.context);
    await yb.sql('drop schema tailrace');
    expect(brief(await (await tap.open()).drain())).toEqual(['snapshot 1001']);
    expect(await yb.sql(`select yb.identity('tailrace.yugabyte_marks'::regclass)`)).toEqual([{ identity: 'd' }]);
    await tap.close();
    await tap.source.retire(tap.context);
    expect(await yb.sql('select from tailrace.yugabyte_marks union all select from pg_publication')).toEqual([]);
  });

  for (const members of ['table t', 'all tables']) {
    itWaits(`uses a publication for ${members} only if it has the marks`, async () => {
      const yb = await service(postgres, `${T}; create publication mine for ${members}`);
      const tap = yb.tap({ publication: 'mine' });
      const error = await tap.open().catch((error) => error);
      expect(error).toMatchObject(failure('config', /does not include tailrace.yugabyte_marks/));
      await yb.sql(error.remedy.slice('Have an owner run '.length, -1));
      expect(brief(await (await tap.open()).drain())).toEqual(['snapshot 1001']);
    });
  }

  itWaits('keeps to the tables and the LSN type of its slot', async () => {
    const yb = await service(postgres, T);
    const tap = await yb.follow({ tables: ['public.*'] });
    await yb.sql('create table u (id int)');
    expect([...(await tap.inspect()).tables.keys()]).toEqual(['public.t']);
    await tap.drain();
    expect(tap.warnings).toEqual([expect.stringContaining('public.u is not captured')]);
    await refused(tap.open({ tables: ['t', 'u'] }), 'config', /public.u cannot be added to a slot.*Reset/);
    await refused(tap.open({ tables: ['t'], lsnType: 'HYBRID_TIME' }), 'config', /has the LSN type SEQUENCE/);
  });

  itWaits('removes a table while it runs, and refuses the other changes of tables', async () => {
    const yb = await service(postgres, `${T}; create table u (id int primary key)`);
    const [source, seen] = [yugabyteSource({ url: yb.url, tables: ['t', 'u'] }), []];
    const sink = callbackSink(async (changes) => void seen.push(...changes));
    const options = { store: memoryStore(), logger: { debug() {}, info() {}, warn() {}, error() {} } };
    const running = await pipeline(
      'test',
      ({ read, write }) => ({ out: read('db', source).pipe(write(sink)) }),
      options,
    ).start();
    afterTest(() => running.stop());
    await running.caughtUp();
    await running.sources.db.remove('u');
    await refused(running.sources.db.add('u'), 'config', /fixed tables.*public.u/);
    await refused(running.sources.db.backfill('t'), 'config', /one snapshot.*public.t/);
    await yb.sql('insert into u values (1); insert into t values (2)');
    await running.caughtUp();
    expect(brief(seen)).toEqual(['snapshot 1001', 'insert 2']);
  });

  itWaits('yields to a second reader of the slot, and does not resume behind it', async () => {
    const yb = await service(postgres, T);
    const first = await yb.follow();
    const second = await Object.assign(yb.tap(), { positions: first.positions }).open();
    await refused(first.next(), 'fenced', /another process/);
    await refused(first.reader.head(), 'fenced', /another process/);
    await second.drain();
    second.acknowledge();
    await waitFor('the confirmation', () => yb.slot().confirmed > 1n);
    await refused(first.open(), 'position', /read by something else/);
    expect(await second.drain()).toEqual([]);
  });

  itWaits("classifies the stream's errors", async () => {
    const yb = await service(postgres, T);
    const tap = await yb.follow();
    for (const [message, kind, words] of [
      ['Stream ID 1f is expired for Tablet ID 2e', 'position', /has expired.*Reset/],
      ['Tablet 2e unqualified for stream 1f', 'position', /has expired/],
      ['Failed to get the beforeimage for tablet_id: 2e', 'config', /cdc_send_null_before_image_if_not_exists/],
      ['Timed out: GetChanges RPC', 'transient', /^YugabyteDB: Timed out/],
    ]) {
      await tap.open();
      yb.streamError = message;
      await refused(tap.next(), kind, words);
      yb.streamError = undefined;
    }
    await tap.close();
    await tap.source.retire(tap.context);
    await refused(tap.open(), 'position', /is gone/);
  });
}
