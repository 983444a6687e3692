import { requireProgram, serverForSuite, startKafka, startProxy } from '@tailrace/dev';
import { peersOf, rigFor } from './support.ts';

export const kafka = await serverForSuite(async () => {
  await requireProgram('kcat');
  const settings = {
    'log.cleaner.backoff.ms': 200,
    'listener.name.sasl.oauthbearer.connections.max.reauth.ms': 1500,
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS;User:tailrace',
  };
  return startKafka({ secure: true, settings });
});

export const brokers = kafka?.brokers;
export const peers = kafka && peersOf(kafka);
export const rig = (context) => rigFor(kafka, context);

/** A way to the broker on which faults can be injected. Pass `reach` to a connector. */
export async function faultyPath({ onTestFinished }) {
  const proxy = await startProxy(`kafka://${kafka.endpoint}`);
  onTestFinished(() => proxy.stop());
  return { proxy, reach: () => `127.0.0.1:${proxy.port}` };
}
