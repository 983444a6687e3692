import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ConsumerDescription,
  DeregisterStreamConsumerCommand,
  DescribeStreamConsumerCommand,
  type KinesisClient,
  RegisterStreamConsumerCommand,
} from '@aws-sdk/client-kinesis';
import { type ConnectorContext, TailraceError } from '@tailrace/core';
import { explain, isNamed } from '../service/faults.ts';
import type { StreamSummary } from '../service/stream.ts';

const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 1000;
const MAX_NAME_LENGTH = 128;

/** A stream's enhanced fan-out consumer: one that the user names, or else the source's own. */
export class Consumer {
  readonly #client: KinesisClient;
  readonly #stream: string;
  readonly #name: string;
  readonly #isOwn: boolean;
  readonly #address: { StreamARN: string; ConsumerName: string };
  readonly #options: { abortSignal: AbortSignal };

  constructor(client: KinesisClient, { arn, resource }: StreamSummary, name: string | true, context: ConnectorContext) {
    this.#client = client;
    this.#stream = resource.name;
    this.#isOwn = name === true;
    this.#name = name === true ? `tailrace.${context.pipeline}.${context.id}` : name;
    this.#address = { StreamARN: arn, ConsumerName: this.#name };
    this.#options = { abortSignal: context.signal };
    if (this.#name.length > MAX_NAME_LENGTH) {
      throw new TailraceError('config', `the consumer name "${this.#name}" is over ${MAX_NAME_LENGTH} characters`, {
        remedy: "Shorten the pipeline's name or the source's id, or register a consumer and name it in `fanOut`.",
      });
    }
  }

  /** Its ARN, once it is active. */
  async activate(): Promise<string> {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
      const found = await this.#describe();
      if (found?.ConsumerStatus === 'ACTIVE') return found.ConsumerARN as string;
      if (!found) await this.#register();
      await sleep(pause, undefined, { signal: this.#options.abortSignal });
    }
  }

  async retire(): Promise<void> {
    if (!this.#isOwn) return;
    const found = await this.#describe();
    if (!found || found.ConsumerStatus === 'DELETING') return;
    await this.#client
      .send(new DeregisterStreamConsumerCommand({ ConsumerARN: found.ConsumerARN }), this.#options)
      .catch((error: unknown) => {
        if (!isNamed(error, 'ResourceNotFoundException'))
          throw explain(error, 'DeregisterStreamConsumer', this.#stream);
      });
  }

  async #describe(): Promise<ConsumerDescription | undefined> {
    try {
      const reply = await this.#client.send(new DescribeStreamConsumerCommand(this.#address), this.#options);
      return reply.ConsumerDescription;
    } catch (error) {
      if (isNamed(error, 'ResourceNotFoundException')) return undefined;
      throw explain(error, 'DescribeStreamConsumer', this.#stream);
    }
  }

  async #register(): Promise<void> {
    if (!this.#isOwn) {
      throw new TailraceError('config', `stream "${this.#stream}" has no consumer named "${this.#name}"`, {
        remedy: 'Register it (aws kinesis register-stream-consumer), or set fanOut: true to have one registered.',
      });
    }
    await this.#client.send(new RegisterStreamConsumerCommand(this.#address), this.#options).catch((cause: unknown) => {
      // Another process got there first.
      if (isNamed(cause, 'ResourceInUseException')) return;
      const fault = explain(cause, 'RegisterStreamConsumer', this.#stream);
      // The same error stands for too many calls and for too many consumers.
      if (!isNamed(cause, 'LimitExceededException')) throw fault;
      throw new TailraceError('transient', fault.problem, {
        remedy: 'If the stream has all the consumers that it may have, deregister one or leave `fanOut` out.',
        cause,
      });
    });
  }
}
