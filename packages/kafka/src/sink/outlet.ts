import { type SinkContext, TailraceError } from '@tailrace/core';
import type { Cluster } from '../client/cluster.ts';
import { hasCode } from '../client/faults.ts';
import type { TopicPartition } from '../client/protocol.ts';
import { Destinations } from './destinations.ts';
import { Layout } from './layout.ts';
import type { Note, Notebook } from './notebook.ts';
import type { SinkSettings } from './options.ts';
import { Packer } from './packer.ts';
import { Producer, type Shipment } from './producer.ts';

export interface WriterSetup {
  readonly cluster: Cluster;
  readonly settings: SinkSettings;
  readonly context: SinkContext;
  readonly notebook: Notebook;
}

/** What both kinds of writer work with. */
export interface Outlet {
  readonly producer: Producer;
  /** As it stood once the producer had started. */
  readonly note: Note;
  readonly layout: Layout;
  readonly packer: Packer;
  send(shipment: Shipment, alsoEnlist?: readonly TopicPartition[]): Promise<void>;
}

/** The producer starts first: only once an earlier one is fenced can the note no longer change. */
export async function openOutlet(setup: WriterSetup, transactionalId?: string): Promise<Outlet> {
  const { cluster, settings, context, notebook } = setup;
  const producer = await Producer.start(cluster, settings, transactionalId);
  const note = await notebook.read();
  const layout = new Layout(note.layout, settings.repartition);
  const destinations = new Destinations(cluster, settings, context, layout);
  await destinations.checkLayout();

  async function send(shipment: Shipment, alsoEnlist?: readonly TopicPartition[]): Promise<void> {
    try {
      await producer.send(shipment, alsoEnlist);
    } catch (error) {
      // Kafka refuses a whole batch for one oversized message. The repeat will name it.
      if (!hasCode(error, 'MESSAGE_TOO_LARGE') || !(await destinations.findLoweredLimit())) throw error;
      throw new TailraceError('transient', "a topic's max.message.bytes was lowered");
    }
  }

  return { producer, note, layout, packer: new Packer(settings, destinations), send };
}
