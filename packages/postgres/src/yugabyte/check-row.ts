import { isUtf8 } from 'node:buffer';
import { code, DELETE, INSERT, NEW_ROW, OLD_ROW, UPDATE } from '../source/pgoutput.ts';
import type { Wire } from '../source/wire.ts';
import type { Plan } from './tables.ts';

const KEY = code('K');
const TEXT = code('t');
const NULL = code('n');
const UNCHANGED = code('u');

const CUT_SHORT = 'it is cut short';

function isText(buffer: Buffer, start: number, end: number): boolean {
  for (let i = start; i < end; i++) if ((buffer[i] as number) >= 0x80) return isUtf8(buffer.subarray(i, end));
  return true;
}

/** Returns where the tuple ends. `isOld` is for an update's first of two, whose key may be left to the second. */
function checkTuple(
  { buffer, end }: Wire,
  start: number,
  { width, layout }: Plan,
  tag: number,
  isOld: boolean,
): number {
  if (start + 2 > end) throw new Error(CUT_SHORT);
  const count = buffer.readUInt16BE(start);
  if (count !== width) throw new Error(`it has ${count} columns where the table has ${width}`);
  let at = start + 2;
  for (let i = 0; i < count; i++) {
    if (at >= end) throw new Error(CUT_SHORT);
    const kind = buffer[at++];
    if (kind === TEXT) {
      const from = at + 4;
      at = from > end ? from : from + buffer.readUInt32BE(at);
      if (at > end) throw new Error(CUT_SHORT);
      if (!isText(buffer, from, at)) throw new Error(`its column ${i + 1} is not UTF-8`);
    } else if (kind !== NULL && kind !== UNCHANGED) {
      throw new Error(`its column ${i + 1} is of an unknown kind`);
    } else if (layout.keyIndexes.includes(i) && !(isOld && kind === UNCHANGED)) {
      throw new Error('it lacks its key');
    } else if (kind === UNCHANGED && tag === INSERT) {
      throw new Error(`it inserts a row without its column ${i + 1}`);
    }
  }
  return at;
}

/** Throws unless the tuples from `start` to the message's end are what the shared reader takes on trust. */
export function checkRow(tag: number, wire: Wire, start: number, plan: Plan): void {
  const { buffer, end } = wire;
  let at = start;
  const hasOld = at < end && (buffer[at] === KEY || buffer[at] === OLD_ROW);
  if (tag === DELETE && !hasOld) throw new Error('it lacks its key');
  if (tag !== INSERT && hasOld) at = checkTuple(wire, at + 1, plan, tag, tag === UPDATE);
  if (tag !== DELETE) {
    if (at >= end || buffer[at] !== NEW_ROW) throw new Error('it lacks its new row');
    at = checkTuple(wire, at + 1, plan, tag, false);
  }
  if (at !== end) throw new Error('it goes on after its last column');
}
