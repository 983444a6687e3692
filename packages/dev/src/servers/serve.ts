import { once } from 'node:events';
import { startKafka } from './kafka.ts';
import { startKinesis, startKinesisLocal } from './kinesis.ts';
import { startMongodb } from './mongodb.ts';
import { startMariadb, startMysql } from './mysql.ts';
import { startPostgres } from './postgres.ts';

type Server = ({ url: string } | { endpoint: string }) & { stop(): Promise<void> };

const SERVERS = new Map<string, () => Promise<Server>>([
  ['postgres', startPostgres],
  ['kinesis', startKinesis],
  ['kinesis-local', startKinesisLocal],
  ['kafka', startKafka],
  ['mysql', startMysql],
  ['mariadb', startMariadb],
  ['mongodb', startMongodb],
]);

function fail(message: string, code: number): never {
  console.error(message);
  // Servers that did start are cleaned up by their watchdogs.
  process.exit(code);
}

const known = [...SERVERS.keys()].join(', ');
const names = [...new Set(process.argv.slice(2).map((name) => name.toLowerCase()))];
if (names.length === 0) fail(`Name the servers to start (${known}): npm run -s servers -- postgres kinesis`, 2);
const starters = names.map(
  (name) => SERVERS.get(name) ?? fail(`There is no server "${name}". Choose from ${known}.`, 2),
);

const servers = await Promise.all(starters.map((start) => start())).catch((error: Error) => fail(error.message, 1));
const addresses = servers.map((server, index) => [names[index], 'url' in server ? server.url : server.endpoint]);

const signalled = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
console.log(JSON.stringify(Object.fromEntries(addresses)));

// A SIGKILL sent to npm does not reach us, so being orphaned also counts as being stopped.
const parent = process.ppid;
const orphaned = new Promise<void>((resolve) => setInterval(() => process.ppid !== parent && resolve(), 250));
await Promise.race([signalled, orphaned]);
await Promise.all(servers.map((server) => server.stop()));
process.exit(0);
