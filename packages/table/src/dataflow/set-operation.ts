import type { Combine } from '../plan/nodes.ts';
import { Bags } from '../state/bags.ts';
import { Counters } from '../state/counters.ts';
import type { Storage } from '../state/storage.ts';
import { keyEncoder, type Row, rowIdentity, rowOf } from '../values/index.ts';
import type { Push } from './operator.ts';

type Operation = Exclude<Combine['operation'], 'union all'>;

/** How often a row is in the result, given how often it is in each input. */
const COPIES: Readonly<Record<Operation, (left: number, right: number) => number>> = {
  intersect: (left, right) => Number(left > 0 && right > 0),
  'intersect all': (left, right) => Math.max(0, Math.min(left, right)),
  except: (left, right) => Number(left > 0 && right <= 0),
  'except all': (left, right) => Math.max(0, left - right),
};

/** INTERSECT and EXCEPT. Returns the entry for each input. Results are spelled as in the left one. */
export function setOperation(
  { operation, columns }: Combine,
  storage: Storage,
  prefix: string,
  next: Push,
): [Push, Push] {
  const copies = COPIES[operation as Operation];
  const keyOf = keyEncoder(columns.map(({ type }, index) => ({ index, type })));
  const leftRows = new Bags(storage, `${prefix}l`);
  const rightCounts = new Counters(storage, `${prefix}r`);

  const apply = (row: Row, leftWeight: number, rightWeight: number): void => {
    const key = keyOf(row);
    const bag = leftRows.get(key);
    const right = rightCounts.add(key, rightWeight);
    const [spelledBefore, before] = [leftRows.first(bag), copies(bag.total, right)];
    if (leftWeight !== 0) leftRows.add(bag, rowIdentity(row), leftWeight);
    const [spelledAfter, after] = [leftRows.first(bag), copies(bag.total, right + rightWeight)];
    if (spelledAfter === spelledBefore) {
      if (after !== before) next(rowOf(spelledAfter as string), after - before);
      return;
    }
    if (after > 0) next(rowOf(spelledAfter as string), after);
    if (before > 0) next(rowOf(spelledBefore as string), -before);
  };
  return [(row, weight) => apply(row, weight, 0), (row, weight) => apply(row, 0, weight)];
}
