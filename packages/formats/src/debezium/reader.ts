import type { Change, MessageOrigin, Row } from '@tailrace/core';
import { arrival, deletion, truncation, update } from '../changes/build.ts';
import { isIncluded } from '../changes/capture.ts';
import { askForKey, type Layout, tablesOption } from '../changes/layout.ts';
import { type Described, Layouts, type Shape } from '../changes/layouts.ts';
import { admitTruncate } from '../changes/truncates.ts';
import { isMembers, type Members, memberOf } from '../values/carriers.ts';
import { quoted, refuse, within } from '../values/faults.ts';
import { andThen, type Maybe } from '../values/maybe.ts';
import { type ConnectData, type ConnectSchema, type Key, ROUTING_FIELD } from './connect.ts';
import { type Envelope, envelopeOf } from './envelope.ts';
import type { DebeziumSettings } from './options.ts';
import { Placeholder } from './placeholder.ts';
import { schemaReader } from './read-types.ts';
import { valueReader } from './read-values.ts';
import { admitSchemaChange } from './schema-changes.ts';
import { Tombstones } from './tombstones.ts';
import { checkNotYugabyte, IMAGE_MODES, type ImageMode, unwrapNode, unwrapRow, withLastingId } from './yugabyte.ts';

/** Gives undefined for a key that is not in the converter's form at all, such as a Kinesis partition key. */
export type KeyParser = (bytes: Uint8Array) => Maybe<ConnectData | undefined>;

const namesOf = ({ values }: Key): string[] => Object.keys(values).filter((name) => name !== ROUTING_FIELD);

const fullImagesSetting = (table: string): string =>
  `have the source send whole rows (in PostgreSQL, REPLICA IDENTITY FULL) and give the format ${tablesOption(table, 'fullImages: true')}`;

const ALL_CELLS_SETTING = "use the before-image mode ALL or REPLICA IDENTITY FULL, and give the format yugabyte: 'ALL'";

function wholeOldRow(op: string, layout: Layout, before: Members | null): Row {
  const row = before && layout.image(before);
  if (row && Object.keys(row).length === layout.fields.size) return row;
  return refuse(
    `its ${op} of ${quoted(layout.table)} does not have the whole old row`,
    "Check that the format's yugabyte option names the stream's before-image mode.",
  );
}

/** Turns Debezium's envelopes into changes, whichever converter wrote them. */
export class DebeziumReader {
  readonly #settings: DebeziumSettings;
  /** Set if columns come in YugabyteDB's cells. */
  readonly #cells: ImageMode | undefined;
  readonly #parseKey: KeyParser;
  readonly #layouts: Layouts;
  readonly #placeholder: Placeholder;
  readonly #tombstones: Tombstones | undefined;
  readonly #serials = new WeakMap<ConnectSchema, number>();
  #lastSerial = 0;

  constructor(settings: DebeziumSettings, parseKey: KeyParser) {
    const cells = settings.yugabyte ? IMAGE_MODES[settings.yugabyte] : undefined;
    // YugabyteDB has no precise decimals.
    const { decimalMode = cells && 'string', tombstones = cells?.isPartial ? 'ignore' : 'delete' } = settings;
    this.#settings = settings;
    this.#cells = cells;
    this.#parseKey = parseKey;
    this.#layouts = new Layouts(settings, (type) => valueReader(type, decimalMode));
    this.#placeholder = new Placeholder(settings.placeholder);
    this.#tombstones = tombstones === 'delete' ? new Tombstones() : undefined;
  }

