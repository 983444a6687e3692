import { type KinesisClient, PutRecordsCommand, type PutRecordsRequestEntry } from '@aws-sdk/client-kinesis';
import { type Logger, TailraceError } from '@tailrace/core';
import type { Put } from './deliver.ts';
import { explain, isThrottled } from './faults.ts';
import { packAggregate } from './kpl.ts';
import type { Entry } from './plan.ts';
import type { StreamAddress } from './stream.ts';

/** Refusals that go on for this long, with no pause as long, are worth a warning. */
const PERSISTENT_MS = 5000;
const WARNING_INTERVAL_MS = 60_000;

/** PutRecords on one stream. The client repeats a request that fails whole; if it gives up, so does the write. */
export function putRecords(
  client: KinesisClient,
  stream: StreamAddress,
  logger: Logger,
  abortSignal: AbortSignal,
): Put {
  const name = stream.StreamName;
  const noteRefusal = warnWhenPersistent(name, logger);

  return async (entries) => {
    const command = new PutRecordsCommand({ ...stream, Records: entries.map(toRequestEntry) });
    const reply = await client.send(command, { abortSignal }).catch((error: Error) => {
      if (!isThrottled(error)) throw explain(error, 'PutRecords', name);
      noteRefusal(error);
    });
    if (!reply) return entries;

    const results = reply.Records ?? [];
    if (results.length !== entries.length) {
      const counts = `${results.length} results for ${entries.length} records`;
      throw new TailraceError('transient', `PutRecords on stream "${name}" gave ${counts}`);
    }
    const failed = results.filter(({ SequenceNumber }) => !SequenceNumber);
    const reasons = new Map(failed.map(({ ErrorCode = 'InternalFailure', ErrorMessage }) => [ErrorCode, ErrorMessage]));
    for (const [code, message] of reasons) {
      const error = Object.assign(new Error(message), { name: code });
      const fault = explain(error, 'PutRecords', name);
      if (fault.kind === 'auth' || fault.kind === 'config') throw fault;
      noteRefusal(error);
    }
    return entries.filter((_, index) => !results[index]?.SequenceNumber);
  };
}

function toRequestEntry({ key, bodies }: Entry): PutRecordsRequestEntry {
  return { PartitionKey: key, Data: bodies.length === 1 ? bodies[0] : packAggregate(key, bodies) };
}

function warnWhenPersistent(stream: string, logger: Logger): (refusal: Error) => void {
  let since = 0;
  let last = -Infinity;
  let warned = -Infinity;
  return (refusal) => {
    const now = performance.now();
    if (now - last > PERSISTENT_MS) since = now;
    last = now;
    if (now - since < PERSISTENT_MS || now - warned < WARNING_INTERVAL_MS) return;
    warned = now;
    const duration = `${Math.round((now - since) / 1000)} s`;
    logger.warn(
      isThrottled(refusal)
        ? `Stream "${stream}" has throttled writes for ${duration}; still retrying. Add shards, spread the partition keys, or set aggregate: true.`
        : `Stream "${stream}" has failed to store records for ${duration}; still retrying.`,
      { code: refusal.name, detail: refusal.message },
    );
  };
}
