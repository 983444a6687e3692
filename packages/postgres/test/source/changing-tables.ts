import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundleScript, seededRandom, spawnNode, waitFor } from '@tailrace/dev';
import { expect } from 'vitest';
import { afterTest, database, expectReplica } from './tap.ts';

const script = await bundleScript(new URL('changing-child.ts', import.meta.url));

export const create = (rows, ...names) =>
  names
    .map(
      (name) => `create table ${name} (id int primary key, body text);
        insert into ${name} select i, md5(i::text) from generate_series(1, ${rows}) i;`,
    )
    .join('');

/** Inserts, updates, deletes and moves rows until the function that it returns is called. */
export async function keepWriting(db, tables, rows, seed) {
  const [sql, random] = [await db.session(), seededRandom(seed)];
  const id = () => random.int(1, rows);
  let isWriting = true;
  const writer = (async () => {
    for (; isWriting; await sleep(8)) {
      const statements = tables.map((table) => {
        const to = id();
        return `delete from ${table} where id = ${id()}; update ${table} set body = '${id()}' where id = ${id()};
          insert into ${table} values (${id()}, 'new') on conflict do nothing;
          update ${table} set id = ${to} where id = ${id()} and not exists (select from ${table} where id = ${to});`;
      });
      await sql(statements.join(''));
    }
  })();
  const stop = () => {
    isWriting = false;
    return writer;
  };
  afterTest(stop);
  return stop;
}

/** `SEED` and `KILLS` give another and a longer run. */
export async function changeTablesAndKill(server, staged) {
  const seed = Number(process.env.SEED ?? 7) + Number(staged);
  const random = seededRandom(seed);
  const db = await database(server, create(1000, 't', 'a', 'b'));
  const target = await database(server, 'create table history (place serial, entry text)');
  const directory = mkdtempSync(join(tmpdir(), 'tailrace-changing-'));
  afterTest(() => rmSync(directory, { recursive: true }));
  const stopWriting = await keepWriting(db, ['t', 'a', 'b'], 1500, seed);

  /** A table whose call was cut short may be either way. */
  const expected = { a: true, b: false };
  const spawn = async (calls) => {
    const input = { url: db.url, target: target.url, directory, staged, calls };
    const child = spawnNode([script], { args: [JSON.stringify(input)] });
    afterTest(() => child.kill());
    const reads = (await child.waitForLine(/^reads/)).split(' ');
    for (const table of ['a', 'b']) {
      expected[table] ??= reads.includes(table);
      expect([table, reads.includes(table)]).toEqual([table, expected[table]]);
    }
    return child;
  };
  const pick = (choices) => choices[random.int(0, choices.length - 1)];
  for (let round = 0; round < Number(process.env.KILLS ?? 4); round++) {
    const child = await spawn(
      Array.from({ length: 50 }, () => [
        pick(['add', 'add', 'remove', 'remove', 'backfill']),
        pick(['a', 'b']),
        pick([0, 0, 150]),
      ]),
    );
    const calls = random.int(2, 4);
    const begun = () => child.lines.filter((line) => line.startsWith('begin')).length;
    await waitFor('some calls', () => begun() >= calls || child.process.exitCode !== null, { interval: 2 });
    await sleep(random.int(0, 200));
    expect(await child.kill(), child.output).toMatchObject({ signal: 'SIGKILL' });
    for (const [stage, call, table] of child.lines.map((line) => line.split(' '))) {
      if (call === 'add' || call === 'remove') expected[table] = stage === 'done' ? call === 'add' : undefined;
    }
  }

  const last = await spawn(['a', 'b'].map((table) => ['add', table, 0]));
  await last.waitForLine('finished');
  await stopWriting();
  last.process.stdin.write('catch up\n');
  await last.waitForLine('caught up');
  const digests = ({ sql }) =>
    sql(
      ['t', 'a', 'b'].map((t) => `select md5(string_agg(${t}::text, ',' order by id)) from ${t}`).join(' union all '),
    );
  expect(await digests(target)).toEqual(await digests(db));
  if (!staged) return;

  expect(await target.sql('select n, total from totals')).toEqual(
    await db.sql('select count(*) as n, sum(id) as total from t'),
  );
  const entries = await target.sql('select entry from history order by place');
  const history = entries.map(({ entry }) => JSON.parse(entry));
  expect(history.filter(({ op, table }) => op === 'truncate' && table === 'public.t')).toEqual([]);
  for (const table of ['t', 'a', 'b']) await expectReplica(history, db.sql, table);
}
