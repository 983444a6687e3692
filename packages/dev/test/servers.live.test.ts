import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createConnection } from 'node:net';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { PutRecordsCommand } from '@aws-sdk/client-kinesis';
import {
  connect,
  query,
  serverForSuite,
  spawnScript,
  startKinesis,
  startKinesisLocal,
  startPostgres,
  startProxy,
  waitFor,
} from '@tailrace/dev';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT } from '../src/release/workspaces.ts';

const postgres = await serverForSuite(() => startPostgres({ tls: true, settings: { work_mem: '7MB' } }));

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = createConnection(port, '127.0.0.1', () => resolve(Boolean(socket.destroy())));
    socket.on('error', () => resolve(false));
  });

describe.skipIf(!postgres)('a throwaway PostgreSQL', () => {
  it('is ready for logical replication on loopback, with the settings asked for', async () => {
    const sql = `select current_setting('wal_level') a, current_setting('listen_addresses') b, current_setting('work_mem') c`;
    expect(await query(postgres.url, sql)).toEqual([{ a: 'logical', b: '127.0.0.1', c: '7MB' }]);
  });

  it('refuses a wrong password', async () => {
    const url = Object.assign(new URL(postgres.url), { password: 'wrong' }).href;
    await expect(query(url, 'select 1')).rejects.toThrow('password authentication failed');
  });

  it('passes full TLS verification against its certificate', async () => {
    const url = `${postgres.url}?sslmode=verify-full&sslrootcert=${postgres.caFile}`;
    expect(await query(url, 'select ssl from pg_stat_ssl where pid = pg_backend_pid()')).toEqual([{ ssl: true }]);
  });

  it('keeps logged rows through a restart and a crash, and unlogged rows only through the restart', async () => {
    const url = await postgres.createDatabase();
    const counts = () => query(url, 'select (select count(*) from a)::int a, (select count(*) from b)::int b');
    await query(url, 'create table a as select 1; create unlogged table b as select 1');
    await postgres.restart();
    expect(await counts()).toEqual([{ a: 1, b: 1 }]);
    await postgres.crash();
    await expect(counts()).rejects.toThrow('ECONNREFUSED');
    await postgres.start();
    expect(await counts()).toEqual([{ a: 1, b: 0 }]);
  });

  it('is gone, with its files and other children, when its owner is killed', async () => {
    const owner = spawnScript(new URL('fixtures/owner.ts', import.meta.url));
    const { url, dataDir, port } = JSON.parse(await owner.waitForLine('dataDir'));
    expect(existsSync(dataDir)).toBe(true);
    await owner.kill();
    await waitFor('the files to go', () => !existsSync(dirname(dataDir)));
    await waitFor('the other child to go', async () => !(await accepts(port)));
    await expect(query(url, 'select 1')).rejects.toThrow('ECONNREFUSED');
  });
});

describe.skipIf(!postgres)('the fault proxy', () => {
  async function connectThroughProxy() {
    const url = await postgres.createDatabase();
    const proxy = await startProxy(url);
    onTestFinished(proxy.stop);
    return { url, proxy, client: await connect(proxy.url) };
  }

  it('lets a commit through and loses its reply', async () => {
    const { url, proxy, client } = await connectThroughProxy();
    const dropped = proxy.dropReplyAfter('commit', { skip: 1 });
    await client.query('begin; create table t (n int); commit');
    await client.query('begin; insert into t values (1)');
    await expect(client.query('commit')).rejects.toThrow();
    await dropped;
    expect(await query(proxy.url, 'table t')).toEqual([{ n: 1 }]);
    expect(await query(url, 'table t')).toEqual([{ n: 1 }]);
  });

  it('holds traffic while frozen and delivers it afterwards', async () => {
    const { url, proxy, client } = await connectThroughProxy();
    proxy.freeze();
    const created = client.query('create table t (n int)');
    await expect(query(url, 'table t')).rejects.toThrow('does not exist');
    proxy.resume();
    await created;
    expect(await query(url, 'table t')).toEqual([]);
  });

  it('closes old and new connections while refusing', async () => {
    const { proxy, client } = await connectThroughProxy();
    proxy.refuse();
    await expect(client.query('select 1')).rejects.toThrow();
    await expect(query(proxy.url, 'select 1')).rejects.toThrow();
    proxy.resume();
    expect(await query(proxy.url, 'select 1 n')).toEqual([{ n: 1 }]);
  });
});

describe.each([
  ['kinesalite', startKinesis],
  ['kinesis-local', startKinesisLocal],
])('%s', (_name, start) => {
  it('gives back each shard in order, and outlives a half-sent request', async () => {
    const kinesis = await start();
    onTestFinished(kinesis.stop);
    const socket = createConnection(kinesis.port, '127.0.0.1');
    socket.write('POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{');
    const StreamName = await kinesis.createStream('events', 2);
    socket.destroy();

    const Records = Array.from({ length: 20 }, (_, n) => ({ PartitionKey: `key-${n}`, Data: Buffer.from([n]) }));
    await kinesis.client.send(new PutRecordsCommand({ StreamName, Records }));
    const shards = Object.values(await kinesis.readStream(StreamName)).map((shard) => shard.map(({ data }) => data[0]));
    expect(shards).toHaveLength(2);
    expect(new Set(shards.flat()).size).toBe(20);
    for (const shard of shards) expect(shard).toEqual(shard.toSorted((a, b) => a - b));
  });
});

describe.skipIf(!postgres)('npm run -s servers', () => {
  it.each(['SIGTERM', 'SIGKILL'])('prints one line of addresses and serves until npm gets %s', async (signal) => {
    const npm = spawn('npm', ['run', '-s', 'servers', '--', 'postgres', 'kinesis'], { cwd: ROOT });
    onTestFinished(() => npm.kill());
    const lines = [];
    const output = createInterface({ input: npm.stdout }).on('line', (line) => lines.push(line));
    const addresses = JSON.parse(await waitFor('the addresses', () => lines[0]));
    const [{ data_directory }] = await query(addresses.postgres, 'show data_directory');
    expect(await accepts(Number(new URL(addresses.kinesis).port))).toBe(true);

    npm.kill(signal);
    await once(output, 'close');
    expect(lines).toHaveLength(1);
    expect(existsSync(data_directory)).toBe(false);
  });

  it('names the choices for an unknown server', async () => {
    const child = spawnScript(new URL('../src/servers/serve.ts', import.meta.url), { args: ['oracle'] });
    expect((await child.exited).code).toBe(2);
    expect(child.output).toContain('There is no server "oracle". Choose from postgres, kinesis');
  });
});
