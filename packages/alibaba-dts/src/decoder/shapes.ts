import {
  type Field,
  FULL_IMAGES_SETTING,
  type Layout,
  Layouts,
  refuse,
  type ValueReader,
} from '@tailrace/formats/authoring';
import { z } from 'zod';
import { type Kind, kindOfCell, kindOfNumber } from './kinds.ts';
import { cacheByName, type Names, partsOf } from './names.ts';
import type { DecoderSettings } from './options.ts';
import type { DtsField, DtsRecord, Image, SourceType } from './record.ts';
import { Times } from './times.ts';
import { readerOf } from './values.ts';

/** How the rows of one physical table are read, until its records show something new. */
export interface Shape {
  readonly layout: Layout;
  /** In the order of an image's cells. */
  readonly columns: readonly Field[];
  readonly fields: readonly DtsField[];
  readonly keyTag: string | undefined;
  readonly kinds: readonly (Kind | undefined)[];
  /** The positions of the columns whose kind only their values tell. */
  readonly open: readonly number[];
  /** A NULL in an old row may stand for a value that was not logged. */
  readonly doubtsOldNulls: boolean;
}

export interface RowRecord extends DtsRecord {
  readonly fields: readonly DtsField[];
}

interface Known {
  readonly logicalDatabase: string | undefined;
  readonly logicalTable: string | undefined;
  /** Undefined for a table that is not to be read. */
  readonly table: string | undefined;
  readonly shape?: Shape;
}

const CHARACTERS_PER_COLUMN = 40;
const ALL_NULL: ValueReader = { type: { kind: 'unknown' }, read: () => null };
const indexes = z.record(z.string(), z.array(z.string()));

/** A unique key does not stand in for a missing primary key, since many rows may hold NULL in it. */
function primaryKeyIn(tag: string | undefined): string[] {
  try {
    return tag ? (indexes.parse(JSON.parse(tag)).PRIMARY ?? []) : [];
  } catch {
    return refuse('its tag pk_uk_info is not a JSON object of column lists');
  }
}

const isSameField = (a: DtsField, b: DtsField | undefined): boolean =>
  a.dataTypeNumber === b?.dataTypeNumber && a.name === b.name;

const kindAt = (at: number, before: Image | null, after: Image | null): Kind | undefined =>
  kindOfCell(after?.[at]) ?? kindOfCell(before?.[at]);

function fits(shape: Shape, { fields, tags }: RowRecord, before: Image | null, after: Image | null): boolean {
  if (fields.length !== shape.fields.length || tags.pk_uk_info !== shape.keyTag) return false;
  if (!fields.every((field, at) => isSameField(field, shape.fields[at]))) return false;
  return shape.open.every((at) => (kindAt(at, before, after) ?? shape.kinds[at]) === shape.kinds[at]);
}

/** The tables of one kind of source, as far as their records have shown them. */
export class Shapes {
  readonly #source: SourceType;
  readonly #names: Names;
  readonly #times: Times;
  readonly #layouts: Layouts;
  readonly #known = cacheByName<Known>(({ shape }) => (shape?.fields.length ?? 0) * CHARACTERS_PER_COLUMN);

  constructor(source: SourceType, names: Names, settings: DecoderSettings) {
    this.#source = source;
    this.#names = names;
    this.#times = new Times(source, settings);
    this.#layouts = new Layouts({ tables: settings.tables, inferTypes: false }, (type) => readerOf(type, this.#times));
  }

  isIncluded(record: DtsRecord): boolean {
    return this.#knownOf(record).table !== undefined;
  }

  /** `isPartial` says that the record lacks columns, so its table cannot be trusted to send whole rows. */
  of(record: RowRecord, before: Image | null, after: Image | null, isPartial: boolean): Shape {
    const known = this.#knownOf(record);
    const { shape: last, table = '' } = known;
    if (last && !(isPartial && last.layout.schema.fullImages) && fits(last, record, before, after)) return last;

    const { declared } = this.#layouts;
    const { fields, tags } = record;
    const fixed = fields.map(({ dataTypeNumber }) => kindOfNumber(this.#source, dataTypeNumber));
    const open = [...fields.entries()].flatMap(([at, { name }]) => (fixed[at] || declared.type(table, name) ? [] : at));
    const learnt = new Map(
      last?.fields.map(({ name, dataTypeNumber }, at) => [`${dataTypeNumber} ${name}`, last.kinds[at]]),
    );
    const kinds = fields.map(
      ({ name, dataTypeNumber }, at) =>
        fixed[at] ?? kindAt(at, before, after) ?? learnt.get(`${dataTypeNumber} ${name}`),
    );
    const key = declared.key(table) ?? primaryKeyIn(tags.pk_uk_info);
    const isMysql = this.#source === 'MySQL';
    const fullImages = !isPartial && (declared.fullImages(table) ?? isMysql);
    const fullImagesSetting = isMysql
      ? FULL_IMAGES_SETTING
      : 'declare fullImages: true in the tables option, if they do';
    const layout = this.#layouts.typed({ table, key, fullImages, fullImagesSetting }, [fields, kinds], () =>
      fields.map(({ name }, at) => ({ name, reader: () => this.#readerOf(kinds[at]) })),
    );
    const doubtsOldNulls = !isMysql && !declared.fullImages(table);
    const shape = {
      doubtsOldNulls,
      layout,
      columns: [...layout.fields.values()],
      fields,
      keyTag: tags.pk_uk_info,
      kinds,
      open,
    };
    this.#known.set(record.objectName ?? '', { ...known, shape });
    return shape;
  }

  #readerOf(kind: Kind | undefined): ValueReader {
    return kind ? readerOf({ kind }, this.#times) : ALL_NULL;
  }

  #knownOf(record: DtsRecord): Known {
    const { l_db_name: logicalDatabase, l_tb_name: logicalTable } = record.tags;
    const last = this.#known.get(record.objectName ?? '');
    if (last && last.logicalDatabase === logicalDatabase && last.logicalTable === logicalTable) return last;
    const known = { logicalDatabase, logicalTable, table: this.#names.tableOf(partsOf(record), record) };
    this.#known.set(record.objectName ?? '', known);
    return known;
  }
}
