import type { FetchedRow, Place } from './dialect.ts';
import type { Digest, SpanPosition, WindowPosition } from './position.ts';
import { allOf, type Order, type Queries } from './queries.ts';

const MAX_SPANS = 32;
/** The fingerprints that one window holds in memory, at about 40 bytes each. */
export const REMEMBERED_ROWS = 500_000;

export interface Span {
  /** Null for no end. */
  readonly upTo: Place | null;
  count: number;
  sum: string;
  at: number;
  /** The fingerprints behind the digest. Without them, a span that differs is emitted whole. */
  members: Set<number> | undefined;
}

const sumOf = (fingerprints: Iterable<number>, start = '0'): string => {
  let sum = BigInt(start);
  for (const fingerprint of fingerprints) sum += BigInt(fingerprint);
  return String(sum);
};

const agree = (a: Digest, b: Digest | undefined): boolean => a.count === b?.count && a.sum === b.sum;

function spanOf(rows: readonly FetchedRow[], upTo: Place | null, at: number): Span {
  const members = rows.map(({ fingerprint }) => fingerprint);
  return { upTo, at, count: rows.length, sum: sumOf(members), members: new Set(members) };
}

function merged(first: Span, second: Span): Span {
  const [small, large] = first.count < second.count ? [first, second] : [second, first];
  const members = small.members && large.members;
  for (const fingerprint of small.members ?? []) members?.add(fingerprint);
  return {
    upTo: second.upTo,
    count: first.count + second.count,
    sum: String(BigInt(first.sum) + BigInt(second.sum)),
    at: Math.max(first.at, second.at),
    members,
  };
}

/**
 * Rows that have been emitted, and among which others may still turn up. They are cut into spans, each with a digest
 * that the server can compute too, so a check sends no rows unless something differs.
 */
export class Window {
  /** Where the first span starts. */
  floor: Place | null;
  readonly spans: Span[];
  readonly #queries: Queries;
  readonly #order: Order;

  /** In cursor order it is over regular rows, in key order over strays. `earlier` lends what it remembers. */
  constructor(queries: Queries, order: Order, { floor, spans }: WindowPosition, earlier?: Window) {
    this.#queries = queries;
    this.#order = order;
    this.floor = floor;
    this.spans = spans.map((span) => {
      const known = span.count === 0 ? [] : earlier?.spans.find((other) => agree(span, other))?.members;
      return { ...span, members: known && new Set(known) };
    });
  }

  get position(): WindowPosition {
    const spans = this.spans.map(({ upTo, count, sum, at }): SpanPosition => ({ upTo, count, sum, at }));
    return { floor: this.floor, spans };
  }

  get end(): Place | null {
    return this.spans.at(-1)?.upTo ?? this.floor;
  }

  get count(): number {
    return this.spans.reduce((sum, { count }) => sum + count, 0);
  }

  /** The spans, from the newest back, whose members fit in memory. */
  get remembered(): Span[] {
    let rows = 0;
    const overflow = this.spans.findLastIndex(({ count }) => {
      rows += count;
      return rows > REMEMBERED_ROWS;
    });
    return this.spans.slice(overflow + 1);
  }

  /** Takes in rows that follow the end. */
  extend(rows: readonly FetchedRow[]): void {
    const last = rows.at(-1);
    if (!last) return;
    this.spans.push(spanOf(rows, this.#queries.placeOf(last, this.#order), this.#queries.now));
    this.#compact();
  }

  /** Takes in rows that belong to the last span. */
  include(rows: readonly FetchedRow[]): void {
    const last = this.spans.pop();
    if (last) this.spans.push(merged(last, spanOf(rows, last.upTo, this.#queries.now)));
  }

  /** Compares spans with the table, and yields the rows in them that have not been emitted as they are now. */
  async *check(spans: readonly Span[]): AsyncGenerator<readonly FetchedRow[]> {
    const digests = await this.#queries.digests(spans.map((span) => this.#rowsOf(span)));
    for (const [i, span] of spans.entries()) {
      if (!agree(span, digests[i])) yield* this.#reread(span);
      else if (!span.members && this.remembered.includes(span)) await this.#recall(span);
    }
    this.#compact();
  }

  /** Whether a span has a row, committed or not, that has not been emitted as it is now. */
  async awaitsRows(span: Span): Promise<boolean> {
    const [digest] = await this.#queries.digests([this.#rowsOf(span)], true);
    if (agree(span, digest)) return false;
    const { members } = span;
    return !members || !(await this.#queries.fingerprints(this.#rowsOf(span), true)).every((f) => members.has(f));
  }

  dropFirst(): void {
    this.floor = this.spans.shift()?.upTo ?? this.floor;
  }

  #rowsOf(span: Span): string {
    const queries = this.#queries;
    const after = this.spans[this.spans.indexOf(span) - 1]?.upTo ?? this.floor;
    const kind = this.#order === 'cursor' ? queries.regular : queries.stray;
    return allOf(kind, queries.between(this.#order, after, span.upTo));
  }

  /** Each page becomes a span. The rest keeps its old digest meanwhile, so a restart finds that it differs. */
  async *#reread(span: Span): AsyncGenerator<readonly FetchedRow[]> {
    const { members } = span;
    for (;;) {
      const { rows, next } = await this.#queries.page(this.#order, this.#rowsOf(span));
      const fresh = rows.filter(({ fingerprint }) => !members?.has(fingerprint));
      // Rows that come again only because they were forgotten must not keep their span young.
      const at = members && fresh.length > 0 ? this.#queries.now : span.at;
      this.spans.splice(this.spans.indexOf(span), next ? 0 : 1, spanOf(rows, next ?? span.upTo, at));
      this.#forget();
      yield fresh;
      if (!next) return;
    }
  }

  async #recall(span: Span): Promise<void> {
    const found = await this.#queries.fingerprints(this.#rowsOf(span));
    if (agree(span, { count: found.length, sum: sumOf(found) })) span.members = new Set(found);
  }

  #compact(): void {
    const { spans } = this;
    while (spans.length > MAX_SPANS) {
      const sizes = spans.slice(1).map(({ count }, i) => count + (spans[i]?.count ?? 0));
      const i = sizes.indexOf(Math.min(...sizes));
      spans.splice(i, 2, spans.slice(i, i + 2).reduce(merged));
    }
    this.#forget();
  }

  #forget(): void {
    for (const span of this.spans.slice(0, this.spans.length - this.remembered.length)) span.members = undefined;
  }
}
