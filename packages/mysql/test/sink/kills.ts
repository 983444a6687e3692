import { setTimeout as sleep } from 'node:timers/promises';
import { bundleScript, connect, query, queryMysql, seededRandom, spawnNode } from '@tailrace/dev';
import { expect, onTestFinished, test } from 'vitest';

const ROWS = 8000;
const SOURCE = `
  create table accounts (id int primary key, revision int not null, email text unique);
  insert into accounts select id, 0, id from generate_series(1, ${ROWS}) id;
  create sequence revisions;
  create table audit (op text, id int, revision int);
  create function audit() returns trigger language plpgsql as $$ begin
    insert into audit values (lower(tg_op), coalesce(new.id, old.id), new.revision); return null; end $$;
  create trigger audit after insert or update or delete on accounts for each row execute function audit()`;

function statementFrom(random) {
  const [from, to, revised] = [random.int(11, ROWS), random.int(11, 2 * ROWS), "revision = nextval('revisions')"];
  return random.pick([
    `insert into accounts values (${to}, nextval('revisions')) on conflict do nothing`,
    `update accounts set ${revised} where id between ${from} and ${from + random.int(0, 20)}`,
    `update accounts set ${revised}, id = ${to} where id = ${from} and not exists (select from accounts where id = ${to})`,
    `delete from accounts where id = ${from}`,
    // Rows 1 and 2 swap their unique values by way of a third.
    `update accounts set email = 'spare' || email where id = 1;
     update accounts set email = (3 - email::int)::text where id = 2;
     update accounts set email = (3 - substr(email, 6)::int)::text where id = 1`,
  ]);
}

async function writeUntil(signal, url) {
  const random = seededRandom(2);
  const client = await connect(url);
  for (let round = 0; !signal.aborted; round++) {
    if (round % 40 === 20) await client.query(`alter table accounts add added${round} int`);
    await client.query(Array.from({ length: random.int(1, 6) }, () => statementFrom(random)).join(';'));
    await sleep(20);
  }
  await client.end();
}

export function killTests(postgres, servers) {
  test('lose and repeat nothing, through swaps and new columns', { timeout: 120_000 }, async () => {
    const source = await postgres.createDatabase();
    const targets = await Promise.all(servers.map((server) => server.createDatabase()));
    await query(source, SOURCE);
    for (const url of targets) {
      await queryMysql(
        url,
        'create table accounts (id int primary key, revision int not null, email varchar(20) unique)',
      );
    }
    const script = await bundleScript(new URL('pipelines-to-kill.ts', import.meta.url));
    const start = async () => {
      const child = spawnNode([script], { args: [source, ...targets] });
      onTestFinished(() => child.kill());
      await child.waitForLine('started');
      return child;
    };

    const random = seededRandom(1);
    const load = new AbortController();
    let child = await start();
    const writing = writeUntil(load.signal, source);
    for (let kills = 0; kills < 4; kills++) {
      await sleep(random.int(50, 400));
      expect(await child.kill(), child.output).toMatchObject({ signal: 'SIGKILL' });
      child = await start();
    }
    load.abort();
    await writing;
    child.process.stdin.write('\n');
    await child.waitForLine('caught up');
    await child.kill();

    const lines = (rows) => rows.map((row) => JSON.stringify(row)).sort();
    const [accounts, audit] = [await query(source, 'table accounts'), await query(source, 'table audit')];
    expect(audit.length).toBeGreaterThan(100);
    for (const url of targets) {
      expect(lines(await queryMysql(url, 'select * from accounts'))).toEqual(lines(accounts));
      expect(lines(await queryMysql(url, "select op, id, revision from log where op <> 'ddl'"))).toEqual(lines(audit));
    }
  });
}
