import { requireProgram, serverForSuite, startKafka, startProxy } from '@tailrace/dev';
import { peersOf, rigFor } from './support.ts';

export const kafka = await serverForSuite(async () => {
  await requireProgram('kcat');
  return startKafka({ secure: true, settings: { 'log.cleaner.backoff.ms': 200 } });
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
