import {
  type ConnectorContext,
  parseOptions,
  type Source,
  type SourceContext,
  type SourceDescription,
  TailraceError,
} from '@tailrace/core';
import { Cluster } from '../client/cluster.ts';
import { hasCode } from '../client/faults.ts';
import { committedOffsets, groupNamed, type Offsets } from '../client/offsets.ts';
import { byTopic, splitOf, type TopicPartition } from '../client/protocol.ts';
import type { BinaryKafkaMessage, KafkaMessage } from '../envelope.ts';
import { type KafkaSourceOptions, type SourceSettings, sourceOptions } from './options.ts';
import { Reader } from './reader.ts';
import { Selection } from './selection.ts';
import { pinStart, startingOffsets } from './starts.ts';

/**
 * Reads the committed messages of Kafka topics, in order for each partition. Records are what `format` decodes; with
 * `envelope` each comes with its key, partition, offset, time and headers.
 *
 * @example
 * const orders = read('orders', kafkaSource<Order>({ brokers: 'localhost:9092', topics: ['orders'] }));
 */
export function kafkaSource<T = unknown>(options: KafkaSourceOptions<T> & { envelope: true }): Source<KafkaMessage<T>>;
export function kafkaSource<T = unknown>(
  options: KafkaSourceOptions<T> & { envelope: 'bytes' },
): Source<BinaryKafkaMessage<T>>;
export function kafkaSource<T = unknown>(options: KafkaSourceOptions<T> & { envelope?: false | undefined }): Source<T>;
export function kafkaSource(options: unknown): Source<unknown> {
  const settings = parseOptions('kafkaSource', sourceOptions, options);
  const selection = new Selection(settings);
  const groupOf = ({ pipeline, id }: ConnectorContext): string | undefined =>
    settings.group ?? (settings.topics && `tailrace.${pipeline}.${id}`);

  return {
    name: 'kafka',
    inspect: ({ signal }) => Cluster.use(settings, signal, (cluster) => describe(cluster, settings, selection)),
    open: (context) =>
      Cluster.open(settings, context.signal, (cluster) =>
        open(cluster, settings, selection, groupOf(context), context),
      ),
    async retire(context) {
      const group = groupOf(context);
      if (group) await Cluster.use(settings, context.signal, (cluster) => forgetOffsets(cluster, selection, group));
    },
  };
}

async function describe(cluster: Cluster, settings: SourceSettings, selection: Selection): Promise<SourceDescription> {
  await selection.require(cluster);
  return {
    shares: settings.topics && 'itself',
    captures: ({ system, name }) => system === cluster.resource(name).system && selection.includes(name),
  };
}

async function open(
  cluster: Cluster,
  settings: SourceSettings,
  selection: Selection,
  group: string | undefined,
  context: SourceContext,
): Promise<Reader> {
  const splits = Object.keys(context.positions);
  const wasRead = (topic: string): boolean => splits.some((split) => split.startsWith(`${topic}:`));
  const partitions = await selection.require(cluster, wasRead);
  let starts: Offsets = new Map();
  if (settings.assign) {
    // A partition that was added to a topic being read holds only new messages, whatever `start` says.
    const isFirstRead = (at: TopicPartition): boolean =>
      selection.names(at) ? !splits.includes(splitOf(at)) : !wasRead(at.topic);
    starts = await startingOffsets(cluster, partitions.filter(isFirstRead), (at) => selection.startOf(at));
  } else if (group && splits.length === 0) await pinStart(cluster, group, partitions, settings.start);
  return new Reader({ cluster, context, settings, selection, group, partitions, starts });
}

/** The group's offsets for other topics stay. */
async function forgetOffsets(cluster: Cluster, selection: Selection, group: string): Promise<void> {
  const partitions = await selection.find(cluster);
  if ((await committedOffsets(cluster, group, partitions)).size === 0) return;
  const topics = byTopic(partitions, ({ partition }) => partition);
  await cluster
    .toCoordinator(groupNamed(group), `remove the offsets of group "${group}"`, (link) =>
      link.deleteOffsets(group, topics),
    )
    .catch((error: unknown) => {
      if (!hasCode(error, 'NON_EMPTY_GROUP', 'GROUP_SUBSCRIBED_TO_TOPIC')) throw error;
      throw new TailraceError('busy', `group "${group}" still has members, or had one within its session timeout`);
    });
}