  read({ schema, payload }: ConnectData, origin: MessageOrigin): Maybe<Change[]> {
    if (payload === null) return this.readTombstone(origin);
    const sent = envelopeOf(payload, origin);
    if (!sent) {
      admitSchemaChange(payload, this.#settings);
      return [];
    }
    if (!isIncluded(this.#settings, sent.table)) {
      this.#tombstones?.note(origin, sent.table, sent.op === 'delete');
      return [];
    }
    if (this.#settings.yugabyte === undefined) checkNotYugabyte(sent.source, sent.after ?? sent.before);
    const envelope = this.#cells ? { ...sent, before: unwrapRow(sent.before), after: unwrapRow(sent.after) } : sent;
    const { op, table, before, after } = envelope;
    if (op === 'truncate') {
      return admitTruncate(truncation(this.#layouts.orEmpty(table), envelope.stamp), origin, this.#settings);
    }

    const declaredKey = this.#layouts.declared.key(table);
    return andThen(declaredKey && (after || before) ? undefined : this.#keyOf(origin), (key) => {
      const names = declaredKey ?? (key && namesOf(key));
      if (!names) return askForKey(table, 'its message has no Debezium key');
      const change = this.#change(envelope, this.#layoutOf(envelope, names, schema, key), key);
      this.#tombstones?.note(origin, table, op === 'delete');
      return [this.#cells?.isPartial ? withLastingId(change, envelope.source) : change];
    });
  }

  readTombstone(origin: MessageOrigin): Maybe<Change[]> {
    const tombstones = this.#tombstones;
    if (!tombstones || !origin.key || tombstones.repeatsDelete(origin)) return [];
    return andThen(this.#keyOf(origin), (key) => {
      if (!key)
        return refuse(
          'it is a tombstone without a Debezium key',
          "To pass over these, give the format tombstones: 'ignore'.",
        );
      const table = tombstones.tableOf(origin.topic, key, this.#layouts);
      if (!isIncluded(this.#settings, table)) return [];
      // Such a schema shows too little to say that any image is partial.
      const shape = { table, key: this.#layouts.declared.key(table) ?? namesOf(key), fullImages: true };
      const layout = this.#layoutFromKey(shape, key);
      const before = layout.readKey(key.values);
      const stamp = { id: origin.id, version: origin.version, transaction: null, committedAt: null };
      return before ? [deletion(layout, stamp, before)] : [];
    });
  }

  #keyOf({ key }: MessageOrigin): Maybe<Key | undefined> {
    const keyFault = (error: unknown): never => {
      throw within('its key', error);
    };
    const toKey = (data: ConnectData | undefined): Key | undefined => {
      if (!data || !isMembers(data.payload)) return undefined;
      const values = this.#cells ? unwrapRow(data.payload) : data.payload;
      return values ? { schema: data.schema, values } : undefined;
    };
    try {
      const data = key ? this.#parseKey(key) : undefined;
      return data instanceof Promise ? data.then(toKey).catch(keyFault) : toKey(data);
    } catch (error) {
      return keyFault(error);
    }
  }

  #layoutOf(
    envelope: Envelope,
    names: readonly string[],
    schema: ConnectSchema | undefined,
    key: Key | undefined,
  ): Layout {
    const { op, table, isMysql, before, after } = envelope;
    // A table without a key cannot be updated in PostgreSQL unless it logs whole rows.
    const fullImages =
      this.#layouts.declared.fullImages(table) ?? this.#cells?.fullImages ?? (isMysql || names.length === 0);
    const shape = {
      table,
      key: names,
      fullImages,
      fullImagesSetting: fullImages ? undefined : this.#cells ? ALL_CELLS_SETTING : fullImagesSetting(table),
      omitsColumns: !schema && this.#cells !== undefined,
    };
    if (schema) {
      const struct = schema.fields?.find(({ field }) => field === 'after' || field === 'before');
      if (!struct?.fields) return refuse('its schema describes no row');
      return this.#layouts.typed(shape, [this.#serialOf(schema), isMysql], () => this.#describe(struct, isMysql));
    }
    if (op !== 'delete') return this.#layouts.untyped(shape, after ?? refuse(`its ${op} has no after`), before);
    const showsColumns = before && (fullImages || Object.keys(before).length > names.length);
    if (showsColumns) return this.#layouts.untyped(shape, before);
    return this.#layoutFromKey(shape, key ?? { schema: undefined, values: before ?? {} });
  }

  #layoutFromKey(shape: Shape, key: Key): Layout {
    const latest = this.#layouts.latest(shape.table);
    if (latest && String(latest.schema.key) === String(shape.key)) return latest;
    return this.#layouts.fromKey(shape, this.#describe(key.schema, false), key.values);
  }

  #describe(struct: ConnectSchema | undefined, isMysql: boolean): Described[] {
    return (struct?.fields ?? [])
      .filter(({ field }) => field !== ROUTING_FIELD)
      .map((node) => (this.#cells ? unwrapNode(node) : node))
      .map((node) => ({
        name: node.field ?? refuse('its schema has a field without a name'),
        nullable: node.optional ?? false,
        reader: () => schemaReader(node, isMysql),
      }));
  }

  #serialOf(schema: ConnectSchema): number {
    if (!this.#serials.has(schema)) this.#serials.set(schema, ++this.#lastSerial);
    return this.#serials.get(schema) as number;
  }

  #change(envelope: Envelope, layout: Layout, key: Key | undefined): Change {
    const { op, table, isMysql, stamp } = envelope;
    const before = this.#before(envelope, layout);
    if (op === 'delete') {
      const old = before ?? (key && layout.readKey(key.values));
      if (old) return deletion(layout, stamp, old);
      return refuse(
        `its delete from ${quoted(table)} has neither a before image nor a key`,
        'Keep the keys that Debezium writes, or set REPLICA IDENTITY FULL on the table.',
      );
    }
    const after = envelope.after ?? refuse(`its ${op} has no after`);
    if (op === 'update') {
      const sent = layout.image(after, isMysql ? undefined : this.#placeholder.matches);
      if (!layout.schema.fullImages) return update(layout, stamp, before, sent);
      return update(
        layout,
        stamp,
        before,
        Object.keys(sent).length < layout.fields.size ? { ...before, ...sent } : sent,
      );
    }
    if (op === 'insert' && !layout.schema.fullImages) this.#checkWhole(after, layout);
    return arrival(op === 'insert' ? op : 'snapshot', layout, stamp, layout.row(this.#withUnset(after, layout)));
  }

  /** A new row of YugabyteDB's that lacks a cell may have NULL there, or a value that the connector failed to convert. */
  #withUnset(after: Members, { table, fields }: Layout): Members {
    const unset = this.#cells && [...fields.values()].filter(({ name }) => memberOf(after, name) === undefined);
    if (!unset?.[0]) return after;
    if (this.#settings.unsetColumns === 'refuse') {
      refuse(
        `its new row of ${quoted(table)} has no cell for column ${quoted(unset[0].name)}`,
        "If such columns are NULL, give the format unsetColumns: 'null'.",
      );
    }
    return {
      ...after,
      ...Object.fromEntries(unset.filter(({ nullable }) => nullable).map(({ name }) => [name, null])),
    };
  }

  /** Unless the source logs whole rows, Debezium fills the old row's other columns with NULL, zero or their defaults. */
  #before({ op, table, isMysql, before }: Envelope, layout: Layout): Row | null {
    if (op !== 'update' && op !== 'delete') return null;
    if (!layout.schema.fullImages) {
      return before && (this.#cells?.oldValues.includes(op) ? layout.image(before) : layout.readKey(before));
    }
    if (this.#cells) return wholeOldRow(op, layout, before);
    if (before) return layout.image(before, isMysql ? undefined : this.#placeholder.matches);
    return refuse(
      `its ${op} of ${quoted(table)} has no before image, though the table needs whole rows`,
      'Set REPLICA IDENTITY FULL on the table, or give it a key and leave out fullImages.',
    );
  }

  /** A changed key arrives as a delete and a create, and the create lacks the large values that did not change. */
  #checkWhole(after: Members, { table, fields }: Layout): void {
    for (const { name, type } of fields.values()) {
      if (!this.#placeholder.matches(after[name], type)) continue;
      refuse(
        `its new row of ${quoted(table)} lacks the value of column ${quoted(name)}, as after a change of key`,
        "Set REPLICA IDENTITY FULL on the table, or use Debezium's reselect post processor.",
      );
    }
  }
}
