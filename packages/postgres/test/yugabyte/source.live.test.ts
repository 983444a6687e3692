import { callbackSink, memoryStore, pipeline } from '@tailrace/core';
import { query, seededRandom, waitFor } from '@tailrace/dev';
import { yugabyteSource } from '@tailrace/postgres';
import { sourceChecks } from '@tailrace/testing';
import { describe, expect, it, vi } from 'vitest';
import { afterTest, brief, expectReplica, itWaits, replica, suiteServer } from '../source/tap.ts';
import { bytesOf, int16, int32, int64, tuple, tuplesOf, UNCHANGED } from './messages.ts';
import { startYugabyte } from './stand-in.ts';
import { service } from './support.ts';
import { generators } from './values.ts';

// Defaults that no value may depend on.
const settings = { timezone: 'Asia/Tokyo', datestyle: 'SQL, DMY', bytea_output: 'escape', autovacuum: 'off' };
const postgres = await suiteServer({ settings });

const T = `create table t (id int primary key, name text, dept text); insert into t values (1001, 'Alice', 'Packaging')`;
const BIG = `create table t (id int primary key, name text);
  insert into t select n, repeat('x', 1000) from generate_series(400, 1, -1) n`;
const LSN_TYPES = ['SEQUENCE', 'HYBRID_TIME'];

const failure = (kind, words) => ({ kind, message: expect.stringMatching(words) });
const refused = (promise, kind, words) => expect(promise).rejects.toMatchObject(failure(kind, words));
const tagOf = (message) => String.fromCharCode(message[0]);
const images = (changes) => changes.map(({ op, before, after }) => [op, before, after]);

describe.skipIf(!postgres)('the conformance suite', () => {
  let runs = 0;
  const checks = sourceChecks({
    transactions: true,
    numberOf: ({ after }) => after.n,
    async setUp() {
      const yb = await startYugabyte(postgres, 'create table t (n int primary key)');
      return {
        source: yugabyteSource({ url: yb.url, tables: ['t'], lsnType: LSN_TYPES[runs++ % 2] }),
        produce: (numbers) => yb.sql(`insert into t values (${numbers.join('), (')})`),
        cleanUp: yb.stop,
      };
    },
  });
  for (const { name, run } of checks) it(name, run);
});

