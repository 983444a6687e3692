import type { MessageOrigin } from '@tailrace/core';
import { LRUCache } from 'lru-cache';
import { tableName, tableParts } from '../changes/build.ts';
import { bufferOf } from '../values/carriers.ts';
import { askFor } from '../values/faults.ts';
import { avroName } from './connect.ts';

const placeOf = ({ topic, key }: MessageOrigin): string => `${topic}\n${key && bufferOf(key).toString('latin1')}`;

/**
 * A tombstone follows each delete and repeats it. But compaction removes the delete and keeps the tombstone, which then
 * is all that tells a reader of the row's end.
 */
export class Tombstones {
  readonly #awaited = new LRUCache<string, true>({ maxSize: 2 ** 21, sizeCalculation: (_, key) => key.length + 100 });
  /** The table of a topic's messages, or false once there have been several. */
  readonly #tables = new LRUCache<string, string | false>({ max: 10_000 });

  note(origin: MessageOrigin, table: string, isDelete: boolean): void {
    const known = this.#tables.get(origin.topic);
    if (known !== table && known !== false) this.#tables.set(origin.topic, known === undefined && table);
    if (isDelete) this.#awaited.set(placeOf(origin), true);
    else if (this.#awaited.size > 0) this.#awaited.delete(placeOf(origin));
  }

  /** Whether the last message of this key was its delete. */
  repeatsDelete(origin: MessageOrigin): boolean {
    return this.#awaited.delete(placeOf(origin));
  }

  /** Debezium names topics, and key schemas before `.Key`, as prefix.namespace.table. */
  tableOf(topic: string, keySchemaName: string | null | undefined, known: readonly string[]): string {
    const fromKey = keySchemaName?.replace(/\.Key$/, '');
    // The topic keeps characters that a schema's name loses.
    const name = fromKey && avroName(fromKey) !== avroName(topic) ? fromKey : topic;
    const isNamed = (table: string): boolean =>
      `.${avroName(name)}`.endsWith(`.${avroName(tableParts(table).join('.'))}`);
    const seen = this.#tables.get(topic);
    const table = seen && isNamed(seen) ? seen : (known.find(isNamed) ?? seen);
    if (table) return table;
    const parts = name.split('.');
    if (parts.length >= 3) return tableName(...parts.slice(-2));
    if (known.length === 1 && seen === undefined) return known[0] as string;
    return askFor(
      'it is a tombstone whose delete is gone, and neither its topic nor its key names the table',
      "Read such a topic with a format of its own that has that one table in tables, or give it tombstones: 'ignore'.",
    );
  }
}
