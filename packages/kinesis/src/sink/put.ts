import { type KinesisClient, PutRecordsCommand, type PutRecordsRequestEntry } from '@aws-sdk/client-kinesis';
import { type Logger, TailraceError } from '@tailrace/core';
import { explain, isThrottled } from '../service/faults.ts';
import { packAggregate } from '../service/kpl.ts';
import { whenPersistent } from '../service/refusals.ts';
import type { StreamAddress } from '../service/stream.ts';
import type { Put } from './deliver.ts';
import type { Entry } from './plan.ts';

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
  return whenPersistent((duration, refusal) =>
    logger.warn(
      isThrottled(refusal)
        ? `Stream "${stream}" has throttled writes for ${duration}; still retrying. Add shards, spread the partition keys, or set aggregate: true.`
        : `Stream "${stream}" has failed to store records for ${duration}; still retrying.`,
      { code: refusal.name, detail: refusal.message },
    ),
  );
}