describe.skipIf(!postgres)('changes', () => {
  itWaits('carries what each replica identity sends, as it was when the slot was created', async () => {
    const names = ['change', 'default', 'full'];
    const each = (sql) => names.map((name) => sql.replace(/\bt\b/g, `t_${name}`).replace('?', name)).join(';');
    const yb = await service(postgres, each(`${T}; alter table t replica identity ?`));
    const tap = await yb.follow({ tables: ['t_*'] });
    await yb.sql('alter table t_change replica identity full');
    await yb.sql(each(`update t set name = 'Bob'; update t set dept = null; delete from t`));
    const changes = await tap.drain();
    const of = (name) => images(changes.filter(({ table }) => table === `public.t_${name}`));
    const id = 1001;
    const [alice, bob] = ['Alice', 'Bob'].map((name) => ({ id, name, dept: 'Packaging' }));
    const idle = { ...bob, dept: null };
    expect(of('change')).toStrictEqual([
      ['update', null, { id, name: 'Bob' }],
      ['update', null, { id, dept: null }],
      ['delete', { id }, null],
    ]);
    expect(of('default')).toStrictEqual([
      ['update', null, bob],
      ['update', null, idle],
      ['delete', { id }, null],
    ]);
    expect(of('full')).toStrictEqual([
      ['update', alice, bob],
      ['update', bob, idle],
      ['delete', idle, null],
    ]);
    expect(changes.map(({ schema }) => schema.fullImages)).toEqual(changes.map(({ table }) => table.endsWith('full')));
    expect(Math.abs(Date.parse(changes[0].committedAt) - Date.now())).toBeLessThan(60_000);
  });

  itWaits('takes "unchanged" in an old row, and a before image that is missing', async () => {
    const yb = await service(postgres, `${T}; alter table t replica identity full`);
    const tap = await yb.follow();
    const olds = [(old) => tuple('O', [UNCHANGED, old[1], UNCHANGED]), () => ''];
    yb.edit = (messages) =>
      messages.map((message) => {
        const { O, N } = tagOf(message) === 'U' ? tuplesOf(message) : {};
        return O ? bytesOf(message.subarray(0, 5), olds.shift()(O), tuple('N', N)) : message;
      });
    await yb.sql(`update t set name = 'Bob'; update t set name = 'Cy'`);
    expect((await tap.drain()).map(({ before, after, oldKey }) => [before, after.name, oldKey])).toStrictEqual([
      [{ id: 1001, name: 'Alice' }, 'Bob', undefined],
      [null, 'Cy', undefined],
    ]);
  });

  itWaits('gives random values of every type exactly, from the snapshot, inserts and partial updates', async () => {
    const random = seededRandom(6);
    const makers = Object.entries(generators(random));
    const yb = await service(
      postgres,
      `create type mood as enum ('calm', 'very cross'); create domain positive as int check (value > 0);
       create table t (id int primary key, ${makers.map(([type], i) => `c${i} ${type}`)})`,
    );
    const expected = new Map();
    async function write(first, last, share) {
      const values = [];
      const rows = [];
      for (let id = first; id <= last; id++) {
        const cells = makers.map(([type, make], i) => {
          const [value, sql] = random.chance(0.1) ? [null, null] : make();
          if (share(i)) expected.set(`${id}`, { id, ...expected.get(`${id}`), [`c${i}`]: value });
          return `$${values.push(sql)}::${type}`;
        });
        rows.push(`(${id}, ${cells})`);
      }
      const set = makers.flatMap((_, i) => (share(i) ? `c${i} = excluded.c${i}` : []));
      await yb.sql(`insert into t values ${rows} on conflict (id) do update set ${set}`, values);
    }
    await write(1, 80, () => true);
    const tap = await yb.follow();
    await write(81, 160, () => true);
    await write(41, 80, (i) => i % 2 === 0);
    await write(81, 120, (i) => i % 2 === 1);
    await tap.drain();
    expect(tap.chunks.flatMap(({ undecodable = [] }) => undecodable)).toEqual([]);
    expect([...replica(tap.changes).values()].sort((a, b) => a.id - b.id)).toEqual([...expected.values()]);
    expect(tap.changes.filter(({ op }) => op === 'update')).toHaveLength(80);
  });

  for (const lsnType of LSN_TYPES) {
    itWaits(`confirms whole transactions and drops what is resent, with ${lsnType}`, async () => {
      const yb = await service(postgres, 'create table t (id int primary key, name text)');
      const tap = await yb.follow({ lsnType });
      await yb.sql(`insert into t values (0, 'first')`);
      await yb.sql(`insert into t select n, repeat('x', 1000) from generate_series(1, 400) n`);
      await tap.next();
      await tap.next();
      expect(tap.chunks.at(-1).partial).toBe(true);
      await tap.open();
      await tap.next();
      tap.acknowledge();
      const { commit } = yb.slot().transactions.find(({ messages }) => messages[1].message.includes('first'));
      await waitFor('the confirmation', () => yb.slot().confirmed > 1n);
      expect(yb.slot().confirmed).toBe(lsnType === 'SEQUENCE' ? commit + 1n : commit);
      await tap.open();
      await tap.drain();
      expect(tap.changes.map(({ key }) => key.id)).toEqual([...Array(401).keys()]);
      expect(tap.chunks.reduce((sum, { transactions = 0 }) => sum + transactions, 0)).toBe(2);
    });
  }

  itWaits('stops if a transaction that was read in part comes again in another order', async () => {
    const yb = await service(postgres, BIG);
    const tap = await yb.follow({ lsnType: 'hybrid_time', backfill: false });
    await yb.sql(`update t set name = repeat('y', 1000)`);
    await tap.next();
    yb.edit = (all) => (all.length < 400 ? all : [...all.slice(0, 2), ...all.slice(2, -1).reverse(), all.at(-1)]);
    await tap.open();
    await refused(tap.drain(), 'position', /did not resend it as it was/);
  });

  itWaits('follows new columns and labels, and never shows an excluded column', async () => {
    const yb = await service(
      postgres,
      `create type mood as enum ('calm'); ${T}; create table u (like t including all)`,
    );
    const tap = await yb.follow({ tables: { 'public.*': { exclude: ['dept'] } } });
    await yb.sql(`alter table t add mood mood; update t set mood = 'calm', dept = 'secret'`);
    expect(brief(await tap.next())).toEqual(['ddl', 'update 1001']);
    await yb.sql(`alter type mood add value 'cross'`);
    await yb.sql(`update t set mood = 'cross'`);
    expect((await tap.next())[0].schema.columns.at(-1).type.labels).toEqual(['calm', 'cross']);
    await yb.sql(`alter table t rename dept to d; update t set d = 'secret 2'; alter table t rename d to dept`);
    await tap.drain();
    await yb.sql(`alter table t rename dept to team; update t set team = 'secret 3'`);
    await refused(tap.next(), 'schema', /excluded column of public.t was renamed to team/);
    expect(JSON.stringify(tap.changes)).not.toMatch(/secret|Packaging/);
  });

  itWaits('lets no change out after a TRUNCATE, of which the stream says nothing', async () => {
    const yb = await service(postgres, T);
    const tap = await yb.follow();
    await yb.sql(`truncate t; insert into t values (1)`);
    await refused(tap.next(), 'schema', /public.t may have changed without being streamed: it was truncated/);
    expect(brief(tap.changes)).toEqual(['snapshot 1001']);
    await refused(tap.read(), 'schema', /truncated/);
    await refused(tap.open(), 'schema', /Reset the pipeline/);
    await tap.open({ onRewrite: 'ignore' });
    expect(brief(await tap.drain())).toEqual(['insert 1']);
    expect(tap.warnings).toEqual([expect.stringContaining('Going on')]);
  });

  itWaits('stops when a table under a pattern is dropped or renamed, until the options leave it out', async () => {
    const yb = await service(
      postgres,
      `${T}; create table u (id int primary key); create table v (like u including all)`,
    );
    const tap = await yb.follow({ tables: ['public.*'] });
    await yb.sql('alter table u rename to w; insert into t values (1)');
    await refused(tap.next(), 'schema', /public.u was dropped or renamed.*"!public.u"/s);
    expect(brief(await (await tap.open({ tables: ['public.*', '!public.u'] })).drain())).toEqual(['insert 1']);
    await yb.sql('drop table v');
    await refused(tap.open(), 'schema', /public.v was dropped/);
    expect(await (await tap.open({ onRewrite: 'ignore' })).drain()).toEqual([]);
  });

  itWaits("does not take another slot's marks for its own", async () => {
    const yb = await service(postgres, T);
    const tap = await yb.follow();
    const other = await yb.follow({}, { id: 'other' });
    for (let i = 0; i < 3; i++) await (await other.open()).drain();
    await yb.sql('insert into t values (2)');
    expect(brief(await tap.drain())).toEqual(['insert 2']);
  });

  it('moves an idle slot on, and watches the catalog, unasked', async () => {
    const yb = await service(postgres, T);
    vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    afterTest(() => vi.useRealTimers());
    const tap = await yb.follow();
    const { confirm } = tap.positions.yugabyte;
    vi.advanceTimersByTime(60_000);
    await tap.read();
    expect(tap.positions.yugabyte.confirm > confirm).toBe(true);
    await yb.sql('truncate t');
    vi.advanceTimersByTime(5000);
    await refused(tap.read(), 'schema', /truncated/);
  });
});

