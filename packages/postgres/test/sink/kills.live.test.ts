import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  bundleScript,
  connect,
  query,
  seededRandom,
  serverForSuite,
  spawnNode,
  startPostgres,
  waitFor,
} from '@tailrace/dev';
import { expect, onTestFinished, test } from 'vitest';

const postgres = await serverForSuite(startPostgres);
const ROWS = 60_000;
const SMALL = 4000;

const SOURCE = `
  create table accounts (id int primary key, revision int not null, body text);
  alter table accounts alter body set storage external;
  insert into accounts select id, 0, repeat(md5(id::text), case when id % 200 = 0 then 100 else 1 end)
    from generate_series(1, ${ROWS}) id;
  create table tickets (id serial primary key, revision int not null, body text);
  create table tokens (id text collate "en-x-icu" primary key, revision int not null, body text);
  alter table tokens alter body set storage external;
  create function token(int) returns text return translate(md5($1::text), 'ace', 'ACE');
  insert into tickets (revision, body) select 0, repeat('.', 300) from generate_series(1, ${SMALL});
  insert into tokens select token(i), 0, repeat('.', case when i % 10 = 0 then 3000 else 1 end)
    from generate_series(1, ${SMALL}) i;
  create sequence revisions;
  create table audit (op text, id int, revision int);
  create function audit() returns trigger language plpgsql as $$ begin
    insert into audit values (lower(tg_op), coalesce(new.id, old.id), new.revision); return null; end $$;
  create trigger audit after insert or update or delete on accounts for each row execute function audit()`;

function statementFrom(random) {
  // Every 200th row has a body that is stored apart, and so is absent from its updates.
  const id = () => (random.chance(0.5) ? 200 * random.int(1, ROWS / 200) : random.int(1, ROWS + 1000));
  const [from, to, revised] = [id(), id(), "revision = nextval('revisions')"];
  const body = randomBytes(random.pick([4, 3000])).toString('hex');
  return random.pick([
    `insert into accounts values (${to}, nextval('revisions'), '${body}') on conflict do nothing`,
    `update accounts set ${revised} where id between ${from} and ${from + random.int(0, 20)}`,
    `update accounts set ${revised}, body = '${body}' where id = ${from}`,
    `update accounts set ${revised}, id = -${to} where id = ${from} and not exists (select from accounts where id = -${to})`,
    `update accounts set ${revised}, id = ${to} where id = ${from} and not exists (select from accounts where id = ${to})`,
    `delete from accounts where id = ${from}`,
  ]);
}

/** For a table with serial keys, and for one whose random keys sort differently in JavaScript. */
function historyStatementFrom(random) {
  const number = () => 5 * random.int(1, SMALL / 4);
  const [table, from, to] = random.pick([
    ['tickets', number(), `nextval('tickets_id_seq')`],
    ['tokens', `token(${number()})`, `token(${SMALL + random.int(1, 1e9)})`],
  ]);
  return random.pick([
    `insert into ${table} values (${to}, nextval('revisions'), '')`,
    `update ${table} set revision = nextval('revisions') where id = ${from}`,
    `update ${table} set id = ${to} where id = ${from}`,
    `delete from ${table} where id = ${from}`,
  ]);
}

/** Plays a table's log, in which each row must enter once, and be updated or deleted only after that. */
async function rowsAfterHistory(url, table) {
  const history = await query(url, `select * from history where source = 'public.${table}' order by place`);
  const rows = new Map();
  for (const { op, was, id, revision } of history) {
    if (rows.delete(was) === ['snapshot', 'insert'].includes(op)) throw new Error(`${op} of ${was} is out of place`);
    if (op !== 'delete') rows.set(id, revision);
  }
  const duringBackfill = history.slice(
    0,
    history.findLastIndex(({ op }) => op === 'snapshot'),
  );
  expect(duringBackfill.filter(({ op }) => op !== 'snapshot').length).toBeGreaterThan(5);
  return [...rows].map((row) => `(${row})`).sort();
}

async function writeUntil(signal, url) {
  const random = seededRandom(2);
  const client = await connect(url);
  while (!signal.aborted) {
    await client.query(Array.from({ length: random.int(1, 6) }, () => statementFrom(random)).join(';'));
    await client.query(Array.from({ length: 4 }, () => historyStatementFrom(random)).join(';'));
    await sleep(20);
  }
  await client.end();
}

test.skipIf(!postgres)('twenty kills lose and repeat nothing', { timeout: 300_000 }, async () => {
  const [source, target] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await query(source, SOURCE);
  await query(target, 'create table history (place serial, source text, op text, was text, id text, revision int)');
  const script = await bundleScript(new URL('pipelines-to-kill.ts', import.meta.url));
  const start = async () => {
    const child = spawnNode([script], { args: [source, target] });
    onTestFinished(() => child.kill());
    await child.waitForLine('started');
    return child;
  };
  const copied = async () => (await query(target, 'select count(*)::int from accounts'))[0].count;

  const random = seededRandom(1);
  const load = new AbortController();
  let child = await start();
  const writing = writeUntil(load.signal, source);
  await waitFor('the backfill to begin', copied, { interval: 1 });
  for (let kills = 0; kills < 20; kills++) {
    if (kills > 0) await sleep(random.int(0, 400));
    expect(await child.kill(), child.output).toMatchObject({ signal: 'SIGKILL' });
    if (kills === 0) expect(await copied()).toBeLessThan(0.9 * ROWS);
    child = await start();
  }
  load.abort();
  await writing;
  child.process.stdin.write('\n');
  await child.waitForLine('caught up');
  await child.kill();

  const lines = async (url, sql) => (await query(url, `select t::text from (${sql}) t`)).map(({ t }) => t).sort();
  const accounts = 'select id, revision, md5(body) from accounts';
  expect(await lines(target, accounts)).toEqual(await lines(source, accounts));
  expect(await lines(target, 'select op, id, revision from log')).toEqual(await lines(source, 'table audit'));
  for (const table of ['tickets', 'tokens']) {
    expect(await rowsAfterHistory(target, table)).toEqual(await lines(source, `select id, revision from ${table}`));
  }
  const counts = await lines(source, 'select op, count(*) from audit group by op');
  expect(counts).toHaveLength(3);
  expect(await lines(target, 'select key, state from counts')).toEqual(counts);
});
