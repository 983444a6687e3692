import { isChange } from '@tailrace/core';

interface Span {
  readonly start: number;
  end: number;
}

/**
 * Finds the source's transactions among the records of one commit. A run of records that name none counts as one.
 * Transactions that overlap, as after a union of two branches, all end where the last of them does.
 */
export class Boundaries {
  readonly #spans: Span[] = [];
  readonly #named = new Map<string, Span>();
  #current: { readonly id: string | null; readonly span: Span } | undefined;
  #count = 0;

  add(record: unknown): void {
    const id = (isChange(record) ? record.transaction : null) ?? null;
    if (this.#current?.id !== id) this.#current = { id, span: this.#spanOf(id) };
    this.#current.span.end = ++this.#count;
  }

  /** For each transaction, in order, the number of records before its end. */
  ends(): number[] {
    const ends: number[] = [];
    let reach = 0;
    for (const [index, { end }] of this.#spans.entries()) {
      reach = Math.max(reach, end);
      if ((this.#spans[index + 1]?.start ?? reach) < reach) continue;
      while (ends.length <= index) ends.push(reach);
    }
    return ends;
  }

  #spanOf(id: string | null): Span {
    const known = id === null ? undefined : this.#named.get(id);
    if (known) return known;
    const span = { start: this.#count, end: this.#count };
    this.#spans.push(span);
    if (id !== null) this.#named.set(id, span);
    return span;
  }
}
