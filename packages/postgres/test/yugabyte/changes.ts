import { seededRandom, waitFor } from '@tailrace/dev';
import { expect, it, vi } from 'vitest';
import { afterTest, brief, itWaits, replica } from '../source/tap.ts';
import { bytesOf, tagOf, tuple, tuplesOf, UNCHANGED } from './messages.ts';
import { BIG, LSN_TYPES, refused, service, T } from './support.ts';
import { generators } from './values.ts';

const images = (changes) => changes.map(({ op, before, after }) => [op, before, after]);

export function changesSuite(postgres) {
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
}
