import { setTimeout as sleep } from 'node:timers/promises';
import {
  bundleScript,
  connect,
  query,
  scratchDir,
  seededRandom,
  serverForSuite,
  spawnNode,
  startPostgres,
} from '@tailrace/dev';
import { describe, it } from 'vitest';
import { BANK_VIEWS } from './support/bank-views.ts';

const postgres = await serverForSuite(startPostgres);
const script = await bundleScript(new URL('support/bank.ts', import.meta.url));

const ACCOUNTS = 3000;
const MONEY = `${ACCOUNTS * 100}.00`;
const KILLS = 2;
const SOURCE = `
  create table branches (id int primary key, city text);
  create table accounts (id int primary key, branch int, balance numeric(12, 2) not null);
  insert into branches select id, 'city ' || id % 5 from generate_series(1, 18) id;
  insert into accounts select id, 1 + id % 20, 100 from generate_series(1, ${ACCOUNTS}) id`;

/** Each leaves the sum of money and the number of accounts as they were. */
function transactionFrom(random) {
  const [from, to] = [random.int(1, ACCOUNTS - 400), random.int(1, ACCOUNTS - 400)];
  const [amount, more] = [random.int(1, 15_000) / 100, random.chance(0.05) ? 399 : 0];
  return [
    `update accounts set balance = balance - ${amount} where abs(id) between ${from} and ${from + more}`,
    random.pick([
      `update branches set city = nullif('city ${random.int(0, 7)}', 'city 7') where id = ${random.int(1, 18)}`,
      `update accounts set branch = ${random.int(1, 20)} where id = ${to}`,
      `update accounts set id = -id where abs(id) = ${random.int(1, ACCOUNTS)}`,
    ]),
    `update accounts set balance = balance + ${amount} where abs(id) between ${to} and ${to + more}`,
  ].join(';');
}

/** Moves money, and returns each different sum that the target showed meanwhile. */
async function transferUntil(signal, source, target) {
  const random = seededRandom(2);
  const [writer, reader] = [await connect(source), await connect(target)];
  const sums = new Set();
  while (!signal.aborted) {
    await writer.query(transactionFrom(random));
    const { rows } = await reader.query('select sum(balance) from cities having count(*) > 0');
    for (const { sum } of rows) sums.add(sum);
    await sleep(15);
  }
  await Promise.all([writer.end(), reader.end()]);
  return [...sums];
}

describe.skipIf(!postgres)('with money moving and processes killed, also during the backfill', () => {
  it.concurrent.for([
    ['PostgreSQL', ['database']],
    ['a journal', ['relay', 'journal']],
  ])('views over %s only ever show whole transactions', { timeout: 180_000 }, async ([, roles], test) => {
    const { expect, onTestFinished } = test;
    const [source, target] = [await postgres.createDatabase(), await postgres.createDatabase()];
    await query(source, SOURCE);
    await query(target, 'create table cities (city text unique, balance numeric, accounts bigint)');
    const scratch = scratchDir('bank');
    const [started, alive] = [[], []];
    const load = new AbortController();
    onTestFinished(async () => {
      load.abort();
      await Promise.all(started.map((child) => child.kill()));
      await scratch.remove();
    });
    const start = async (at) => {
      if (alive[at]) expect(await alive[at].kill(), alive[at].output).toMatchObject({ signal: 'SIGKILL' });
      alive[at] = spawnNode([script], { args: [roles[at], source, target], cwd: scratch.path });
      started.push(alive[at]);
      await alive[at].waitForLine('started');
    };

    const transfers = transferUntil(load.signal, source, target);
    for (const at of roles.keys()) await start(at);
    await alive.at(-1).waitForLine('backfilling');
    for (const at of [...roles.keys()].reverse()) await start(at);
    await alive.at(-1).waitForLine('backfilling');
    const random = seededRandom(1);
    for (let kills = 0; kills < KILLS; kills++) {
      await alive.at(-1).waitForLine('shown');
      await sleep(random.int(0, 300));
      await start(kills % roles.length);
    }
    load.abort();
    expect(await transfers).toEqual([MONEY]);
    for (const child of alive) {
      child.process.stdin.write('\n');
      await child.waitForLine('caught up');
    }

    const shown = started.flatMap(({ lines }) => lines.filter((line) => line.startsWith('shown')));
    expect(shown.length).toBeGreaterThan(KILLS);
    expect(new Set(shown)).toEqual(new Set([`shown ${ACCOUNTS * 10_000}`]));
    expect(await query(target, 'table totals')).toEqual([{ op: 'insert', balance: MONEY, accounts: `${ACCOUNTS}` }]);
    const lines = async (url, sql) =>
      (await query(url, `select (to_jsonb(t) - '_key')::text as t from (${sql}) t`)).map(({ t }) => t).sort();
    for (const [name, sql] of Object.entries(BANK_VIEWS)) {
      const answer = await lines(source, sql);
      expect(answer.length, name).toBeGreaterThan(3);
      expect(await lines(target, `table ${name}`), name).toEqual(answer);
    }
  });
});
