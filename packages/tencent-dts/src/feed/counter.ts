import { TailraceError } from '@tailrace/core';

/** What the `ps` header counts the messages of: each shard in a partition, the whole partition, or nothing. */
export type Numbering = 'shard' | 'partition' | 'none';

export interface CounterState {
  /** The greatest number so far and the last one; 0 before the first. */
  readonly highest: bigint;
  readonly last: bigint;
  /** The number of the last checkpoint, after which a restarted task begins again. */
  readonly checkpoint: bigint;
  /** The repeats now coming have left out a number. */
  readonly hasHole: boolean;
}

/** How a message's number stands to those before it. */
export interface Step {
  readonly isOld: boolean;
  readonly follows: boolean;
  /** It has gone back to the start of the unit. */
  readonly restarts: boolean;
}

const NEXT: Step = { isOld: false, follows: true, restarts: false };

export const lostMessages = (place: string, from: bigint, to: bigint, hint = ''): TailraceError =>
  new TailraceError(
    'position',
    `changes were lost before ${place}: the service's messages numbered ${from} to ${to} are missing`,
    { remedy: `${hint}Copy the tables anew, and reset the pipeline with a start after the gap.` },
  );

/** Follows the numbers of one shard's messages in one partition. */
export class Counter {
  state: CounterState;

  constructor(state: CounterState = { highest: 0n, last: 0n, checkpoint: 0n, hasHole: false }) {
    this.state = state;
  }

  step(number: bigint | undefined): Step {
    if (number === undefined) return NEXT;
    const { highest, last, checkpoint, hasHole } = this.state;
    const isOld = number <= highest;
    const follows = number === last + 1n;
    this.state = {
      highest: isOld ? highest : number,
      last: number,
      checkpoint,
      hasHole: isOld && (follows ? hasHole : number > last),
    };
    return follows && !isOld ? NEXT : { isOld, follows, restarts: number <= last && number <= checkpoint + 1n };
  }

  passCheckpoint(): void {
    this.state = { ...this.state, checkpoint: this.state.last };
  }

  /** New changes have come under an old number, so the service counts on from there. */
  rewind(): void {
    this.state = { ...this.state, highest: this.state.last };
  }
}
