import { type Change, type Logger, TailraceError, type Undecodable } from '@tailrace/core';
import {
  admitRewrite,
  askFor,
  definitionChange,
  quoted,
  readStatement,
  refuse,
  type Stamp,
  tableName,
  truncation,
  within,
  withoutColumns,
} from '@tailrace/formats/authoring';
import type { Entry, Rows } from '../decode/entry.ts';
import { type TableSettings, Tables } from '../decode/tables.ts';
import type { Item } from './item.ts';
import type { LaneOwner } from './lane.ts';
import type { Shard } from './shard.ts';

export interface ChangeSettings extends TableSettings {
  readonly topic: string;
  readonly lowerCaseTableNames?: boolean | undefined;
}

/** A chunk in the making. */
export class Draft {
  readonly records: Change[] = [];
  readonly undecodable: Undecodable[] = [];
  bytes = 0;
  transactions = 0;
}

/** An item whose turn has come. */
export interface Turn {
  readonly item: Item;
  readonly shard: Shard;
  readonly partition: LaneOwner;
  /** It is a statement that another shard's copy has already stood for. */
  readonly isLate: boolean;
}

const lowerCase = (name: string): string => name.toLowerCase();

/** Turns entries into changes. */
export class ChangeWriter {
  readonly #settings: ChangeSettings;
  readonly #logger: Logger;
  readonly #tables: Tables;
  #time = { seconds: 0, text: null as string | null };
  #stamped: Item | undefined;
  #idPrefix = '';
  #hasWarnedOfUnknown = false;

  constructor(settings: ChangeSettings, logger: Logger) {
    this.#settings = settings;
    this.#logger = logger;
    this.#tables = new Tables(settings);
  }

  write(turn: Turn, draft: Draft): void {
    const { item, shard, partition } = turn;
    const { entry } = item;
    draft.bytes += item.packed.size;
    try {
      if (!entry) throw item.error;
      if (entry.rows) this.#writeRows(turn, entry, entry.rows, draft);
      else if (entry.kind === 'unknown') this.#warnOfUnknown(turn);
      else if (entry.kind === 'ddl' && entry.isPostgres) this.#writeStatement(turn, entry, draft);
      else {
        // In MySQL a statement ends a transaction too. Each partition may have its own copy of a BEGIN.
        const transaction = entry.kind === 'begin' ? entry.gtid || entry.transaction : undefined;
        const isCopy = transaction !== undefined && transaction === shard.transaction;
        if (shard.transaction !== undefined && !isCopy) draft.transactions++;
        shard.transaction = transaction;
        if (entry.kind === 'ddl') this.#writeStatement(turn, entry, draft);
      }
    } catch (error) {
      const position = partition.placeOf(item.offset);
      if (error instanceof TailraceError && error.kind !== 'record') throw within(position, error);
      draft.undecodable.push({ bytes: new Uint8Array(item.packed.bytes), position, error });
    }
  }