describe.skipIf(!postgres)('the snapshot', () => {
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
});

describe.skipIf(!postgres)('damaged messages', () => {
  const row = (message, ...cells) =>
    bytesOf(
      message.subarray(0, 5),
      tuple(
        'N',
        cells.map((c) => (typeof c === 'string' ? Buffer.from(c) : c)),
      ),
    );
  const AT = '2024-01-01 00:00:00+00';

  itWaits('become undecodable rows, each with its place, and the rest go on', async () => {
    const yb = await service(postgres, 'create table t (id int primary key, at timestamptz, note text)');
    const tap = await yb.follow();
    const damages = [
      [(m) => row(m, '1', AT), /2 columns where the table has 3/],
      [(m) => row(m, null, AT, 'a'), /lacks its key/],
      [(m) => row(m, '1', UNCHANGED, 'a'), /without its column 2/],
      [(m) => row(m, '1x', AT, 'a'), /id is not a well-formed int32/],
      [(m) => row(m, '1', '2024-01-01 09:00:00+09', 'a'), /at is not a well-formed timestamptz/],
      [(m) => row(m, '1', AT, Buffer.from([0x61, 0xff])), /column 3 is not UTF-8/],
      [(m) => bytesOf(m.subarray(0, 6), int16(3), 'b'), /unknown kind/],
      [(m) => bytesOf(m.subarray(0, 6), int16(3), 't', int32(2 ** 32 - 1)), /cut short/],
      [(m) => bytesOf('D', m.subarray(1, 5)), /lacks its key/],
      [(m) => bytesOf(m, 'n'), /goes on after/],
      // Every length at which the message can end early.
      ...Array.from({ length: 41 }, (_, i) => [
        (m) => row(m, '1', AT, 'a').subarray(0, 5 + i),
        /cut short|lacks its new/,
      ]),
    ];
    let next = 0;
    yb.edit = (messages) => messages.map((m) => (tagOf(m) === 'I' ? (damages[next++]?.[0](m) ?? m) : m));
    await yb.sql(`insert into t select generate_series(0, ${damages.length})`);
    expect(brief(await tap.drain())).toEqual([`insert ${damages.length}`]);
    const undecodable = tap.chunks.flatMap((chunk) => chunk.undecodable ?? []);
    expect(undecodable).toMatchObject(
      damages.map(([, words], i) => ({
        error: failure('record', words),
        position: expect.stringMatching(`^row ${i + 1} of the commit at 0/`),
      })),
    );
    expect(tuplesOf(Buffer.from(undecodable[0].bytes)).N.map(String)).toEqual(['1', AT]);

    await tap.open({ tables: { t: { exclude: ['note'] } } });
    next = 0;
    await yb.sql('insert into t values (-1)');
    await tap.drain();
    expect(tap.chunks.flatMap((chunk) => chunk.undecodable ?? []).at(-1).bytes).toHaveLength(0);
  });

  itWaits('stop a pipeline at their place, or go to its dead letter sink', async () => {
    const yb = await service(postgres, T);
    yb.edit = (messages) => messages.map((m) => (m.includes('bad') ? m.subarray(0, -1) : m));
    const [changes, letters, store] = [[], [], memoryStore()];
    const into = (list) => callbackSink(async (records) => void list.push(...records));
    const source = yugabyteSource({ url: yb.url, tables: ['t'] });
    const start = (deadLetter) =>
      pipeline('damaged', ({ read, write }) => ({ out: read('db', source).pipe(write(into(changes))) }), {
        store,
        deadLetter,
        logger: yb.tap().context.logger,
      }).start();
    const first = await start(undefined);
    await first.caughtUp();
    const stopped = refused(first.done, 'record', /public.t cannot be read.*row 2 of the commit at 0\//s);
    await yb.sql(`insert into t values (1, 'good'), (2, 'bad'), (3, 'good')`);
    await stopped;
    const second = await start(into(letters));
    await second.caughtUp();
    await second.stop();
    expect(brief(changes)).toEqual(['snapshot 1001', 'insert 1', 'insert 3']);
    expect(letters).toMatchObject([{ position: expect.stringContaining('row 2 of the commit') }]);
  });

  itWaits('stop the run where the framing is in doubt, and a sound resend loses nothing', async () => {
    const yb = await service(postgres, T);
    const tap = await yb.follow();
    await yb.sql('insert into t values (2)');
    const damages = [
      [([b, ...rest]) => [b.subarray(0, 9), ...rest], /Begin message has the wrong length/],
      [([b, ...rest]) => [b, b, ...rest], /begins inside another/],
      [([b, ...rest]) => [bytesOf('B', int64(2), b.subarray(9)), ...rest], /not later/],
      [([, ...rest]) => rest, /outside any transaction/],
      [([b, , ...rest]) => [b, ...rest], /no table that was described/],
      [([b, r, ...rest]) => [b, r.subarray(0, -3), ...rest], /Relation message is cut short/],
      [([b, ...rest]) => [b, Buffer.from('S'), ...rest], /unknown type 0x53/],
      [([b, r, i, c]) => [b, r, i, bytesOf('C\0', int64(99), c.subarray(10))], /does not match its Begin/],
      [([b, r, i, c]) => [b, r, i, bytesOf(c.subarray(0, 10), int64(99), int64(0))], /more than one LSN/],
    ];
    for (const [damage, words] of damages) {
      await tap.close();
      yb.edit = (messages) => (messages[1].includes('dept') ? damage(messages) : messages);
      await tap.open();
      await refused(tap.next(), 'unexpected', new RegExp(`the commit at 0/[0-9A-F]+: .*${words.source}`));
    }
    yb.edit = (messages) => messages;
    expect(brief(await (await tap.open()).drain())).toEqual(['insert 2']);
  });
});

describe.skipIf(!postgres)('refusals', () => {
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
});
