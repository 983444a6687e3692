import { TailraceError } from '@tailrace/core';
import { type Cluster, partitionsOf, type Topic } from '../client/cluster.ts';
import { BOOKKEEPING_PREFIX } from '../client/options.ts';
import type { TopicPartition } from '../client/protocol.ts';
import type { ReadSettings, StartSetting } from './options.ts';

/** A broker hears of a new topic a moment after its creator does. */
const LOOKS = 4;
const LOOK_INTERVAL_MS = 250;

/** The topics and partitions that a source's options mean. */
export class Selection {
  readonly #settings: ReadSettings;
  readonly #names: readonly string[];
  readonly #patterns: readonly RegExp[];

  constructor(settings: ReadSettings) {
    const wanted = settings.topics ?? settings.assign?.map(({ topic }) => topic) ?? [];
    this.#settings = settings;
    this.#names = [...new Set(wanted.filter((entry) => typeof entry === 'string'))];
    this.#patterns = wanted.filter((entry) => entry instanceof RegExp);
  }

  includes(topic: string): boolean {
    if (this.#names.includes(topic)) return true;
    return !topic.startsWith(BOOKKEEPING_PREFIX) && this.#patterns.some((pattern) => pattern.test(topic));
  }

  /** The partitions that exist now, in a fixed order. */
  async find(cluster: Cluster): Promise<TopicPartition[]> {
    const topics = await cluster.describe(this.#patterns.length > 0 ? undefined : this.#names);
    return topics
      .filter(({ name, isInternal }) => this.includes(name) && (!isInternal || this.#names.includes(name)))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(partitionsOf)
      .filter((partition) => !this.#settings.assign || this.#entryFor(partition));
  }

  /** The same, but all that is named must exist. A topic that `wasRead` has been deleted rather than misspelled. */
  async require(cluster: Cluster, wasRead: (topic: string) => boolean = () => false): Promise<TopicPartition[]> {
    for (let look = 1; ; look++) {
      const partitions = await this.find(cluster);
      const fault = this.#findMissing(cluster, wasRead);
      if (!fault) return partitions;
      if (look === LOOKS) throw fault;
      await cluster.pause(LOOK_INTERVAL_MS);
    }
  }

  startOf(partition: TopicPartition): StartSetting {
    return this.#entryFor(partition)?.start ?? this.#settings.start;
  }

  /** Whether `assign` gives this partition by its number. */
  names(partition: TopicPartition): boolean {
    return this.#entryFor(partition)?.partition !== undefined;
  }

  #entryFor({ topic, partition }: TopicPartition) {
    const entries = this.#settings.assign?.filter((entry) => entry.topic === topic) ?? [];
    return entries.find((entry) => entry.partition === partition) ?? entries.find((e) => e.partition === undefined);
  }

  #findMissing(cluster: Cluster, wasRead: (topic: string) => boolean): TailraceError | undefined {
    const missing = this.#names.find((name) => !cluster.topic(name));
    if (missing && wasRead(missing)) {
      return new TailraceError('position', `topic "${missing}" has been deleted`, {
        remedy: 'Take it out of the source, or create it again and reset the pipeline.',
      });
    }
    if (missing) {
      return new TailraceError('config', `topic "${missing}" does not exist`, {
        remedy: 'Create it or correct its name, in which letter case matters. A pattern waits for its topics.',
      });
    }
    const countOf = (name: string): number => (cluster.topic(name) as Topic).leaders.length;
    const beyond = this.#settings.assign?.find(({ topic, partition = 0 }) => partition >= countOf(topic));
    return (
      beyond &&
      new TailraceError('config', `topic "${beyond.topic}" has no partition ${beyond.partition}`, {
        remedy: `Name one from 0 to ${countOf(beyond.topic) - 1}.`,
      })
    );
  }
}
