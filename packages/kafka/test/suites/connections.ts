import { inspect } from 'node:util';
import { freePort, spawnScript, waitFor } from '@tailrace/dev';
import { memorySource } from '@tailrace/testing';
import { expect, it } from 'vitest';
import { faultyPath, kafka, peers, rig } from '../broker.ts';
import { failureOf, range } from '../support.ts';

const { ca, username, password, tls, sasl, saslTls } = kafka?.secure ?? {};
const login = (mechanism, secret = password) => ({ mechanism, username, password: secret });

function bearer(lifetime) {
  const iat = Math.floor(Date.now() / 1000) - 100;
  const parts = [{ alg: 'none' }, { sub: username, iat, exp: iat + 100 + lifetime }];
  return `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}

it.for([
  ['TLS', { brokers: tls, tls: { ca } }],
  ['PLAIN over TLS', { brokers: saslTls, tls: { ca }, sasl: login('PLAIN') }],
  ['SCRAM-SHA-256', { brokers: sasl, sasl: login('scram-sha-256') }],
  ['SCRAM-SHA-512', { brokers: sasl, sasl: login('SCRAM-SHA-512') }],
  ['OAUTHBEARER', { brokers: sasl, sasl: { mechanism: 'oauthbearer', token: async () => bearer(600) } }],
])('writes and reads with %s', async ([, connection], t) => {
  const topic = await peers.topic();
  await rig(t)
    .writing(memorySource([1, 2]), { ...connection, topic })
    .pass();
  const run = rig(t).reading({ ...connection, topics: topic });
  await run.pass();
  expect(run.records).toEqual([1, 2]);
});

const expired = bearer(-50);

it.for([
  ['an unknown authority', { brokers: tls, tls: true }, 'config', 'tls: { ca }'],
  ['a wrong host name', { brokers: tls, tls: { ca, servername: 'localhost' } }, 'config', 'altnames'],
  ['no TLS', { brokers: tls }, 'config', 'speaks TLS'],
  ['no login', { brokers: sasl }, 'auth', 'scram-sha-512'],
  ['a login where none is taken', { sasl: login('plain') }, 'auth', 'sasl'],
  ['a wrong PLAIN password', { brokers: sasl, sasl: login('plain', 'hunter2') }, 'auth', 'credentials'],
  ['a wrong SCRAM password', { brokers: sasl, sasl: login('scram-sha-256', 'hunter2') }, 'auth', 'credentials'],
  [
    'an expired token',
    { brokers: sasl, sasl: { mechanism: 'oauthbearer', token: () => expired } },
    'auth',
    'invalid_token',
  ],
])('explains %s, and shows no secret', async ([, connection, kind, words], t) => {
  const error = await failureOf(
    rig(t)
      .reading({ ...connection, topics: 'any' })
      .start(),
  );
  expect(error).toMatchObject({ kind, message: expect.stringContaining(words) });
  for (const secret of ['hunter2', password, expired]) expect(inspect(error, { depth: 9 })).not.toContain(secret);
});

it('names a broker that is down, and gets past it if another is listed', async (t) => {
  const [down, topic] = [`127.0.0.1:${await freePort()}`, await peers.topic()];
  const error = await failureOf(
    rig(t)
      .reading({ brokers: down, topics: topic }, { retry: { startTimeout: 200 } })
      .start(),
  );
  expect(error).toMatchObject({ kind: 'transient', message: expect.stringContaining(down) });
  await peers.send(topic, [1]);
  const run = rig(t).reading({ brokers: [down, kafka.endpoint], topics: topic });
  await run.pass();
  expect(run.records).toEqual([1]);
});

it('reads each record once through cut connections', async (t) => {
  const [topic, { proxy, reach }] = [await peers.topic(), await faultyPath(t)];
  const run = rig(t).reading({ topics: topic, reach });
  const running = await run.start();
  for (const n of range(5)) {
    await peers.send(topic, [n]);
    proxy.cut();
    await waitFor(`record ${n}`, () => run.records.length > n);
  }
  await running.caughtUp();
  expect(run.records).toEqual(range(5));
});

it('sets few timers while idle, and lets the process end by itself', async () => {
  const child = spawnScript(new URL('../fixtures/idle.ts', import.meta.url), {
    args: [kafka.endpoint, await peers.topic(), await peers.topic()],
  });
  expect(await child.exited, child.output).toEqual({ code: 0, signal: null });
  const { timers, shortest } = JSON.parse(child.output);
  expect(timers).toBeLessThan(200);
  expect(shortest).toBeGreaterThanOrEqual(0);
});
