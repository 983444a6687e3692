import { type Decoder, json } from '@tailrace/core';
import { z } from 'zod';
import {
  type ConnectionOptions,
  connectionOptions,
  isTopicName,
  TOPIC_RULE,
  topicName,
  withMethod,
} from '../client/options.ts';

/** A `Date`, milliseconds since 1970, or an ISO string with a zone. */
export type Time = Date | number | string;

export type Start = 'earliest' | 'latest' | { readonly time: Time };

export interface Assignment {
  readonly topic: string;
  /** Default: all, also those added later. */
  readonly partition?: number | undefined;
  /** Default: the source's `start`. An offset needs `partition`. */
  readonly start?: Start | { readonly offset: bigint | number } | undefined;
}

interface CommonOptions<T> extends ConnectionOptions {
  /** Where offsets are committed. With `topics` the default is `tailrace.<pipeline>.<id>`; with `assign`, nowhere. */
  readonly group?: string | undefined;
  /** Where a first run begins. Default: `earliest`. */
  readonly start?: Start | undefined;
  /** Default: `json()`. */
  readonly format?: Decoder<T> | undefined;
  /** How many milliseconds the group waits for a silent member. Default: 10,000. */
  readonly sessionTimeout?: number | undefined;
  /** A larger message counts as undecodable. Default: 16 MiB. */
  readonly maxMessageBytes?: number | undefined;
  /** The most to ask of a broker at once. Default: 2 MiB. */
  readonly fetchBytes?: number | undefined;
}

interface Subscribing {
  /** Joins the group, which deals out the partitions of these topics. A pattern must match a whole name. */
  readonly topics: string | RegExp | readonly (string | RegExp)[];
  readonly assign?: undefined;
}

interface Assigning {
  /** Reads these partitions, without joining a group. */
  readonly assign: readonly Assignment[];
  readonly topics?: undefined;
}

export type KafkaSourceOptions<T> = CommonOptions<T> & (Subscribing | Assigning);

const TIME_RULE = 'a time is a Date, milliseconds, or an ISO time with a zone, such as 2026-01-31T09:00:00Z';

const isoTime = z
  .string()
  .transform((text) => text.trim().toUpperCase().replace(' ', 'T'))
  .transform((text) => text.replace(/ ?([+-]\d\d):?(\d\d)?$/, (_, hours, minutes = '00') => `${hours}:${minutes}`))
  .transform((text) => text.replace(/(T\d\d:\d\d)(?!:)/, '$1:00'))
  .pipe(z.iso.datetime({ offset: true, error: TIME_RULE }))
  .transform(Date.parse);

const time = z.union([z.date().transform(Number), z.int(), isoTime], TIME_RULE).pipe(z.number().min(0));
const starts = [z.enum(['earliest', 'latest']), z.strictObject({ time })] as const;
const START_RULE = `expected 'earliest', 'latest' or { time }; ${TIME_RULE}`;
const offset = z.union([z.bigint(), z.int().transform(BigInt)]).pipe(z.bigint().min(0n));

const assignment = z
  .strictObject({
    topic: topicName,
    partition: z.int().min(0).optional(),
    start: z.union([...starts, z.strictObject({ offset })], `${START_RULE}; or { offset }`).optional(),
  })
  .refine(({ partition, start }) => partition !== undefined || !('offset' in Object(start)), {
    error: 'an offset needs a partition',
  });

const NAME_RULE = `expected a name, or a RegExp for a pattern; ${TOPIC_RULE}`;

const wholeName = z
  .instanceof(RegExp)
  .transform(({ source, flags }) => new RegExp(`^(?:${source})$`, flags.replace(/[gy]/g, '')));

export const sourceOptions = connectionOptions
  .extend({
    topics: z
      .preprocess(
        (given) => [given].flat(),
        z.array(z.union([z.string().trim().refine(isTopicName, NAME_RULE), wholeName], NAME_RULE)).min(1),
      )
      .optional(),
    assign: z.array(assignment).min(1).optional(),
    group: z.string().trim().min(1).optional(),
    start: z.union(starts, START_RULE).default('earliest'),
    format: withMethod<Decoder<unknown>>('decode').default(() => json()),
    envelope: z.union([z.boolean(), z.literal('bytes')]).default(false),
    sessionTimeout: z.int().min(1000).default(10_000),
    maxMessageBytes: z
      .int()
      .min(1)
      .max(2 ** 29)
      .default(16 * 2 ** 20),
    fetchBytes: z
      .int()
      .min(1)
      .max(2 ** 29)
      .default(2 * 2 ** 20),
  })
  .refine(({ topics, assign }) => !topics !== !assign, 'give either topics or assign');

export type SourceSettings = z.output<typeof sourceOptions>;
export type StartSetting = NonNullable<z.output<typeof assignment>['start']>;