  #stamp({ item, shard, partition }: Turn, entry: Entry, index: number): Stamp {
    if (entry.time !== this.#time.seconds) {
      const text = entry.time === 0 ? null : `${new Date(entry.time * 1000).toISOString().slice(0, 19)}Z`;
      this.#time = { seconds: entry.time, text };
    }
    if (item !== this.#stamped) {
      this.#stamped = item;
      this.#idPrefix = `${this.#settings.topic}:${partition.number}:${item.offset}:${item.index}:`;
    }
    return {
      id: this.#idPrefix + index,
      version: shard.nextVersion(entry),
      transaction: entry.gtid || shard.transaction || entry.transaction || null,
      committedAt: this.#time.text,
    };
  }

  /** A bad row costs only itself. The entry is reported once, however many it has. */
  #writeRows(turn: Turn, entry: Entry, rows: Rows, { records }: Draft): void {
    const name = this.#tables.nameOf(entry);
    if (!this.#tables.includes(name)) return;
    const table = this.#tables.of(name, entry, rows);
    let fault: { row: number; error: unknown; others: number } | undefined;
    for (let row = turn.item.seenRows; row < rows.count; row++) {
      try {
        records.push(table.change(entry, rows, row, this.#stamp(turn, entry, row)));
      } catch (error) {
        if (error instanceof TailraceError && error.kind !== 'record') throw within(quoted(name), error);
        if (fault) fault.others++;
        else fault = { row, error, others: 0 };
      }
    }
    if (!fault) return;
    const more = fault.others > 0 ? ` (and ${fault.others} more)` : '';
    throw within(`row ${fault.row + 1}${more} of ${quoted(name)}`, fault.error);
  }

  #writeStatement(turn: Turn, entry: Entry, { records }: Draft): void {
    const { verb, tables, rewrite } = readStatement(entry.statement, entry.isPostgres ? lowerCase : undefined);
    const empties = verb !== 'other';
    const named = tables.map((parts) => this.#nameIn(entry, parts, empties));
    const names = (named.length > 0 ? named : [tableName(entry.database, entry.table)]).filter(
      (name) => name !== '' && this.#tables.includes(name),
    );
    if (turn.isLate) {
      if (!empties || named.length === 0 || names.length === 0) return;
      refuse(
        `shard ${quoted(turn.shard.name)} emptied ${names.map(quoted).join(', ')} long after the other shards, so its earlier rows may remain`,
        'Copy the table anew. With a deadLetter sink the pipeline goes on.',
      );
    }
    // The server may know a name in lower case.
    const reached = named.filter((name) => names.includes(name) || this.#tables.includes(lowerCase(name)));
    const warning = admitRewrite(rewrite, reached, this.#settings) ?? (empties && this.#admitNames(entry, tables));
    if (warning) this.#logger.warn(`at ${turn.partition.placeOf(turn.item.offset)}, ${warning}`);
    let index = 0;
    for (const name of names) {
      const layout = withoutColumns(name);
      if (empties && named.length > 0) records.push(truncation(layout, this.#stamp(turn, entry, index++)));
      if (verb !== 'truncate')
        records.push(definitionChange(layout, this.#stamp(turn, entry, index++), entry.statement));
    }
  }

  /** Rows of PostgreSQL may be named by their database, where a statement gives their schema. */
  #admitNames({ isPostgres, database }: Entry, names: readonly (readonly string[])[]): string | undefined {
    const inDoubt = names.flatMap((parts) => {
      const [bySchema, byDatabase] = [tableName(...parts.slice(-2)), tableName(database, ...parts.slice(-1))];
      const isSure = !isPostgres || parts.length < 2 || bySchema === byDatabase || this.#tables.hasHadRows(bySchema);
      return isSure || !this.#tables.includes(byDatabase) ? [] : [byDatabase];
    });
    return admitRewrite({ effect: 'may empty it under another name' }, inDoubt, this.#settings);
  }

  /** A statement has names as they were typed, and rows have them as the server keeps them. */
  #nameIn({ database, isPostgres, foldsNames }: Entry, parts: readonly string[], empties: boolean): string {
    const name = tableName(...[database, ...parts].slice(-2));
    const folds = isPostgres ? false : (this.#settings.lowerCaseTableNames ?? foldsNames);
    if (folds !== undefined) return folds ? lowerCase(name) : name;
    const mayMatter = empties && (this.#tables.includes(name) || this.#tables.includes(lowerCase(name)));
    if (!mayMatter || name === lowerCase(name) || this.#tables.hasHadRows(name)) return name;
    return askFor(
      `a statement empties ${quoted(name)}, which the server may know as ${quoted(lowerCase(name))}`,
      "Set lowerCaseTableNames to true if the server's lower_case_table_names is 1, and to false if it is 0.",
    );
  }

  #warnOfUnknown({ item, partition }: Turn): void {
    if (this.#hasWarnedOfUnknown) return;
    this.#hasWarnedOfUnknown = true;
    const where = partition.placeOf(item.offset);
    this.#logger.warn(`entries of an unknown type, with no rows or statement, are passed over, the first at ${where}`);
  }
}
