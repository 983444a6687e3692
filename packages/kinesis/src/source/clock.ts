export const HOUR = 3_600_000;
/** Arrival times are approximate, and can go backwards. */
export const ARRIVAL_MARGIN_MS = 5000;
/** HTTP dates are cut down to whole seconds. */
export const DATE_RESOLUTION = 1000;

/** The time at Kinesis, which stamps and expires records by its own clock: ours, corrected by the dates of its replies. */
export class StreamClock {
  #offset = 0;
  #lowestOffset = 0;

  /** Takes the `Date` header of a reply that has just come. */
  note(date: string | undefined, sentAt: number): void {
    const time = Date.parse(date ?? '');
    if (Number.isNaN(time)) return;
    this.#lowestOffset = time - Date.now();
    // With room for a stale date: `now` should not step back, as times noted before would then lie in the future.
    const isAhead = this.#offset > time + 2 * DATE_RESOLUTION - sentAt;
    if (isAhead || this.#offset < this.#lowestOffset) this.#offset = this.#lowestOffset;
  }

  /** Right to about two seconds. */
  now(): number {
    return Date.now() + this.#offset;
  }

  /** A time that has certainly come. */
  passed(): number {
    return Date.now() + this.#lowestOffset;
  }
}
