import { checkFunction } from '../model/options.ts';
import { eachRecord, type Operator, operator } from './operator.ts';
import { synchronous } from './synchronous.ts';

const NAME = 'filterRecords()';

/** Keeps the records that pass a test. To filter a table's rows, use `whereRows`, which also removes those that leave. */
export function filterRecords<T, U extends T>(test: (record: T) => record is U): Operator<T, U>;
export function filterRecords<T>(test: (record: T) => boolean): Operator<T, T>;
export function filterRecords<T>(test: (record: T) => boolean): Operator<T, T> {
  checkFunction(NAME, test, '(record) => boolean');
  return operator(NAME, (batch) => ({
    ...batch,
    records: eachRecord<T, T>(NAME, batch, (record, output) => synchronous(test(record)) && output.push(record)),
  }));
}
