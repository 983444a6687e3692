import type { Identity } from './catalog.ts';
import { Layout } from './layout.ts';
import { imagesOf } from './survey.ts';
import type { CapturedTable, Tracker } from './tracker.ts';
import type { TypeRef } from './types.ts';

/** A table as it was when the changes that follow were written. */
export interface Relation {
  readonly oid: number;
  readonly identity: Identity;
  readonly columns: readonly (TypeRef & { readonly name: string; readonly inIdentity: boolean })[];
}

/** Reads pgoutput's Relation message, from the byte after its tag. */
export function readRelation(buffer: Buffer, start: number): Relation {
  let at = start + 4;
  const text = (): string => {
    const from = at;
    at = buffer.indexOf(0, at) + 1;
    return buffer.toString('utf8', from, at - 1);
  };
  const skip = (bytes: number): number => {
    at += bytes;
    return at - bytes;
  };
  // The schema's and the table's name.
  text();
  text();
  const identity = String.fromCharCode(buffer.readUInt8(skip(1))) as Identity;
  const columns = Array.from({ length: buffer.readUInt16BE(skip(2)) }, () => ({
    inIdentity: buffer.readUInt8(skip(1)) === 1,
    name: text(),
    typeOid: buffer.readUInt32BE(skip(4)),
    typmod: buffer.readInt32BE(skip(4)),
  }));
  return { oid: buffer.readUInt32BE(start), identity, columns };
}

/** The log's descriptions of tables, completed from the catalog. */
export class Relations {
  readonly #tracker: Tracker;
  readonly #relations = new Map<number, Relation>();
  readonly #layouts = new Map<number, Layout | undefined>();

  constructor(tracker: Tracker) {
    this.#tracker = tracker;
  }

  set(relation: Relation): void {
    this.#relations.set(relation.oid, relation);
    this.#layouts.delete(relation.oid);
    // A partition is described after its table, and decides what the table's old rows hold.
    for (const oid of this.#layouts.keys()) if (this.#tracker.byOid(oid)?.info.kind === 'p') this.#layouts.delete(oid);
  }

  /** Call it when the catalog has been read again. */
  forgetLayouts(): void {
    this.#layouts.clear();
  }

  /** Undefined for a table that is published but not captured. */
  layoutOf(oid: number): Layout | undefined {
    const known = this.#layouts.get(oid);
    if (known || this.#layouts.has(oid)) return known;
    const table = this.#tracker.byOid(oid);
    const relation = this.#relations.get(oid);
    const layout = table && relation && this.#compile(table, relation);
    this.#layouts.set(oid, layout);
    return layout;
  }

  #compile(table: CapturedTable, relation: Relation): Layout {
    const fields = relation.columns
      .map((column, index) => ({ ...column, ...this.#tracker.types.resolve(column), index }))
      .filter(({ name }) => !table.hidden.includes(name));
    const required = new Set(table.columns.filter(({ notNull }) => notNull).map(({ name }) => name));
    const identity = fields.filter(({ inIdentity }) => inIdentity).map(({ name }) => name);
    const loggedWhole = [relation, ...table.info.leaves.map(({ oid }) => this.#relations.get(oid))].every(
      (described) => (described?.identity ?? 'f') === 'f',
    );
    // The key may have changed since these changes were written.
    const keyIsLogged = table.schema.key.every((name) => identity.includes(name));
    const schema = this.#tracker.intern(table.name, {
      columns: fields.map(({ name, type }) => ({ name, type, nullable: !required.has(name) })),
      key: relation.identity === 'f' ? (keyIsLogged ? table.schema.key : []) : orderedLike(table.schema.key, identity),
      ...imagesOf(table, loggedWhole),
    });
    return new Layout(table.name, schema, fields);
  }
}

const orderedLike = (model: readonly string[], names: string[]): string[] =>
  names.sort((a, b) => model.indexOf(a) - model.indexOf(b));
