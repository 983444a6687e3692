import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { batch, pipeline } from '@tailrace/core';
import { journalSink, journalSource, openJournal } from '@tailrace/journal';
import { chunkSource, insert, range, silent } from './records.ts';

const { role, directory, target, chunks, stallAt } = JSON.parse(process.argv[2]);
const options = { logger: silent, memory: 64 * 1024, retry: { minDelay: 5, maxDelay: 20 } };

/** Ten records a chunk. Of every fifty chunks, the first twenty are one transaction that exceeds the memory. */
async function chunkAt(at) {
  if (at === stallAt) await new Promise((resolve) => process.stdin.once('data', resolve));
  await sleep(1);
  const partial = at % 50 < 19;
  const transaction = at % 50 < 20 ? at - (at % 50) : at;
  const records = range(10, at * 10).map((id) => insert(id, transaction, 'x'.repeat(200)));
  return { records, partial, transactions: partial ? 0 : 1 };
}

async function run(source, to, ...operators) {
  const running = await pipeline(
    role,
    ({ read, write }) => ({ out: read('in', source).pipe(...operators, write(journalSink({ directory: to }))) }),
    options,
  ).start();
  console.log('started');
  await running.done;
}

async function subscribe() {
  const journal = await openJournal({ directory });
  const subscriber = await journal.subscribe('audit');
  console.log('started');
  for await (const message of subscriber) {
    if (message.type === 'checkpoint') await subscriber.commit(message.sequence);
    console.log(`${message.type} ${subscriber.committed}`);
  }
}

async function freezeBeforeCommit() {
  const subscriber = await (await openJournal({ directory })).subscribe('audit', { leaseTimeout: 1500 });
  await subscriber.receive();
  const { sequence } = await subscriber.receive();
  console.log('freezing');
  execFileSync('cat', { stdio: ['inherit', 'ignore', 'ignore'] });
  await subscriber.commit(sequence);
}

const roles = {
  frozenSubscriber: freezeBeforeCommit,
  writer: () => run(chunkSource(chunks ?? Infinity, chunkAt), directory),
  reader: () => run(journalSource({ directory, subscription: 'reader' }), target, batch({ transactions: 3, wait: 5 })),
  subscriber: subscribe,
};

await roles[role]().catch((error) => {
  console.log(`failed ${error.kind}: ${error.message}`);
  process.exit(1);
});
process.exit(0);
